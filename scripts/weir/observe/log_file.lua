-- --log.
local Sink = require "weir.observe.sink"
local hub = require "weir.observe.hub"
local log = require "weir.observe.messages"
local present = require "weir.common.present"
local weir = require "weir"

local encode = weir.json.encode

local TIMES = { waited = true, ran = true, pause = true }

---Rounds to the microsecond, which also keeps the numbers short.
---@param seconds number
---@return number
local function rounded(seconds) return (seconds * 1e6 + 0.5) // 1 / 1e6 end

---@param path string
---@return weir.Watcher
local function open(path)
  local sink = Sink.open(path, "a")
  local watcher = { what = "the log", events = hub.events() }

  ---@param event table
  function watcher.deliver(event)
    local entry = {}
    for name, value in pairs(event) do
      local is_time = name == "time" or (TIMES[name] and event.event ~= "log")
      entry[name] = is_time and rounded(value) or value
    end
    entry.now = nil
    local encoded, line = pcall(encode, entry)
    sink:add((encoded and line or encode(present.plain(entry))) .. "\n")
  end

  function watcher.tick() sink:flush() end
  watcher.finish = watcher.tick

  log.divert(function(entry)
    if watcher.removed then return false end
    if hub.call(watcher, watcher.deliver, entry) then error(hub.NO_MEMORY, 0) end
    hub.call(watcher, watcher.tick)
    return not watcher.removed
  end)
  return watcher
end

return open
