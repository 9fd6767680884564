-- A job together with all the tasks that it starts, and that those start in turn.
local core = require "weir.core"

---@class weir.TaskTreeState
---@field outer? weir.TaskTreeState the one in which it runs
---@field handle? weir.TaskTree by which modules know it
---@field task? weir.Task the job's
---@field has_ended boolean `run` has returned, so no cancellation from outside has cut it short
---@field private has_returned boolean
---@field private waits table<table, fun(seconds: number)> of its schedules; each function sets the time that is left
local TaskTree = {}
TaskTree.__index = TaskTree

---@return weir.TaskTreeState
function TaskTree.new()
  local self = { has_ended = false, has_returned = false, waits = {} }
  return setmetatable(self, TaskTree)
end

---Runs the job, stops its schedules, and waits for the other tasks. They are cancelled with the caller, and if the job
---does not succeed. However this ends, none is left.
---@async
---@param job weir.Chain
function TaskTree:run(job, ...)
  self.outer = core.adopter_state()
  local group <close> = core.group(nil, "until failure")
  group:adopt(self)
  self.task = group:spawn(0, job, ...)
  group:next()
  self.has_returned = true
  for _, set_time_left in pairs(self.waits) do
    set_time_left(0)
  end
  -- Join them one by one, so that the caller lends its slot to those in its own queue.
  while group:oldest_descendant() do
    core.join(group:oldest_descendant() --[[@as weir.Task]])
  end
  self.has_ended = true
end

---Wraps a schedule's wait for its next turn, so that it also gives false once the job has returned.
---@param await_turn async fun(): boolean
---@return async fun(): boolean
function TaskTree:until_return(await_turn)
  local key = {}
  ---@async
  local function wait(set_time_left)
    self.waits[key] = set_time_left
    return await_turn()
  end
  ---@async
  return function()
    if self.has_returned then return false end
    local ok, result = pcall(core.movable_timeout, math.huge, wait)
    self.waits[key] = nil
    core.check_cancelled()
    if self.has_returned then return false end
    if not ok then error(result, 0) end
    return result
  end
end

return TaskTree
