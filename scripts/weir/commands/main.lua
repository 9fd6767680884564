-- weir.main: makes a command of a graph.
local Graph = require "weir.make.graph"
local Parameters = require "weir.commands.parameters"
local common = require "weir.commands.common"
local nodes = require "weir.make.nodes"
local present = require "weir.common.present"
local support = require "weir.support"
local system = require "weir.fs.system"
local weir = require "weir"

local OWN_OPTIONS = {
  { "--list", "list the targets" },
  { "--dry-run", "say what would run and why, and run nothing" },
  { "--force", "run the targets and what they need, even if they are up to date" },
  { "-h, --help", "" },
}

-- Of a larger graph, --help shows only the nodes that have a `help`.
local MAX_TARGETS_IN_HELP = 30

---@param rows string[][]
---@param indent string
---@return string
local function columns(rows, indent)
  return (
    present.columns(rows):gsub("([^\n]*)\n", function(line) return indent .. (line:match "^.*[^ ]" or "") .. "\n" end)
  )
end

---@param graph weir.FileGraph
---@return string[][]
local function list_targets(graph)
  local rows = {}
  for i, name in ipairs(system.sorted_keys(graph.nodes)) do
    rows[i] = { name, nodes.field(graph.nodes[name], "help") or "" }
  end
  return rows
end

---@param script string
---@param description? string
---@param parameters weir.Parameters
---@param graph weir.FileGraph
---@param default? string[]
---@return string
local function usage(script, description, parameters, graph, default)
  local all, shown = list_targets(graph), {}
  for _, row in ipairs(all) do
    if #all <= MAX_TARGETS_IN_HELP or row[2] ~= "" then table.insert(shown, row) end
  end
  local options = parameters:describe()
  table.move(OWN_OPTIONS, 1, #OWN_OPTIONS, #options + 1, options)
  return table.concat {
    ("usage: weir %s [options] [TARGET...]\n\n"):format(present.line(script)),
    description and present.lines(description):gsub("%s*$", "", 1) .. "\n\n" or "",
    ("Targets (by default, %s):\n"):format(default and present.line(table.concat(default, " ")) or "all of them"),
    columns(shown, "  "),
    #shown < #all and ("  and %d more, which --list shows\n"):format(#all - #shown) or "",
    "\nOptions:\n",
    columns(options, "  "),
  }
end

---A target is the name of a node, or a path that one makes.
---@async
---@param graph weir.FileGraph
---@param words string[]
---@param refuse fun(problem: string)
---@return string[]
local function find_targets(graph, words, refuse)
  local targets = {}
  for i, word in ipairs(words) do
    local node = graph.nodes[word] or word ~= "" and graph:maker_of(word)
    targets[i] = node and node.name or refuse(common.unknown("target", word, system.sorted_keys(graph.nodes)))
  end
  return targets
end

---@param default any
---@return string[]?
local function check_default(default)
  if default == nil then return nil end
  local list = type(default) == "string" and { default } or default
  local is_sound = type(list) == "table" and list[1] ~= nil
  for _, name in pairs(is_sound and list or {}) do
    is_sound = is_sound and type(name) == "string"
  end
  return is_sound and list or support.bad(default, "default", "the name of a node, or a list of those")
end

---@async
---@param graph weir.FileGraph
---@param targets? string[]
---@param is_forced? boolean
local function print_dry_run(graph, targets, is_forced)
  -- Nodes are put in order as they are reached, so this keeps the order the same from run to run.
  local reasons, names = graph:dry_run(targets or system.sorted_keys(graph.nodes), is_forced)
  for _, name in ipairs(names) do
    print(present.line(("%s: %s"):format(name, reasons[name])))
  end
  if not names[1] then io.stderr:write "weir: everything is up to date\n" end
end

---@async
---@param jobs weir.MainNodes
---@param options? weir.MainOptions
---@return table<string, any>
return function(jobs, options)
  options = support.options(options, { "params", "default", "description" })
  local description, default = options.description, check_default(options.default)
  if description ~= nil and type(description) ~= "string" then support.bad(description, "description", "a string") end
  local command_line = _G.arg or {}
  local script = command_line[0] or "script.lua"
  local function refuse(problem)
    if problem:find "^unknown option '%-j" then problem = "-j is an option of weir, so it goes before the script" end
    common.fail(("%s; see weir %s --help"):format(problem, script), 2)
  end

  local parameters = Parameters.new(options.params, { list = "flag", ["dry-run"] = "flag", force = "flag" })
  -- With -e and no script, `arg` has weir's own options.
  local words, given = common.read_words(parameters.syntax, command_line[-1] and command_line or {}, refuse)
  local values = parameters:values(given, refuse)
  if support.is_callable(jobs) then jobs = jobs(values) end
  local graph = Graph.new(jobs)
  if given.help or given.list then
    io.write(given.help and usage(script, description, parameters, graph, default) or columns(list_targets(graph), ""))
    os.exit(0)
  end
  local targets = words[1] and find_targets(graph, words, refuse)
    or default and find_targets(graph, default, function(problem) support.misuse("bad default: " .. problem) end)
  if given["dry-run"] then
    print_dry_run(graph, targets, given.force)
    os.exit(0)
  end
  local results = graph:run(weir.default, targets, given.force)
  if not graph.has_run then io.stderr:write "weir: everything is up to date\n" end
  return results
end
