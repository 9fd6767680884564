-- --trace. bindings/report/event_trace.c makes its lines.
local Sink = require "weir.observe.sink"
local core = require "weir.core"

---@param path string
---@return weir.Watcher
local function open(path)
  local sink = Sink.open("the trace", core.trace_writer(), path, "w")
  function sink.finish() sink.flush "]\n" end
  return sink
end

return open
