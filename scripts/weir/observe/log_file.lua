-- --log. bindings/report/event_log.c makes the lines of events, and this those of weir.log.
local Sink = require "weir.observe.sink"
local core = require "weir.core"
local hub = require "weir.observe.hub"
local log = require "weir.observe.messages"
local present = require "weir.common.present"
local weir = require "weir"

---@param path string
---@return weir.Watcher
local function open(path)
  local sink, encode = Sink.open("the log", core.log_writer(), path, "a"), weir.json.encode

  ---@param entry table
  local function write(entry)
    entry.time = (entry.time * 1e6 + 0.5) // 1 / 1e6 -- to the microsecond, as in events
    local encoded, line = pcall(encode, entry)
    sink.flush((encoded and line or encode(present.plain(entry))) .. "\n")
  end

  log.divert(function(entry)
    if hub.call(sink, write, entry) then error(hub.NO_MEMORY, 0) end
    return not sink.removed
  end)
  return sink
end

return open
