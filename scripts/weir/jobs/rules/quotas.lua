-- Strict rolling windows. What is spent within a hundredth of the period is counted together, and expires with the last
-- of it, so a window's entry stays small and errs only towards waiting.

---@class weir.QuotaWindow
---@field name string "" if it has none
---@field amount number
---@field period number

local SLICES = 100

local quotas = {}

---@param window weir.QuotaWindow
---@return string
local function name_of(window) return string.format("%.17g %s", window.period, window.name) end

---@param q weir.QueueContext
---@param window weir.QuotaWindow
---@return { began: number, last: number, amount: number }[] oldest first
local function load_spends(q, window)
  local spends = {}
  for _, spend in ipairs(q.tx.entry("quota", name_of(window)) or {}) do
    spend.last = math.min(spend.last, q.now) -- the clock may have been set back
    if spend.last + window.period > q.now then spends[#spends + 1] = spend end
  end
  return spends
end

---@param window weir.QuotaWindow
---@param cost? table<string, number>
---@return number
local function part_of(window, cost)
  if cost and cost[window.name] then return cost[window.name] end
  return window.name == "" and 1 or 0
end

---Why a job of this cost could never start, if so.
---@param q weir.QueueContext
---@param cost table<string, number>
---@return string?
function quotas.refuse(q, cost)
  local known, has_names = { [""] = true }, false
  for _, window in ipairs(q.state.quota or {}) do
    known[window.name], has_names = true, has_names or window.name ~= ""
    if part_of(window, cost) > window.amount then
      return string.format("%.14g can never fit a quota of %.14g", part_of(window, cost), window.amount)
    end
  end
  for name in pairs(has_names and cost or {}) do
    if not known[name] then return string.format("there is no quota '%s'", name) end
  end
  return nil
end

---When the window has room for the cost, if it has none now.
---@param window weir.QuotaWindow
---@param spends { last: number, amount: number }[]
---@param cost? table<string, number>
---@return number?
local function opening(window, spends, cost)
  local total = math.min(part_of(window, cost), window.amount)
  for newest = #spends, 1, -1 do
    total = total + spends[newest].amount
    if total > window.amount * (1 + 1e-12) then return spends[newest].last + window.period end
  end
  return nil
end

---When all windows have room for the cost, and which is the last; or nothing, if they have room now.
---@param q weir.QueueContext
---@param cost? table<string, number>
---@return number?
---@return weir.QuotaWindow?
function quotas.last_to_open(q, cost)
  local latest, last = nil, nil
  for _, window in ipairs(q.state.quota or {}) do
    local opens = opening(window, load_spends(q, window), cost)
    if opens and opens > (latest or 0) then
      latest, last = opens, window
    end
  end
  return latest, last
end

---Spends the cost and returns nothing; or returns when all windows have room for it.
---@param q weir.QueueContext
---@param cost? table<string, number>
---@return number?
function quotas.spend(q, cost)
  local windows, all_spends, opens = q.state.quota, {}, nil
  for position, window in ipairs(windows) do
    all_spends[position] = load_spends(q, window)
    local own = opening(window, all_spends[position], cost)
    if own then opens = math.max(opens or 0, own) end
  end
  if opens then return opens end
  for position, window in ipairs(windows) do
    local spends = all_spends[position]
    local latest = spends[#spends]
    if not latest or q.now - latest.began >= window.period / SLICES then
      latest = { began = q.now, amount = 0 }
      spends[#spends + 1] = latest
    end
    latest.last, latest.amount = q.now, latest.amount + part_of(window, cost)
    q.tx.set_entry("quota", name_of(window), spends)
  end
  return nil
end

return quotas
