-- The options of a stored queue, checked and turned into what the rules go by.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local plan = require "weir.jobs.plan"
local support = require "weir.support"

local MAX_WINDOWS = 16

local LOCAL_ONLY = { burst = true, max_bytes = true, on_error = true, deadline = true }

---@param value any
---@param name string
---@return number
local function check_bound(value, name) return core.count(value, name, 1) end

---@param value any a window or a table of them; a named entry may be a list of them again
---@param name string
---@param windows weir.QuotaWindow[]
local function add_windows(value, name, windows)
  if type(value) ~= "table" then
    local amount, period = core.window(value)
    if #windows == MAX_WINDOWS then support.misuse "bad quota: a queue can have at most 16 windows" end
    for _, window in ipairs(windows) do
      if window.name == name and window.period == period then
        window.amount = math.min(window.amount, amount)
        return
      end
    end
    return table.insert(windows, { name = name, amount = amount, period = period })
  end
  for key, entry in pairs(value) do
    local is_named = name == "" and type(key) == "string"
    if type(entry) == "table" and not is_named then core.window(entry) end
    add_windows(entry, is_named and key or name, windows)
  end
end

---@param value any
---@return weir.QuotaWindow[]|false
local function check_quota(value)
  local windows = {}
  if value ~= math.huge then add_windows(value, "", windows) end
  return windows[1] and windows or false
end

local CHECKS = {
  limit = check_bound,
  rate = core.rate,
  key_limit = check_bound,
  key_rate = core.rate,
  capacity = check_bound,
  keep = support.duration,
  quota = check_quota,
  retry = function(value) return codec.seal("retry", plan.check_retry(value)) end,
  timeout = support.duration,
  fair = support.flag,
}

local NAMES = { "limit", "rate", "key_limit", "key_rate", "capacity", "keep", "quota", "retry", "timeout", "fair" }

---@param options? weir.StoredQueueOptions
---@return weir.StoredSettings
return function(options)
  for option in pairs(type(options) == "table" and options or {}) do
    if LOCAL_ONLY[option] then support.misuse(("option '%s' is not for stored queues"):format(option)) end
  end
  local settings = {}
  for option, value in pairs(support.options(options, NAMES)) do
    settings[option] = CHECKS[option](value, option)
  end
  return settings
end
