-- Values by name, as a query, a form and the headers take them.
local percent = require "weir.common.percent"
local support = require "weir.support"

local fields = {}

---A float keeps all its digits, of which `tostring` gives only 14.
---@param value string|number|boolean
---@return string
function fields.text(value)
  local text = tostring(value)
  if math.type(value) ~= "float" then return text end
  for digits = 15, 17 do
    if tonumber(text) == value then break end
    text = ("%." .. digits .. "g"):format(value)
  end
  return (text:gsub(",", ".")) -- of a locale that the script has set
end

---As `fields.text`, but raises unless the value is a string, a number or a boolean.
---@param value any
---@param option string
---@return string
function fields.checked_text(value, option)
  local kind = type(value)
  if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    support.bad(value, option, "text or numbers by name")
  end
  return fields.text(value)
end

---Calls `visit` in the order of the names. A list gives its name once for each entry.
---@param given any
---@param option string
---@param visit fun(name: string, value: any)
function fields.each(given, option, visit)
  if type(given) ~= "table" then support.bad(given, option, "a table of values by name") end
  local names = {}
  for name in pairs(given) do
    names[#names + 1] = type(name) == "string" and name or support.bad(given, option, "a table of values by name")
  end
  table.sort(names)
  for _, name in ipairs(names) do
    local value = given[name]
    local is_list = type(value) == "table" and (value[1] ~= nil or not next(value))
    for _, entry in ipairs(is_list and value or { value }) do
      visit(name, entry)
    end
  end
end

---"a=1&b=2".
---@param given any
---@param option string
---@return string
function fields.encode(given, option)
  local encoded = {}
  local function add(name, value)
    encoded[#encoded + 1] = percent.encode(name) .. "=" .. percent.encode(fields.checked_text(value, option))
  end
  fields.each(given, option, add)
  return table.concat(encoded, "&")
end

return fields
