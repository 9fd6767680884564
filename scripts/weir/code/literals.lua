-- Which literal a parameter or the variable of a loop holds. It has other values at other times, so only the one that
-- a closure has captured counts, and only if the script's text can give that value.
local Source = require "weir.code.source"
local library = require "weir.code.library"

local literals = {}

-- Bounds on the values that are worked out for one expression, and on how deep tables are looked into.
local MAX_COMBINATIONS, MAX_DEPTH = 256, 4

local function concatenate(...) return table.concat { ... } end

local TEXT_FUNCTIONS = { format = true, gsub = true, lower = true, match = true, sub = true, upper = true }

---@param source weir.ValueSource
---@return function?
local function operation_of(source)
  if source.text == "CONCAT" then return concatenate end
  local callee = source.callee
  if callee and TEXT_FUNCTIONS[callee.key] then return string[callee.key] end
  return nil
end

---The values that a source may have, as far as literals alone make them.
---@param source weir.ValueSource
---@param known table<weir.ValueSource, table<any, true>>
---@return table<any, true>
local function values_of(source, known)
  if known[source] then return known[source] end
  local values = {}
  known[source] = values
  for _, origin in ipairs(source:origins()) do
    if origin.value ~= nil then values[origin.value] = true end
    local operation = operation_of(origin)
    local calls = { operation and {} }
    for position, input in ipairs(operation and origin.inputs or {}) do
      local longer = {}
      for value in pairs(values_of(input, known)) do
        for _, arguments in ipairs(calls) do
          longer[#longer + 1] = table.move(arguments, 1, position - 1, 1, { [position] = value })
        end
      end
      calls = #longer <= MAX_COMBINATIONS and longer or {}
    end
    for _, arguments in ipairs(calls) do
      local ok, value = pcall(operation --[[@as function]], table.unpack(arguments))
      if ok and value ~= nil then values[value] = true end
    end
  end
  return values
end

---@param source weir.ValueSource
---@param seen table<weir.ValueSource, true>
---@return boolean
local function is_passed(source, seen)
  if seen[source] or source.callee and not (operation_of(source) or library.is_pure(source.callee)) then
    return false
  end
  seen[source] = true
  local found = false
  for _, input in ipairs(source:is_computed() and source.inputs or {}) do
    found = found or is_passed(input, seen)
  end
  source:each_origin(function(origin, by_parameter) found = found or by_parameter or is_passed(origin, seen) end)
  for _, field in pairs(source.fields) do
    found = found or field.is_assigned and is_passed(field, seen) or false
  end
  return found
end

---@param source weir.ValueSource
---@return any[]
local function assigned_keys(source)
  local keys, is_listed = {}, { [Source.ANY_KEY] = true }
  for _, origin in ipairs(source:origins()) do
    for key, field in pairs(origin.fields) do
      if field.is_assigned and not is_listed[key] then
        keys[#keys + 1], is_listed[key] = key, true
      end
    end
  end
  return keys
end

---@param source weir.ValueSource
---@param depth integer
---@return fun(value: any): string
local function describer(source, depth)
  local values, fields = values_of(source, {}), nil
  local described = setmetatable({}, { __mode = "k" }) -- so that a table counts as it was when first met
  return function(value)
    if type(value) ~= "table" then return values[value] and ("%q"):format(value) or "" end
    if depth == MAX_DEPTH or described[value] then return described[value] or "" end
    if not fields then
      fields = {}
      for _, key in ipairs(assigned_keys(source)) do
        fields[key] = describer(source:field(key), depth + 1)
      end
    end
    local words = {}
    for key, describe in pairs(fields) do
      local word = describe(rawget(value, key))
      if word ~= "" then words[#words + 1] = ("%q=%s"):format(key, word) end
    end
    table.sort(words)
    described[value] = words[1] and "{" .. table.concat(words, ",") .. "}" or ""
    return described[value]
  end
end

---Gives a function that returns the literals in a value of the source, as text. Nil if the source is the same always.
---@param source weir.ValueSource
---@return (fun(value: any): string)?
function literals.describer(source) return is_passed(source, {}) and describer(source, 0) or nil end

return literals
