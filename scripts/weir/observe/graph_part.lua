-- Chooses the nodes that stand for a graph which is too large to show whole.
local graph_part = {}

local MAX_NODES = 200

-- Of a node's needs, and likewise of its dependents, in the first round. So one wide node does not crowd out the rest.
local FIRST_NEIGHBOURS = 10

---Breadth first from the nodes that need nothing, so that the part still hangs together.
---@param all weir.Node[]
---@return weir.Node[]
function graph_part.from_roots(all)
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

---The `centres`, and the nodes nearest to them. If there is room left, `fillers` take it.
---@param centres weir.Node[]
---@param by_name table<string, weir.Node>
---@param fillers weir.Node[]
---@return weir.Node[]
function graph_part.around(centres, by_name, fillers)
  local chosen, is_chosen = {}, {}
  local function add(node)
    if not node or is_chosen[node] or #chosen == MAX_NODES then return end
    chosen[#chosen + 1], is_chosen[node] = node, true
  end
  for _, node in ipairs(centres) do
    add(node)
  end
  for _, most in ipairs { FIRST_NEIGHBOURS, MAX_NODES } do
    for _, node in ipairs(chosen) do
      for i = 1, math.min(math.max(#node.needs, #node.dependents), most) do
        add(node.dependents[i])
        add(by_name[node.needs[i]])
      end
    end
  end
  for _, node in ipairs(fillers) do
    add(node)
  end
  return chosen
end

return graph_part
