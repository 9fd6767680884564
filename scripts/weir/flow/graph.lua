-- q:graph. A node is pushed when its needs have ended, since their results are its arguments.
local Collector = require "weir.flow.collector"
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local plan = require "weir.flow.graph_plan"
local support = require "weir.support"

local function never_runs() end

---@param a weir.Node
---@param b weir.Node
---@return boolean
local function by_name(a, b) return a.name < b.name end

---@class weir.GraphRun
---@field group weir.Group
---@field nodes weir.Node[]
---@field collector weir.Collector
---@field due weir.Node[] to be pushed
---@field is_watched boolean
---@field picture? weir.WatchedGraph
---@field failed_needs table<weir.Node, weir.Task> for a node that will not run, the need that did not succeed

---@async
---@param run weir.GraphRun
---@param node weir.Node
local function push(run, node)
  local failed_need = run.failed_needs[node]
  local task
  if failed_need then
    task = run.group:push(node.position, { never_runs, name = node.name, needs = { failed_need } })
  else
    local arguments = {}
    for i, name in ipairs(node.needs) do
      arguments[i] = run.collector.results[name]
    end
    task = run.group:push(node.position, node.job, table.unpack(arguments, 1, #node.needs))
  end
  if hooks.name_member then hooks.name_member(task, node.name) end
  if not run.is_watched then return end
  if run.picture then run.picture:note_push(node, task, failed_need ~= nil) end
  core.note_needs(task, node.need_ids or {})
  for _, dependent in ipairs(node.dependents) do
    dependent.need_ids = dependent.need_ids or {}
    table.insert(dependent.need_ids, task.id)
  end
end

---@async
---@param run weir.GraphRun
local function push_due(run)
  local due = run.due
  run.due = {}
  table.sort(due, by_name)
  for _, node in ipairs(due) do
    push(run, node)
  end
end

---@async
---@param run weir.GraphRun
---@param task weir.Task
---@param position integer
---@param state weir.MemberState
local function note_end(run, task, position, state)
  local node = run.nodes[position]
  run.collector:add(task, node.name, state)
  for _, dependent in ipairs(node.dependents) do
    if not run.failed_needs[dependent] then
      dependent.unmet = dependent.unmet - 1
      if state ~= "done" then run.failed_needs[dependent] = task end
      if state ~= "done" or dependent.unmet == 0 then table.insert(run.due, dependent) end
    end
  end
end

---Whether a node has a field that only make/graph.lua knows.
---@param jobs any
---@return boolean
local function has_files(jobs)
  if type(jobs) ~= "table" then return false end
  for _, job in pairs(jobs) do
    local has_field = type(job) == "table" and (job.outputs or job.inputs or job.help or job.params ~= nil)
    if has_field and not support.is_callable(job) then return true end
  end
  return false
end

---@async
---@param queue weir.Queue
---@param jobs table<string, weir.GraphNode>
---@param options? weir.GraphOptions
---@return table<string, any>
local function graph(queue, jobs, options)
  options = support.options(options, { "targets", "dry_run", "force" })
  if support.flag(options.dry_run, "dry_run") or has_files(jobs) then
    return require("weir.make.graph").call(queue, jobs, options)
  end
  support.flag(options.force, "force")
  local group <close> = core.group(queue, nil, "graph")
  local nodes = plan(jobs, options.targets)
  local picture <close> = core.is_watched() and require("weir.observe.graphs").add(queue, nodes) or nil
  group:promise(#nodes)
  local run = { group = group, nodes = nodes, collector = Collector.new(queue), due = {}, failed_needs = {} }
  run.picture, run.is_watched = picture, core.is_watched()
  for _, node in ipairs(nodes) do
    if node.unmet == 0 then table.insert(run.due, node) end
  end
  local refusal
  while true do
    if not refusal and #run.due > 0 then
      local ok, err = xpcall(push_due, core.note_error, run)
      if not ok then refusal = core.is_refusal(err) and err or core.rethrow(err) end
    end
    local task, position, state = group:next()
    if not task then return run.collector:conclude(refusal) end
    -- All that have ended by now count as together, so that their dependents start by name.
    while task do
      note_end(run, task, position, state)
      task, position, state = group:poll()
    end
  end
end

return { graph = graph }
