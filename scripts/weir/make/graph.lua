-- A graph whose nodes know their files. This finds the nodes that are plainly up to date, and gives the others to
-- flow/graph.lua as ordinary jobs, which look at their files again when their turn has come.
local Freshness = require "weir.make.freshness"
local Outputs = require "weir.make.outputs"
local State = require "weir.make.state"
local View = require "weir.make.view"
local core = require "weir.core"
local nodes = require "weir.make.nodes"
local paths = require "weir.make.paths"
local support = require "weir.support"
local weir = require "weir"

---@class weir.FileGraph
---@field nodes table<string, weir.FileNode>
---@field private outputs weir.OutputIndex
---@field private view weir.View of the files before any node has run
---@field has_run? boolean a node has run its steps
local Graph = {}
Graph.__index = Graph

local NONE = {}

---@async
---@param jobs any
---@return weir.FileGraph
function Graph.new(jobs)
  local by_name, view, declared = nodes.read(jobs), View.new(), {}
  for _, node in pairs(by_name) do
    table.move(node.inputs, 1, #node.inputs, #declared + 1, declared)
    table.move(node.outputs, 1, #node.outputs, #declared + 1, declared)
  end
  view:load(declared)
  local outputs = Outputs.new(by_name, view.stamps)
  for _, node in pairs(by_name) do
    outputs:link(node, view.stamps)
  end
  return setmetatable({ nodes = by_name, outputs = outputs, view = view }, Graph)
end

---@async
---@param path string
---@return weir.FileNode?
function Graph:maker_of(path) return self.outputs:maker_of(paths.normal(path)) end

---@private
---@async
---@param order weir.FileNode[]
---@param is_forced? boolean
---@param is_read_only boolean
---@return weir.Freshness
function Graph:open(order, is_forced, is_read_only)
  local state
  for _, node in ipairs(order) do
    state = state or node.key and State.open(is_read_only)
  end
  return Freshness.new(self.outputs, state, is_forced)
end

---The first of the node's needs that is in the set.
---@param node weir.FileNode
---@param names table<string, any>
---@return string?
local function need_among(node, names)
  for _, name in ipairs(node.needs) do
    if names[name] then return name end
  end
  for _, name in ipairs(node.makers or NONE) do
    if names[name] then return name end
  end
end

---@param node weir.FileNode
---@param results table<string, any>
---@return any[]
local function arguments_of(node, results)
  local arguments = node.needs[1] and {} or NONE
  for i, name in ipairs(node.needs) do
    arguments[i] = results[name]
  end
  return arguments
end

---What would run and why, by name; and those names, each after its needs.
---@async
---@param targets any
---@param is_forced? boolean
---@return table<string, string>
---@return string[]
function Graph:dry_run(targets, is_forced)
  local order, reasons, names, results = nodes.order(self.nodes, targets), {}, {}, {}
  local freshness = self:open(order, is_forced, true)
  local state <close> = freshness.state
  for _, node in ipairs(order) do
    local reason = "it has no outputs, so it always runs" ---@type string?
    if state and node.key then
      freshness:take_fingerprints(node)
      local record, need = state:find(node.key), need_among(node, reasons)
      if need then
        reason = freshness:own_reason(node, record) or ("it needs '%s', which would run"):format(need)
      else
        reason = freshness:find_reason(node, record, arguments_of(node, results), self.view)
      end
      if record and not reason then results[node.name] = record.result end
    end
    if reason then
      reasons[node.name], names[#names + 1] = reason, node.name
    end
  end
  return reasons, names
end

---Gives the results of the nodes that are untouched, as is all that they need; and the set of the other nodes.
---@private
---@async
---@param order weir.FileNode[]
---@param freshness weir.Freshness
---@return table<string, any>
---@return table<string, weir.FileNode>
function Graph:sift(order, freshness)
  local state, results, due = freshness.state, {}, {}
  local _ <close> = state and state:reading()
  for _, node in ipairs(order) do
    if node.key then freshness:take_fingerprints(node) end
    local record = state and node.key and not need_among(node, due) and state:find(node.key)
    local ok, is_untouched = true, false
    if record then
      ok, is_untouched = pcall(freshness.is_untouched, freshness, node, record, arguments_of(node, results), self.view)
    end
    -- A file that cannot be examined fails only its own node, once that looks for itself.
    if not ok then core.check_cancelled() end
    if record and ok and is_untouched then
      results[node.name] = record.result
    else
      due[node.name] = node
    end
  end
  return results, due
end

---A node that turns out to be up to date gives back what its start has cost.
---@param cost any the node's option
local function refund(cost, ...)
  if type(cost) == "function" then cost = cost(...) end
  local nothing = { 0 }
  for name in pairs(type(cost) == "table" and cost or NONE) do
    nothing[name] = 0
  end
  weir.spend(nothing)
end

-- These options of a node go with its steps, and the others with the task, which also looks at the files.
local STEP_OPTIONS = { "timeout", "record", "version" }

---Moves the steps out of the job.
---@param job table
---@return weir.Chain
local function take_body(job)
  local body = table.move(job, 1, #job, 1, {})
  for i = #job, 1, -1 do
    job[i] = nil
  end
  for _, option in ipairs(STEP_OPTIONS) do
    body[option], job[option] = job[option], nil
  end
  if body.timeout then job.timeout = math.huge end -- or the queue's default would apply as well
  return weir.chain(body)
end

---@private
---@param node weir.FileNode
---@param due table<string, weir.FileNode>
---@param freshness weir.Freshness
---@return table
function Graph:job_of(node, due, freshness)
  local job = nodes.plain_job(node)
  job.needs = table.move(node.needs, 1, #node.needs, 1, {})
  for _, name in ipairs(node.makers or NONE) do
    if due[name] then table.insert(job.needs, name) end
  end
  if not (node.key or node.inputs[1]) then
    self.has_run = true
    return job
  end
  local body = take_body(job)
  ---@async
  job[1] = function(...)
    if not node.key then
      self.has_run = true
      freshness:list_inputs(node, View.new())
      return body(table.unpack({ ... }, 1, #node.needs))
    end
    local result, is_kept = freshness:update(node, body, { ... })
    if is_kept then refund(job.cost, ...) end
    self.has_run = self.has_run or not is_kept
    return result
  end
  return job
end

---@param kept table<string, any>
---@param results table<string, any>
---@return table<string, any>
local function add_kept(kept, results)
  for name, result in pairs(kept) do
    results[name] = result
  end
  return results
end

-- A `pcall` in its place would make a drain end main early.
local KeptResults = {
  __close = function(self, err)
    if type(err) == "table" and err.kind == "failed" and err.results then add_kept(self[1], err.results) end
  end,
}

---@async
---@param queue weir.Queue
---@param targets any
---@param is_forced? boolean
---@return table<string, any>
function Graph:run(queue, targets, is_forced)
  local order = nodes.order(self.nodes, targets)
  local freshness = self:open(order, is_forced, false)
  local _ <close> = freshness.state
  local kept, due = self:sift(order, freshness)
  if next(due) == nil then return kept end
  local jobs = {}
  for name, node in pairs(due) do
    jobs[name] = self:job_of(node, due, freshness)
    for _, need in ipairs(node.needs) do
      if not due[need] then jobs[need] = jobs[need] or { function() return kept[need] end, cost = 0 } end
    end
  end
  local _ <close> = setmetatable({ kept }, KeptResults)
  return add_kept(kept, queue:graph(jobs))
end

---What `q:graph` does with such nodes.
---@async
---@param queue weir.Queue
---@param jobs any
---@param options weir.GraphOptions
---@return table<string, any>
function Graph.call(queue, jobs, options)
  local is_forced, graph = support.flag(options.force, "force"), Graph.new(jobs)
  if options.dry_run then return (graph:dry_run(options.targets, is_forced)) end
  return graph:run(queue, options.targets, is_forced)
end

return Graph
