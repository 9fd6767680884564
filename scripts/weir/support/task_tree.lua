-- support.task_tree: the public handle of flow/task_tree.lua.
local TaskTree = require "weir.flow.task_tree"
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

local Handle = { __name = "weir.task_tree" }

---@async
---@param tree weir.TaskTreeState
---@param job weir.Job
function Handle.run(tree, job, ...)
  if tree.task then support.misuse "a task tree runs one job, and this one has had its job" end
  tree:run(weir.chain(job), ...)
end

---@param tree weir.TaskTreeState
---@return weir.Task? task of the job, once it has been started
---@return boolean has_ended `run` has returned
function Handle.status(tree) return tree.task, tree.has_ended end

local handle = support.facade(Handle, "a task tree", { "run", "status" })

local task_tree = {}

---@return weir.TaskTree
function task_tree.new()
  local tree = TaskTree.new()
  tree.handle = handle(tree)
  return tree.handle
end

---@return weir.TaskTree[]
function task_tree.enclosing()
  local handles, tree = {}, core.adopter_state()
  while tree do
    handles[#handles + 1], tree = tree.handle, tree.outer
  end
  return handles
end

return task_tree
