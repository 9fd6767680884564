-- Runs a feeder of a queue in a task of its own, since a drain would refuse what main pushes.
local support = require "weir.support"
local weir = require "weir"

local feeder = {}

---@param name string
---@param object { run: async fun(self: any) } it is no argument of the task, or dumps would show its fields
---@return weir.Task
function feeder.start(name, object)
  ---@async
  local function run() object:run() end
  return weir.spawn { run, name = name }
end

---Returns once the task has ended, and never raises. Cancelling the caller cancels the task.
---@async
---@param task weir.Task
function feeder.wait(task)
  pcall(support.join, task)
  task:cancel()
  weir.shield(support.join, task)
end

return feeder
