-- Runs a feeder of a queue in a task of its own, since a drain would refuse what main pushes.
local core = require "weir.core"
local weir = require "weir"

local apart = {}

---@param name string
---@param feeder { run: async fun(self: any) } it is no argument of the task, or dumps would show its fields
---@return weir.Task
function apart.start(name, feeder)
  ---@async
  local function run() feeder:run() end
  return weir.spawn { run, name = name }
end

---Returns once the task has ended, and never raises. Cancelling the caller cancels the task.
---@async
---@param task weir.Task
function apart.attend(task)
  pcall(core.join, task)
  task:cancel()
  weir.shield(core.join, task)
end

return apart
