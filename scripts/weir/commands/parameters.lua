-- The parameters of weir.main. The default of each gives its type.
local present = require "weir.common.present"
local support = require "weir.support"
local system = require "weir.fs.system"

---@class weir.ParameterType
---@field read fun(word: string): any nil if the word is not of the type
---@field expected string
---@field placeholder string

---@param word string
---@return number?
local function read_number(word)
  local number = tonumber(word)
  return number and number - number == 0 and number + 0.0 or nil
end

---@param word string
---@return integer?
local function read_integer(word)
  local number = tonumber(word)
  return number and math.tointeger(number)
end

local BOOLEANS = { ["true"] = true, ["false"] = false }

---@type table<string, weir.ParameterType>
local TYPES = {
  string = { read = tostring, expected = "a string", placeholder = "TEXT" },
  integer = { read = read_integer, expected = "a whole number", placeholder = "N" },
  float = { read = read_number, expected = "a number", placeholder = "NUMBER" },
  boolean = { read = function(word) return BOOLEANS[word] end, expected = "true or false", placeholder = "[BOOL]" },
}

---@class weir.Parameter
---@field name string
---@field option string the name with dashes for underscores
---@field type weir.ParameterType of its value, or of each entry if it is a list
---@field default any
---@field help? string

---@class weir.Parameters
---@field syntax weir.Syntax
---@field private list weir.Parameter[]
local Parameters = {}
Parameters.__index = Parameters

---@param value any
---@return weir.ParameterType?
local function type_of(value) return TYPES[math.type(value) or type(value)] end

---@param default any
---@return weir.ParameterType?
local function entry_type(default)
  if type(default) ~= "table" then return type_of(default) end
  local found, count = default[1] == nil and TYPES.string or type_of(default[1]), 0
  for _ in pairs(default) do
    count = count + 1
    if type_of(default[count]) ~= found then return nil end
  end
  return found
end

---@param name any
---@param declared any
---@return weir.Parameter
local function read_parameter(name, declared)
  if type(name) ~= "string" or not name:find "^%a[%w_-]*$" then
    support.bad(name, "name of a parameter", "letters, digits, '_' and '-'")
  end
  if type(declared) ~= "table" then
    support.bad(declared, ("parameter '%s'"):format(name), "a table with a default, and perhaps help")
  end
  support.options(declared, { "default", "help" })
  local found = entry_type(declared.default)
    or support.bad(
      declared.default,
      ("default of parameter '%s'"):format(name),
      "a string, a number, a boolean, or a list of one of those"
    )
  if declared.help ~= nil and type(declared.help) ~= "string" then
    support.bad(declared.help, ("help of parameter '%s'"):format(name), "a string")
  end
  return { name = name, option = name:gsub("_", "-"), type = found, default = declared.default, help = declared.help }
end

---@param declared any
---@param options table<string, weir.OptionKind> those that the command has anyway
---@return weir.Parameters
function Parameters.new(declared, options)
  if declared ~= nil and type(declared) ~= "table" then
    support.bad(declared, "params", "a table of parameters by name")
  end
  local by_option, aliases, list = {}, {}, {}
  for name, each in pairs(declared or {}) do
    local parameter = read_parameter(name, each)
    local option = parameter.option
    if options[option] or option == "help" then
      support.misuse(("bad parameter '%s': the command has an option --%s already"):format(name, option))
    end
    options[option] = type(each.default) == "table" and "list"
      or type(each.default) == "boolean" and "switch"
      or "value"
    by_option[option], aliases["--" .. name] = parameter, option
  end
  for i, option in ipairs(system.sorted_keys(by_option)) do
    list[i] = by_option[option]
  end
  return setmetatable({ syntax = { options = options, aliases = aliases }, list = list }, Parameters)
end

---@param parameter weir.Parameter
---@param word string
---@param refuse fun(problem: string)
---@return any
local function read_value(parameter, word, refuse)
  local value = parameter.type.read(word)
  if value ~= nil then return value end
  local shown = support.is_secret_name(parameter.name) and present.MASK or word
  return refuse(("bad --%s: expected %s, got '%s'"):format(parameter.option, parameter.type.expected, shown))
end

---The value of each parameter, by name.
---@param given table<string, string|string[]> by option
---@param refuse fun(problem: string)
---@return table<string, any>
function Parameters:values(given, refuse)
  local values = {}
  for _, parameter in ipairs(self.list) do
    local words, value = given[parameter.option], parameter.default
    if type(words) == "table" then
      value = {}
      for i, word in ipairs(words) do
        value[i] = read_value(parameter, word, refuse)
      end
    elseif words then
      value = read_value(parameter, words, refuse)
    end
    values[parameter.name] = value
  end
  return values
end

---@param parameter weir.Parameter
---@return string
local function show_default(parameter)
  local words = {}
  for i, value in ipairs(type(parameter.default) == "table" and parameter.default or { parameter.default }) do
    words[i] = tostring(value)
  end
  local text = table.concat(words, " ")
  if text == "" then return "" end
  return ("(%s)"):format(support.is_secret_name(parameter.name) and present.MASK or text)
end

---A row for each parameter, for --help.
---@return string[][]
function Parameters:describe()
  local rows = {}
  for i, parameter in ipairs(self.list) do
    local form = ("--%s %s"):format(parameter.option, parameter.type.placeholder)
    if type(parameter.default) == "table" then form = form .. "..." end
    rows[i] = { form, (parameter.help and parameter.help .. " " or "") .. show_default(parameter) }
  end
  return rows
end

return Parameters
