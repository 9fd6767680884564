-- support.group: tasks that are fed to a queue, and collected as they end.
local core = require "weir.core"
local support = require "weir.support"

---@class weir.TaskGroupState
---@field queue weir.Queue
---@field group weir.Group
local Group = { __name = "weir.group" }

---@param tag any
local function check_tag(tag)
  if math.type(tag) ~= "integer" then support.bad(tag, "tag", "an integer") end
end

---@async
---@param tag integer
---@param job weir.Job
---@return weir.Task? task
---@return any refusal if the queue is closed, or a drain refuses the caller's pushes
function Group:push(tag, job, ...)
  check_tag(tag)
  local ok, result = pcall(self.group.push, self.group, tag, job, ...)
  if ok then return result end
  if not core.is_refusal(result) then error(result, 0) end
  return nil, result
end

---@param tag integer
---@param job weir.Job
---@return weir.Task
function Group:spawn(tag, job, ...)
  check_tag(tag)
  return self.group:spawn(tag, job, ...)
end

---@async
---@return weir.Task?
---@return integer? tag
function Group:next()
  local task, tag = self.group:next()
  return task, tag
end

---@return table? err kind `closed`, if a failure has stopped the queue
function Group:stop_error() return (core.stop_error(self.queue)) end

---@async
---@param err any
function Group:__close(err) self.group:close(err) end

local handle = support.facade(Group, "a group", { "push", "spawn", "next", "stop_error" })

---@param queue weir.Queue
---@return weir.TaskGroup
return function(queue)
  local group = core.group(queue)
  group:promise(nil)
  return handle { queue = queue, group = group }
end
