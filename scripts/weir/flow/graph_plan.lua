-- Checks the nodes of a graph, and works out which of them have to run. No recursion: a graph may be of any depth.
local support = require "weir.support"
local weir = require "weir"

---@class weir.Node
---@field name string
---@field job weir.Chain
---@field needs string[]
---@field position integer among those that run
---@field dependents weir.Node[] among those that run
---@field need_ids? integer[] only while the run is watched
---@field unmet integer needs that have not succeeded yet

local MAX_NAMES_SHOWN = 30
local NAMES = "a list of node names"

---@param names any
---@return string[]?
local function copy_names(names)
  if type(names) ~= "table" then return nil end
  local copy = {}
  for _ in pairs(names) do
    local name = names[#copy + 1]
    if type(name) ~= "string" then return nil end
    copy[#copy + 1] = name
  end
  return copy
end

---@param name any
---@param job any
---@return weir.Node
local function read_node(name, job)
  if type(name) ~= "string" then support.bad(name, "node name", "a string") end
  local needs = {}
  if type(job) == "table" and not support.is_callable(job) then
    local copy = { name = name }
    for key, value in pairs(job) do
      copy[key] = value
    end
    if copy.needs ~= nil then
      needs = copy_names(copy.needs) or support.bad(copy.needs, ("needs of node '%s'"):format(name), NAMES)
    end
    job, copy.needs = copy, nil
  elseif type(job) == "function" then
    job = { job, name = name }
  end
  local ok, chain = pcall(weir.chain, job)
  if not ok then error(type(chain) == "string" and ("%s, in node '%s'"):format(chain, name) or chain, 0) end
  return { name = name, job = chain, needs = needs, dependents = {}, unmet = #needs }
end

---@param path weir.Node[] ends with a node that needs `first`, which is on it
---@param first weir.Node
local function raise_cycle(path, first)
  local cycle, least = {}, 1
  for _, node in ipairs(path) do
    if node == first or #cycle > 0 then cycle[#cycle + 1] = node.name end
    if #cycle > 0 and node.name < cycle[least] then least = #cycle end
  end
  -- The cycle is shown from its first name on, so that the message is the same in every run.
  local names = table.move(cycle, 1, least - 1, #cycle - least + 2, table.move(cycle, least, #cycle, 1, {}))
  local shown = math.min(#names, MAX_NAMES_SHOWN)
  local rest = #names > shown and (" -> (%d more)"):format(#names - shown) or ""
  support.misuse(("the graph has a cycle: %s%s -> %s"):format(table.concat(names, " -> ", 1, shown), rest, names[1]))
end

---Adds to `reached` the root and all that it needs, depth first.
---@param nodes table<string, weir.Node>
---@param root weir.Node
---@param reached table<weir.Node, integer|true> while a node is on the path, the last need that was followed
local function descend(nodes, root, reached)
  if reached[root] then return end
  local path = { root }
  reached[root] = 0
  while #path > 0 do
    local node = path[#path]
    local position = reached[node] + 1
    local name = node.needs[position]
    local needed = nodes[name]
    reached[node] = name and position or true
    if not name then
      path[#path] = nil
    elseif not needed then
      support.misuse(("node '%s' needs '%s', which is not in the graph"):format(node.name, name))
    elseif not reached[needed] then
      path[#path + 1], reached[needed] = needed, 0
    elseif reached[needed] ~= true then
      raise_cycle(path, needed)
    end
  end
end

---@param nodes table<string, weir.Node>
---@param names string[]
---@return table<weir.Node, true>
local function reach(nodes, names)
  local reached = {}
  for _, name in ipairs(names) do
    descend(nodes, nodes[name] or support.misuse(("target '%s' is not in the graph"):format(name)), reached)
  end
  return reached
end

---The nodes that have to run, linked to their dependents.
---@param jobs table<string, weir.Job>
---@param targets? string[]
---@return weir.Node[]
local function plan(jobs, targets)
  if type(jobs) ~= "table" then support.bad(jobs, "nodes", "a table of jobs by name") end
  local nodes, names = {}, {}
  for name, job in pairs(jobs) do
    nodes[name], names[#names + 1] = read_node(name, job), name
  end
  local wanted = reach(nodes, names)
  if targets ~= nil then wanted = reach(nodes, copy_names(targets) or support.bad(targets, "targets", NAMES)) end

  local running = {}
  for _, name in ipairs(names) do
    local node = nodes[name]
    if wanted[node] then
      running[#running + 1] = node
      node.position = #running
      for _, need in ipairs(node.needs) do
        table.insert(nodes[need].dependents, node)
      end
    end
  end
  return running
end

return plan
