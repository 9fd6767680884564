-- What queues have spent of their quotas, so that the next run counts it too.
--
-- The spends within a thousandth of a period share a row, which expires with the last of them.
local weir = require "weir"

local SLICES = 1000

local ADD = [[INSERT INTO spends VALUES (?, ?, ?, ?)
  ON CONFLICT DO UPDATE SET expires = max(expires, excluded.expires), cost = cost + excluded.cost]]

---@class weir.StoredQuota
---@field key string
---@field period number
---@field slice? integer of its latest spend

---@class weir.Quotas
---@field private spent table<string, number[]> by key: when each spend expires, and its cost
---@field private uses table<string, integer> how many quotas of this run have had each description
local Quotas = {}
Quotas.__index = Quotas

---The caller has begun a transaction.
---@param db weir.Connection
---@return weir.Quotas
function Quotas.read(db)
  db:change("DELETE FROM spends WHERE expires <= ?", weir.time())
  local spent = {}
  for _, row in ipairs(db:rows "SELECT quota, expires, cost FROM spends WHERE cost > 0 ORDER BY quota, slice") do
    local list = spent[row.quota] or {}
    spent[row.quota], list[#list + 1], list[#list + 2] = list, row.expires, row.cost
  end
  return setmetatable({ spent = spent, uses = {} }, Quotas)
end

---A queue is known by its name, or else by what its quota allows. Those that are alike count in the order of first use.
---@param queue string?
---@param name string|false
---@param amount number
---@param period number
---@return weir.StoredQuota
---@return number[] spends the seconds that each has left, and its cost
function Quotas:claim(queue, name, amount, period)
  local description = ("%s %q/%gs"):format(queue and ("%q"):format(queue) or ("%g"):format(amount), name or "", period)
  self.uses[description] = (self.uses[description] or 0) + 1
  local key = description .. " " .. self.uses[description]
  local spends, now = self.spent[key] or {}, weir.time()
  self.spent[key] = nil
  for at = 1, #spends, 2 do
    spends[at] = math.max(math.min(spends[at] - now, period), 0) -- the clock may have been set back
  end
  return { key = key, period = period }, spends
end

---@param journal weir.Journal
---@param quota weir.StoredQuota
---@param age number seconds since it was spent
---@param cost number or a correction of one
function Quotas.store(journal, quota, age, cost)
  local expires = weir.time() - age + quota.period
  local slice = math.floor(expires / math.max(quota.period / SLICES, 1e-3))
  if slice > (quota.slice or 0) then
    quota.slice = slice
    journal:post("DELETE FROM spends WHERE quota = ? AND slice < ?", quota.key, slice - SLICES - 1)
  end
  journal:post(ADD, quota.key, slice, expires, cost)
end

return Quotas
