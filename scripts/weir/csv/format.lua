-- csv.format.
local record = require "weir.csv.record"
local support = require "weir.support"

---@param value any
---@return string?
local function own_text(value)
  local metatable = debug.getmetatable(value)
  if not metatable or not rawget(metatable, "__tostring") then return nil end
  return rawget(metatable, "__name") == "weir.json.null" and "" or tostring(value)
end

---@param value any
---@param name string|integer
---@param raw? boolean
---@return string
local function cell_text(value, name, raw)
  if value == nil then return "" end
  if type(value) == "number" or type(value) == "boolean" then
    return math.type(value) == "float" and tonumber(tostring(value)) ~= value and ("%.17g"):format(value)
      or tostring(value)
  end
  local text = type(value) == "string" and value
    or own_text(value)
    or support.bad(value, "cell " .. name, "a string, a number or a boolean")
  if raw or text:find "^[+-][%d.]+$" and tonumber(text) then return text end
  return (text:find "^%s*[=+@-]" or text:find "^[\t\r]") and "'" .. text or text
end

---@param list table
---@return integer
local function count_cells(list)
  local count = rawget(list, "n") or 0
  for key in pairs(list) do
    if key ~= "n" and math.type(key) ~= "integer" then support.bad(list, "row", "a list, unless `columns` is given") end
    if key ~= "n" and key > count then count = key end
  end
  return count
end

---@param row table
---@param options? weir.CsvFormatOptions
---@return string
local function format(row, options)
  if type(row) ~= "table" then support.bad(row, "row", "a list") end
  local given = support.options(options, { "columns", "separator", "raw" })
  local columns, separator, raw = given.columns, record.check_separator(given.separator) or ",", given.raw
  if columns ~= nil and type(columns) ~= "table" then support.bad(columns, "columns", "a list of names") end
  support.flag(raw, "raw")
  local cells = {}
  for position = 1, columns and #columns or count_cells(row) do
    local name = columns and columns[position] or position
    local text = cell_text(row[name == "" and position or name], name, raw)
    -- The other separators too, so that the file cannot be taken for one of their kind.
    local needs_quotes = text:find '[",;\t\r\n]' or text:find(separator, 1, true)
    cells[position] = needs_quotes and '"' .. text:gsub('"', '""') .. '"' or text
  end
  return table.concat(cells, separator) .. "\n"
end

return format
