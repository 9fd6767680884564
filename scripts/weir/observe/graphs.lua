-- The graphs that a snapshot shows: a few that are running, or were the last to end.
local support = require "weir.support"

local graphs = {}

local MAX_GRAPHS, MAX_NODES = 6, 200

---@class weir.WatchedGraph
---@field id integer
---@field queue string
---@field size integer
---@field ended boolean
---@field nodes weir.GraphNodeView[]
---@field live? weir.Node[] those same nodes, until it has ended
local Graph = {}

---@type weir.WatchedGraph[]
local shown, last_id = {}, 0

---Breadth first from the nodes that need nothing, so that a part of a large graph still hangs together.
---@param all weir.Node[]
---@return weir.Node[]
local function choose(all)
  local chosen, unmet = {}, {}
  local function add_sorted(nodes)
    table.sort(nodes, function(a, b) return a.name < b.name end)
    table.move(nodes, 1, math.min(#nodes, MAX_NODES - #chosen), #chosen + 1, chosen)
  end
  local roots = {}
  for _, node in ipairs(all) do
    if #node.needs == 0 then table.insert(roots, node) end
  end
  add_sorted(roots)
  for _, node in ipairs(chosen) do
    local freed = {}
    for _, dependent in ipairs(node.dependents) do
      unmet[dependent] = (unmet[dependent] or #dependent.needs) - 1
      if unmet[dependent] == 0 then table.insert(freed, dependent) end
    end
    add_sorted(freed)
  end
  return chosen
end

---Edges refer to nodes by name, so names that are alike once they are masked get a number.
---@param nodes weir.Node[]
---@return table<string, string>
local function masked_names(nodes)
  local names, taken = {}, {}
  for _, node in ipairs(nodes) do
    local masked = support.mask(node.name)
    local name, count = masked, 1
    while taken[name] do
      count = count + 1
      name = ("%s (%d)"):format(masked, count)
    end
    names[node.name], taken[name] = name, true
  end
  return names
end

---@param self weir.WatchedGraph
---@return weir.GraphNodeView[]
local function view_nodes(self)
  if not self.live then return self.nodes end
  local nodes, names = {}, masked_names(self.live)
  for i, node in ipairs(self.live) do
    local needs = {}
    for position, name in ipairs(node.needs) do
      needs[position] = names[name]
    end
    nodes[i] = { name = names[node.name], needs = needs, state = node.task and node.task.state or "pending" }
  end
  return nodes
end

function Graph:__close()
  self.nodes, self.live, self.ended = view_nodes(self), nil, true
end

---Returns a value to close when the graph has ended.
---@param queue weir.Queue
---@param nodes weir.Node[]
---@return weir.WatchedGraph?
function graphs.add(queue, nodes)
  for position, graph in ipairs(#shown == MAX_GRAPHS and shown or {}) do
    if graph.ended then
      table.remove(shown, position)
      break
    end
  end
  if #shown == MAX_GRAPHS then return nil end
  last_id = last_id + 1
  local name = tostring(queue):match "'(.*)'"
  table.insert(
    shown,
    setmetatable({ id = last_id, queue = name, size = #nodes, ended = false, live = choose(nodes) }, Graph)
  )
  return shown[#shown]
end

---@return table[]
function graphs.view()
  local views = {}
  for i, graph in ipairs(shown) do
    views[i] = { id = graph.id, queue = graph.queue, size = graph.size, ended = graph.ended, nodes = view_nodes(graph) }
  end
  return views
end

return graphs
