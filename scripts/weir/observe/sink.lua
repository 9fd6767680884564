-- A watcher that writes the lines of an event writer to a file, in pieces of bounded size. Even SIGKILL leaves no line
-- cut off.
local hub = require "weir.observe.hub"
local support = require "weir.support"

---@class weir.Sink: weir.Watcher
---@field flush fun(last_line?: string) writes what has been gathered, and then that line

---@param what string
---@param writer weir.EventWriter
---@param path string
---@param mode "a"|"w"
---@return weir.Sink
local function open(what, writer, path, mode)
  local file, problem = io.open(path, mode)
  if not file then error("cannot write to " .. problem, 0) end
  file:setvbuf "no"

  local function flush(last_line)
    local written, reason = writer:write(file, last_line)
    if not written then support.raise("io", ("cannot write to %s: %s"):format(path, reason), { path = path }) end
  end

  local sink = { what = what, flush = flush, finish = flush }
  function sink.tick() flush() end
  function sink.on_removed() writer:stop() end
  writer:start(function() hub.call(sink, flush) end)
  return sink
end

return { open = open }
