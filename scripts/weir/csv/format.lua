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
  local expected = "a list, unless `columns` is given"
  local count = rawget(list, "n") or 0
  if math.type(count) ~= "integer" then support.bad(list, "row", expected) end
  for key in pairs(list) do
    if key ~= "n" and (math.type(key) ~= "integer" or key < 1) then support.bad(list, "row", expected) end
    if key ~= "n" and key > count then count = key end
  end
  return count
end

---@param texts string[]
---@param separator string
---@return string
local function join(texts, separator)
  local cells = {}
  for position, text in ipairs(texts) do
    -- The other separators and a byte order mark too, so that neither is taken to describe the file.
    local needs_quotes = text:find '[",;\t\r\n]' or text:find(separator, 1, true) or text:find "^\u{FEFF}"
    cells[position] = needs_quotes and '"' .. text:gsub('"', '""') .. '"' or text
  end
  return table.concat(cells, separator)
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
  local texts = {}
  for position = 1, columns and #columns or count_cells(row) do
    local name = columns and columns[position] or position
    texts[position] = cell_text(row[name == "" and position or name], name, raw)
  end
  local line = join(texts, separator)
  if raw or not record.declared_separator(line) then return line .. "\n" end
  texts[1] = "'" .. texts[1]
  return join(texts, separator) .. "\n"
end

return format
