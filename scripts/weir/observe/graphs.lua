-- The graphs that a snapshot shows: a few that are running, or were the last to end.
local graph_part = require "weir.observe.graph_part"
local support = require "weir.support"

local graphs = {}

local MAX_GRAPHS = 6

-- Of the failed nodes, and likewise of the running ones: how many the part of a large graph is chosen around.
local MAX_CENTRES = 50

---What is let go of when a graph has ended.
---@class weir.LiveGraph
---@field part weir.Node[] the nodes that are shown
---@field first_part weir.Node[]
---@field by_name? table<string, weir.Node> if the part is not the whole
---@field tasks table<weir.Node, weir.Task> that were unfinished at the last look
---@field has_failed_need table<weir.Node, true> nodes that will be skipped, since a need has not succeeded
---@field states table<weir.Node, string> at the last look
---@field failed weir.Node[] the first ones
---@field centred_failures integer how many of those there were when the part was chosen

---@class weir.WatchedGraph
---@field id integer
---@field queue string
---@field size integer
---@field counts table<string, integer> of all nodes, by state
---@field nodes? weir.GraphNodeView[] once it has ended
---@field live? weir.LiveGraph until then
local Graph = {}
Graph.__index = Graph

---@type weir.WatchedGraph[]
local shown, last_id = {}, 0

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

---@param node weir.Node
---@param task weir.Task
---@param has_failed_need boolean
function Graph:note_push(node, task, has_failed_need)
  self.live.tasks[node], self.live.has_failed_need[node] = task, has_failed_need or nil
end

---Brings the states and counts up to date, and returns some of the running nodes.
---@param live weir.LiveGraph
---@param counts table<string, integer>
---@return weir.Node[]
local function look(live, counts)
  local running = {}
  for node, task in pairs(live.tasks) do
    local former, state = live.states[node] or "pending", task.state --[[@as string]]
    if state == "failed" and live.has_failed_need[node] then state = "skipped" end
    counts[former] = counts[former] - 1
    counts[state], live.states[node] = (counts[state] or 0) + 1, state
    if state == "running" and #running < MAX_CENTRES then table.insert(running, node) end
    if state == "failed" and #live.failed < MAX_CENTRES then table.insert(live.failed, node) end
    if state ~= "running" and state ~= "waiting" then live.tasks[node] = nil end
  end
  return running
end

---The part moves only for a new failure, or when nothing runs in it, so that the picture mostly stands still.
---@param live weir.LiveGraph
---@param running weir.Node[]
local function move_part(live, running)
  local shows_work = #running == 0
  for _, node in ipairs(live.part) do
    shows_work = shows_work or live.states[node] == "running"
  end
  if shows_work and live.centred_failures == #live.failed then return end
  local centres = table.move(running, 1, #running, #live.failed + 1, { table.unpack(live.failed) })
  live.part, live.centred_failures = graph_part.around(centres, live.by_name, live.first_part), #live.failed
end

---@param self weir.WatchedGraph
---@return weir.GraphNodeView[]
local function view_nodes(self)
  local live = self.live
  if not live then return self.nodes end
  local running = look(live, self.counts)
  if live.by_name then move_part(live, running) end
  local nodes, names = {}, masked_names(live.part)
  for i, node in ipairs(live.part) do
    local needs = {}
    for _, name in ipairs(node.needs) do
      needs[#needs + 1] = names[name]
    end
    nodes[i] = { name = names[node.name], needs = needs, state = live.states[node] or "pending" }
  end
  return nodes
end

function Graph:__close()
  self.nodes, self.live = view_nodes(self), nil
end

---@param nodes weir.Node[]
---@return weir.LiveGraph
local function watch(nodes)
  local part = graph_part.from_roots(nodes)
  local live = { part = part, first_part = part, tasks = {}, has_failed_need = {}, states = {}, failed = {} }
  live.centred_failures, live.by_name = 0, #nodes > #part and {} or nil
  for _, node in ipairs(live.by_name and nodes or {}) do
    live.by_name[node.name] = node
  end
  return live
end

---Returns a value to close when the graph has ended.
---@param queue weir.Queue
---@param nodes weir.Node[]
---@return weir.WatchedGraph?
function graphs.add(queue, nodes)
  for position, graph in ipairs(#shown == MAX_GRAPHS and shown or {}) do
    if not graph.live then
      table.remove(shown, position)
      break
    end
  end
  if #shown == MAX_GRAPHS then return nil end
  last_id = last_id + 1
  local name = tostring(queue):match "'(.*)'"
  local graph = { id = last_id, queue = name, size = #nodes, counts = { pending = #nodes }, live = watch(nodes) }
  table.insert(shown, setmetatable(graph, Graph))
  return graph
end

---With details there are `counts` too, and a node may be "skipped", where its task is "failed".
---@param with_details? boolean
---@return table[]
function graphs.view(with_details)
  local views = {}
  for i, graph in ipairs(shown) do
    local nodes = {}
    for position, node in ipairs(view_nodes(graph)) do
      local state = node.state == "skipped" and not with_details and "failed" or node.state
      nodes[position] = { name = node.name, needs = node.needs, state = state }
    end
    views[i] = { id = graph.id, queue = graph.queue, size = graph.size, ended = not graph.live, nodes = nodes }
    views[i].counts = with_details and graph.counts or nil
  end
  return views
end

return graphs
