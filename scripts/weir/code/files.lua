-- Reads the script's files, and joins what flows between their functions.
local Source = require "weir.code.source"
local bytecode = require "weir.code.bytecode"
local core = require "weir.core"
local flow = require "weir.code.flow"
local library = require "weir.code.library"

local getinfo, searchpath, loadfile = debug.getinfo, package.searchpath, loadfile

local files = {}

---@param call weir.ValueSource
local function pass_arguments(call)
  for _, callee in ipairs(call.inputs[1] and call.callee:origins() or {}) do
    for position, parameter in ipairs(callee.facts and callee.facts.parameters or {}) do
      parameter.arguments = parameter.arguments or {}
      table.insert(parameter.arguments, call.inputs[position])
    end
  end
end

---@param loop { iterator: weir.ValueSource, key: weir.ValueSource, value: weir.ValueSource }
local function pass_entries(loop)
  local keys, values = {}, {}
  for _, call in ipairs(loop.iterator:origins()) do
    local name = call.callee and library.name_by_alias(call.callee)
    local walked = (name == "ipairs" or name == "pairs") and call.inputs[1]
    for _, list in ipairs(walked and walked:origins() or {}) do
      for key, field in pairs(list.fields) do
        if field.is_assigned then values[#values + 1] = field end
        if field.is_assigned and name == "pairs" then keys[#keys + 1] = Source.literal(key) end
      end
    end
  end
  loop.key.arguments, loop.value.arguments = keys, values
end

---@type table<string, table<string, weir.FunctionFacts>> by the name of a file, and the key of a function
local known = {}
local chunks_met, imported = 0, {}

---A module is read whether or not it has been loaded yet, since that may depend on the order of tasks.
---@param import { name: string, is_path: boolean }
---@return function?
local function chunk_of(import)
  if core.chunks[import.name] then return core.chunks[import.name] end
  local path = import.is_path and import.name or searchpath(import.name, package.path)
  return path and loadfile(path) or nil
end

---@param chunk function
---@param name string? of its module
---@param found { calls: weir.ValueSource[], loops: table[] }
local function read_file(chunk, name, found)
  local source = getinfo(chunk, "S").source
  known[source] = known[source] or {}
  local module = name and library.modules:field(name)
  local file = { facts = known[source], calls = found.calls, loops = found.loops, imports = {}, module = module }
  flow.read(chunk, file, true)
  for _, import in ipairs(file.imports) do
    local is_new = not imported[import.name]
    imported[import.name] = true
    local other = is_new and chunk_of(import)
    if other then read_file(other, import.name, found) end
  end
end

local function read_new_files()
  local found, names = { calls = {}, loops = {} }, {}
  for name, chunk in pairs(core.chunks) do
    if type(name) == "string" then names[chunk] = name end
  end
  for index = chunks_met + 1, #core.chunks do
    local chunk = core.chunks[index]
    local name = names[chunk]
    if not imported[name] then
      imported[name or index] = true
      read_file(chunk, name, found)
    end
    chunks_met = index
  end
  for _, call in ipairs(found.calls) do
    pass_arguments(call)
  end
  for _, loop in ipairs(found.loops) do
    pass_entries(loop)
  end
end

---@param fn function of Lua
---@return weir.FunctionFacts
function files.facts_of(fn)
  if chunks_met < #core.chunks then read_new_files() end
  local facts = (known[getinfo(fn, "S").source] or {})[bytecode.read(fn).key]
  return facts or flow.read(fn, { facts = {}, calls = {}, loops = {}, imports = {} }, false)
end

return files
