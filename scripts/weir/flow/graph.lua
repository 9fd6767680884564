-- q:graph. A node is pushed when its needs have ended, since their results are its arguments.
local Collector = require "weir.flow.collector"
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local plan = require "weir.flow.graph_plan"
local support = require "weir.support"

local function never_runs() end

---Its nodes are positions in the plan.
---@class weir.GraphRun
---@field group weir.Group
---@field plan weir.GraphPlan
---@field collector weir.Collector
---@field due string[] the names of the nodes to be pushed
---@field unmet integer[] by node: its needs that have not succeeded yet
---@field failed_needs table<integer, weir.Task> for a node that will not run, the need that did not succeed
---@field task_ids? table<integer, integer> by node, only while the run is watched
---@field picture? weir.WatchedGraph
---@field described table<integer, weir.Node> by node, if there is a picture

---@param run weir.GraphRun
---@param node integer
---@param task weir.Task
local function show_push(run, node, task)
  if run.picture then run.picture:note_push(run.described[node], task, run.failed_needs[node] ~= nil) end
  local need_ids = {}
  for edge = run.plan.first_need[node], run.plan.first_need[node + 1] - 1 do
    need_ids[#need_ids + 1] = run.task_ids[run.plan.needed[edge]]
  end
  table.sort(need_ids)
  core.note_needs(task, need_ids)
  run.task_ids[node] = task.id
end

---@async
---@param run weir.GraphRun
---@param name string
local function push(run, name)
  local nodes, results = run.plan, run.collector.results --[[@as table]]
  local node = nodes.nodes[name]
  local failed_need = run.failed_needs[node]
  local task
  if failed_need then
    task = run.group:push(node, { never_runs, name = name, needs = { failed_need } })
  else
    local before = nodes.first_need[node] - 1
    local count = nodes.first_need[node + 1] - 1 - before
    local arguments = core.new_list(count)
    for position = 1, count do
      arguments[position] = results[nodes.names[nodes.needed[before + position]]]
    end
    task = run.group:push(node, nodes.jobs[node], table.unpack(arguments, 1, count))
  end
  if hooks.name_member then hooks.name_member(task, name) end
  if run.task_ids then show_push(run, node, task) end
end

---@async
---@param run weir.GraphRun
local function push_due(run)
  local due = run.due
  run.due = {}
  table.sort(due)
  for _, name in ipairs(due) do
    push(run, name)
  end
end

---@async
---@param run weir.GraphRun
---@param task weir.Task
---@param node integer
---@param state weir.MemberState
local function note_end(run, task, node, state)
  local nodes, unmet, due = run.plan, run.unmet, run.due
  run.collector:add(task, nodes.names[node], state)
  local edge = nodes.first_dependent[node]
  while edge do
    local dependent = nodes.dependent[edge]
    if not run.failed_needs[dependent] then
      unmet[dependent] = unmet[dependent] - 1
      if state ~= "done" then run.failed_needs[dependent] = task end
      if state ~= "done" or unmet[dependent] == 0 then due[#due + 1] = nodes.names[dependent] end
    end
    edge = nodes.next_dependent[edge]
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

---@param queue weir.Queue
---@param group weir.Group
---@param nodes weir.GraphPlan
---@return weir.GraphRun
local function begin(queue, group, nodes)
  local run = { group = group, plan = nodes, collector = Collector.new(queue), due = {}, failed_needs = {} }
  run.unmet = core.new_list(#nodes.names)
  for _, node in ipairs(nodes.running) do
    run.unmet[node] = nodes.first_need[node + 1] - nodes.first_need[node]
    if run.unmet[node] == 0 then table.insert(run.due, nodes.names[node]) end
  end
  group:promise(#nodes.running)
  if not core.is_watched() then return run end
  local list, described = nodes:describe()
  run.task_ids, run.described = {}, described
  run.picture = require("weir.observe.graphs").add(queue, list)
  return run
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
  local run = begin(queue, group, plan(jobs, options.targets))
  local _ <close> = run.picture
  local refusal
  while true do
    if not refusal and #run.due > 0 then
      local ok, err = xpcall(push_due, core.note_error, run)
      if not ok then refusal = core.is_refusal(err) and err or core.rethrow(err) end
    end
    local task, position, state = group:next()
    if not task then
      return run.collector:conclude(refusal) --[[@as table]]
    end
    -- All that have ended by now count as together, so that their dependents start by name.
    while task do
      note_end(run, task, position, state)
      task, position, state = group:poll()
    end
  end
end

return { graph = graph }
