-- The bytes of a command's stdout, for an iterator.
--
-- The command runs in a task of its own, so that a read can be cancelled without stopping it, and so that its other
-- streams are served while the script works on a line.
local guard = require "weir.text.guard"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local weir = require "weir"

-- A loop that is left by `break` does not close its iterator. Its command is stopped once that has been collected.
local streams = setmetatable({}, { __mode = "v" }) ---@type table<weir.Task, weir.InputStream>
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

---Absent fields are false, not nil: setting one must not allocate, or the task could be left with no owner.
---@class weir.Producer
---@field chunks weir.Channel
---@field task weir.Task|false
---@field failure any
---@field has_failed boolean
---@field closed boolean
---@field cleanup userdata|false
local Producer = {}

---@param self weir.Producer
local function finish(self)
  if running[self.task] then running[self.task] = nil end
  self.chunks:close()
  support.undefer(self.cleanup)
end

---@async
function Producer:__close()
  self.closed = true
  local task = self.task
  if task then
    task:cancel()
    weir.shield(task.result, task)
  end
  finish(self)
end

---@async
---@param self weir.Producer
---@param run async fun(deliver: async fun(chunk: string))
---@param deliver async fun(chunk: string)
local function produce(self, run, deliver)
  local ok, err = pcall(run, deliver)
  self.has_failed, self.failure = not ok, err
  finish(self)
end

---@async
---@param name string
---@param run async fun(deliver: async fun(chunk: string)) delivers "" once the command has started, then its stdout
---@return weir.InputStream
local function open(name, run)
  stop_abandoned()
  local self = setmetatable(
    { chunks = weir.channel(1), task = false, failure = false, has_failed = false, closed = false, cleanup = false },
    Producer
  )
  local stream = { name = name }

  ---@async
  function stream.close() local _ <close> = self end

  ---@async
  function stream.read()
    local chunk = self.chunks:receive()
    if self.closed then support.raise("closed", "the iterator has been closed") end
    if not chunk and self.has_failed then error(self.failure, 0) end
    return chunk
  end

  ---@async
  local function deliver(chunk) self.chunks:send(chunk) end

  local opening <close> = guard(stream)
  self.cleanup = support.defer(self)
  local task = support.spawn_service({ produce, name = "the lines of a command" }, self, run, deliver)
  self.task = task
  streams[task], running[task] = stream, true
  stream.read()
  opening.stream = nil
  return stream
end

return open
