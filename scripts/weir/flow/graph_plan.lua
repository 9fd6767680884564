-- Checks the nodes of a graph, and works out which of them have to run. No recursion: a graph may be of any depth.
-- Nodes and edges are positions in flat lists. With tables for each node, a large graph would outgrow the processor's
-- caches, and take longer for each node than a small one.
local core = require "weir.core"
local support = require "weir.support"

---@class weir.GraphPlan
---@field running integer[] the nodes that have to run
---@field nodes table<string, integer> by name
---@field names string[] by node, as are the next three
---@field jobs weir.Chain[]
---@field first_need integer[] an edge; the node's needs end before the next node's first
---@field first_dependent (integer|false)[] an edge from a node that runs and needs this one
---@field needed integer[] by edge, as are the next two
---@field dependent integer[]
---@field next_dependent (integer|false)[] another edge to the same node
local Plan = {}
Plan.__index = Plan

---A node as observers want it.
---@class weir.Node
---@field name string
---@field needs string[]
---@field dependents weir.Node[] among those that run

local MAX_NAMES_SHOWN = 30
local NAMES = "a list of node names"

-- In the search for cycles, a node is one of these, or else on the path with the edge to follow next.
local UNREACHED, DONE = -1, 0

---Appends the names to `list`. False unless they are a list of strings.
---@param names any
---@param list string[]
---@return boolean
local function append_names(names, list)
  if type(names) ~= "table" then return false end
  local count, before = 0, #list
  for _ in pairs(names) do
    count = count + 1
    local name = names[count]
    if type(name) ~= "string" then return false end
    list[before + count] = name
  end
  return true
end

---@param jobs table<string, weir.Job>
function Plan:read(jobs)
  local need_names, node = {}, 0
  for name, job in pairs(jobs) do
    if type(name) ~= "string" then support.bad(name, "node name", "a string") end
    node = node + 1
    self.nodes[name], self.names[node], self.first_need[node] = node, name, #need_names + 1
    local needs = nil
    if type(job) == "table" and not support.is_callable(job) then needs = rawget(job, "needs") end
    if needs ~= nil and not append_names(needs, need_names) then
      support.bad(needs, ("needs of node '%s'"):format(name), NAMES)
    end
    local ok, chain = pcall(core.node_chain, job, name)
    if not ok then error(type(chain) == "string" and ("%s, in node '%s'"):format(chain, name) or chain, 0) end
    self.jobs[node], self.first_dependent[node] = chain, false
  end
  self.first_need[node + 1] = #need_names + 1
  for dependent, name in ipairs(self.names) do
    for edge = self.first_need[dependent], self.first_need[dependent + 1] - 1 do
      self.needed[edge] = self.nodes[need_names[edge]]
        or support.misuse(("node '%s' needs '%s', which is not in the graph"):format(name, need_names[edge]))
      self.dependent[edge], self.next_dependent[edge] = dependent, false
    end
  end
end

---@param path integer[] ends with a node that needs `first`, which is on it
---@param first integer
function Plan:raise_cycle(path, first)
  local cycle, least = {}, 1
  for _, node in ipairs(path) do
    if node == first or #cycle > 0 then cycle[#cycle + 1] = self.names[node] end
    if #cycle > 0 and self.names[node] < cycle[least] then least = #cycle end
  end
  -- The cycle is shown from its first name on, so that the message is the same in every run.
  local names = table.move(cycle, 1, least - 1, #cycle - least + 2, table.move(cycle, least, #cycle, 1, {}))
  local shown = math.min(#names, MAX_NAMES_SHOWN)
  local rest = #names > shown and (" -> (%d more)"):format(#names - shown) or ""
  support.misuse(("the graph has a cycle: %s%s -> %s"):format(table.concat(names, " -> ", 1, shown), rest, names[1]))
end

---The roots and all that they need, found depth first. Raises for a cycle.
---@param roots? integer[] by default all nodes
---@return integer[]
function Plan:reach(roots)
  local first_need, needed, states, path, reached = self.first_need, self.needed, {}, {}, {}
  for node = 1, #self.names do
    states[node] = UNREACHED
  end
  for position = 1, #(roots or states) do
    local root, depth = roots and roots[position] or position, 0
    if states[root] == UNREACHED then
      depth, path[1], states[root] = 1, root, first_need[root]
    end
    while depth > 0 do
      local node = path[depth]
      local edge = states[node]
      if edge == first_need[node + 1] then
        states[node], path[depth], depth, reached[#reached + 1] = DONE, nil, depth - 1, node
      else
        local need = needed[edge]
        states[node] = edge + 1
        if states[need] == UNREACHED then
          depth = depth + 1
          path[depth], states[need] = need, first_need[need]
        elseif states[need] ~= DONE then
          self:raise_cycle(path, need)
        end
      end
    end
  end
  return reached
end

---@param targets any
---@return integer[]
function Plan:find_targets(targets)
  local names, found = {}, {}
  if not append_names(targets, names) then support.bad(targets, "targets", NAMES) end
  for position, name in ipairs(names) do
    found[position] = self.nodes[name] or support.misuse(("target '%s' is not in the graph"):format(name))
  end
  return found
end

---The nodes that run, as a list and by their position in the plan.
---@return weir.Node[]
---@return table<integer, weir.Node>
function Plan:describe()
  local list, by_position = {}, {}
  for position, node in ipairs(self.running) do -- each comes after its needs
    local described = { name = self.names[node], needs = {}, dependents = {} }
    list[position], by_position[node] = described, described
    for edge = self.first_need[node], self.first_need[node + 1] - 1 do
      table.insert(described.needs, self.names[self.needed[edge]])
      table.insert(by_position[self.needed[edge]].dependents, described)
    end
  end
  return list, by_position
end

---@param jobs table<string, weir.Job>
---@param targets? string[]
---@return weir.GraphPlan
local function plan(jobs, targets)
  if type(jobs) ~= "table" then support.bad(jobs, "nodes", "a table of jobs by name") end
  local self = setmetatable({ nodes = {}, names = {}, jobs = {}, first_need = {}, first_dependent = {} }, Plan)
  self.needed, self.dependent, self.next_dependent = {}, {}, {}
  self:read(jobs)
  self.running = self:reach()
  if targets ~= nil then self.running = self:reach(self:find_targets(targets)) end
  for _, node in ipairs(self.running) do
    for edge = self.first_need[node], self.first_need[node + 1] - 1 do
      local need = self.needed[edge]
      self.next_dependent[edge], self.first_dependent[need] = self.first_dependent[need], edge
    end
  end
  return self
end

return plan
