-- Checks the nodes of a graph with files, and puts them in order.
local core = require "weir.core"
local plan = require "weir.flow.graph_plan"
local support = require "weir.support"
local weir = require "weir"

local find = string.find

---@class weir.FileNode
---@field name string
---@field job weir.Job as the script gave it
---@field steps any[]
---@field inputs string[]
---@field outputs string[]
---@field needs string[] those that the script gave, whose results are its arguments
---@field makers? string[] the nodes that make its inputs
---@field key? string the output under which its record is stored; nil if it has none
---@field code? string with `params`, the fingerprints to compare with its record
---@field params? string

local nodes = {}

-- The fields that a node has beyond those of a job.
local NODE_FIELDS = { needs = true, inputs = true, outputs = true, params = true, help = true }
local NODE_FIELD_NAMES = { "inputs", "outputs", "params", "help" }
local NONE = {}

---@param job any
---@return boolean
local function has_fields(job) return type(job) == "table" and not (getmetatable(job) and support.is_callable(job)) end

---A copy of the node's job that any queue would take.
---@param node weir.FileNode
---@return table
function nodes.plain_job(node)
  if not has_fields(node.job) then return { node.job } end
  local copy = {}
  for key, value in
    pairs(node.job --[[@as table]])
  do
    if not NODE_FIELDS[key] then copy[key] = value end
  end
  return copy
end

---@param list any
---@param field string
---@param name string of the node
---@return string[]
local function check_list(list, field, name)
  if list == nil then return NONE end
  local is_paths = field ~= "needs"
  if is_paths and type(list) == "string" then list = { list } end
  local count, is_sound = 0, type(list) == "table"
  for _ in next, is_sound and list or NONE do
    count = count + 1
    local entry = list[count]
    is_sound = is_sound and type(entry) == "string" and not (is_paths and (entry == "" or find(entry, "\0", 1, true)))
  end
  if is_sound then return list end
  return support.bad(
    list,
    ("%s of node '%s'"):format(field, name),
    is_paths and "a list of paths" or "a list of node names"
  )
end

---Raises if the job is not sound.
---@param node weir.FileNode
---@return any[]
local function steps_of(node)
  local job = nodes.plain_job(node)
  if job.record ~= nil and node.outputs[1] then
    support.misuse(("node '%s' has outputs, so it keeps its result by those: drop its 'record'"):format(node.name))
  end
  local ok, chain = pcall(weir.chain, job) ---@type boolean, any
  if ok then return core.steps_of(chain) end
  if type(chain) ~= "string" then error(chain, 0) end
  local unknown = chain:match "unknown option '(.-)': expected one of"
  local nearest = unknown and core.nearest(unknown, NODE_FIELD_NAMES)
  if nearest then chain = chain:gsub("expected one of.*", ("did you mean '%s'?"):format(nearest)) end
  error(("%s, in node '%s'"):format(chain, node.name), 0)
end

---Whether it has one function, and no option of a job.
---@param job table
---@return boolean
local function is_simple(job)
  for key in pairs(job) do
    if key ~= 1 and not NODE_FIELDS[key] then return false end
  end
  return type(job[1]) == "function"
end

---@param name any
---@param job any
---@return weir.FileNode
local function read_node(name, job)
  if type(name) ~= "string" then support.bad(name, "node name", "a string") end
  local fields = has_fields(job) and job or NONE
  if fields.help ~= nil and type(fields.help) ~= "string" then
    support.bad(fields.help, ("help of node '%s'"):format(name), "a string")
  end
  local node = {
    name = name,
    job = job,
    steps = NONE,
    inputs = check_list(fields.inputs, "inputs", name),
    outputs = check_list(fields.outputs, "outputs", name),
    needs = check_list(fields.needs, "needs", name),
  }
  node.steps = is_simple(fields) and { job[1] } or steps_of(node)
  return node
end

---@param jobs any
---@return table<string, weir.FileNode>
function nodes.read(jobs)
  if type(jobs) ~= "table" then support.bad(jobs, "nodes", "a table of jobs by name") end
  local by_name = {}
  for name, job in pairs(jobs) do
    by_name[name] = read_node(name, job)
  end
  return by_name
end

---@param node weir.FileNode
---@param field string
---@return any
function nodes.field(node, field) return has_fields(node.job) and node.job[field] or nil end

---The node's needs, and then the makers of its inputs, one by one.
---@param node weir.FileNode
---@param position integer
---@return string?
function nodes.need(node, position) return node.needs[position] or (node.makers or NONE)[position - #node.needs] end

---Has the checks of any graph raise for a cycle or an unknown name.
---@param by_name table<string, weir.FileNode>
---@param targets any
local function explain(by_name, targets)
  local jobs, has_makers = {}, false
  for name, node in pairs(by_name) do
    local needs = table.move(node.needs, 1, #node.needs, 1, {})
    table.move(node.makers or NONE, 1, #(node.makers or NONE), #needs + 1, needs)
    jobs[name], has_makers = { print, needs = needs }, has_makers or node.makers ~= nil
  end
  local _, err = pcall(plan, jobs, targets) ---@type boolean, any
  if has_makers and type(err) == "string" and err:find "has a cycle" then
    err = err .. "; a node also needs each node that makes one of its inputs"
  end
  error(err, 0)
end

---Adds the root to `order`, after all that it needs. No recursion: a graph may be of any depth.
---@param by_name table<string, weir.FileNode>
---@param root weir.FileNode
---@param order weir.FileNode[]
---@param reached table<weir.FileNode, integer|true> while a node is on the path, the last need that was followed
---@return boolean is_sound
local function descend(by_name, root, order, reached)
  if reached[root] then return true end
  local path = { root }
  reached[root] = 0
  while path[1] do
    local node = path[#path]
    local position = reached[node] + 1
    local name = nodes.need(node, position)
    local needed = by_name[name]
    reached[node] = name and position or true
    if not name then
      order[#order + 1], path[#path] = node, nil
    elseif needed and not reached[needed] then
      path[#path + 1], reached[needed] = needed, 0
    elseif reached[needed] ~= true then
      return false
    end
  end
  return true
end

---The targets, or all nodes, with what they need. Each comes after its needs.
---@param by_name table<string, weir.FileNode>
---@param targets any
---@return weir.FileNode[]
function nodes.order(by_name, targets)
  local order, reached = {}, {}
  if targets ~= nil and (type(targets) ~= "table" or next(targets) ~= nil and not targets[1]) then
    explain(by_name, targets)
  end
  for _, name in ipairs(targets or NONE) do
    if not (by_name[name] and descend(by_name, by_name[name], order, reached)) then explain(by_name, targets) end
  end
  local others = targets and {} or order
  for _, node in pairs(by_name) do
    if not descend(by_name, node, others, reached) then explain(by_name, targets) end
  end
  return order
end

return nodes
