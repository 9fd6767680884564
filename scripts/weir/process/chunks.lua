-- The bytes of a command's stdout, for an iterator.
--
-- The command runs in a task of its own, so that a read can be cancelled without stopping it, and so that its other
-- streams are served while the script works on a line.
local core = require "weir.core"
local guard = require "weir.text.guard"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local weir = require "weir"

-- A loop that is left by `break` does not close its iterator. Its command is stopped once that has been collected.
local streams = setmetatable({}, { __mode = "v" }) ---@type table<weir.Task, weir.Stream>
local running = {} ---@type table<weir.Task, true>

local function stop_abandoned()
  for task in pairs(running) do
    if not streams[task] then task:cancel() end
  end
end

shortage.on_shortage(function()
  if next(running) then collectgarbage() end
  stop_abandoned()
  return false -- they give their descriptors back when they have ended, as any command does
end)

---@class weir.Producer
---@field chunks weir.Channel
---@field task weir.Task
---@field failure? { err: any }
---@field closed? boolean
---@field cleanup userdata
local Producer = {}

---@param self weir.Producer
local function finish(self)
  running[self.task] = nil
  self.chunks:close()
  support.undefer(self.cleanup)
end

---@async
function Producer:__close()
  self.closed = true
  self.task:cancel()
  weir.shield(self.task.result, self.task)
  finish(self)
end

---@async
---@param self weir.Producer
---@param run async fun(deliver: async fun(chunk: string))
local function produce(self, run)
  ---@async
  local ok, err = pcall(run, function(chunk) self.chunks:send(chunk) end)
  if not ok then self.failure = { err = err } end
  finish(self)
end

---@async
---@param name string
---@param run async fun(deliver: async fun(chunk: string)) delivers "" once the command has started, then its stdout
---@return weir.Stream
local function open(name, run)
  stop_abandoned()
  local self = setmetatable({ chunks = weir.channel(1) }, Producer)
  local stream = { name = name }

  ---@async
  function stream.close() local _ <close> = self end

  ---@async
  function stream.read()
    local chunk = self.chunks:receive()
    if self.closed then support.raise("closed", "the iterator has been closed") end
    if not chunk and self.failure then error(self.failure.err, 0) end
    return chunk
  end

  self.task = core.spawn_service({ produce, name = "the lines of a command" }, self, run)
  self.cleanup = support.defer(self)
  streams[self.task], running[self.task] = stream, true
  local opening <close> = guard(stream)
  stream.read()
  opening.stream = nil
  return stream
end

return open
