-- csv.format.
local Columns = require "weir.csv.columns"
local driver = require "weir.driver.csv"
local separators = require "weir.csv.separator"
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
    if math.type(value) == "float" and tonumber(tostring(value)) ~= value then return ("%.17g"):format(value) end
    return tostring(value)
  end
  local text = type(value) == "string" and value
    or own_text(value)
    or support.bad(value, "cell " .. name, "a string, a number or a boolean")
  if not raw and driver.needs_guard(text) then return "'" .. text end
  return text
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

---The keys of a row by the form in which names are compared; false for a form that several have.
---@param row table
---@return table<string, string|false>
local function keys_by_name(row)
  local keys = {}
  for key in pairs(row) do
    local name = type(key) == "string" and Columns.normal(key)
    if name then keys[name] = keys[name] == nil and key end
  end
  return keys
end

---@param row table
---@param columns string[]
---@return any[]
local function values_of(row, columns)
  local values, keys = {}, nil
  for position, name in ipairs(columns) do
    local value = row[name == "" and position or name]
    if value == nil and type(name) == "string" and name ~= "" then
      keys = keys or keys_by_name(row)
      local key = keys[Columns.normal(name)]
      if key == false then support.misuse(("bad row: several of its names match the column %q"):format(name)) end
      value = key and row[key]
    end
    values[position] = value
  end
  return values
end

---@param text string
---@return string
local function quoted(text) return '"' .. text:gsub('"', '""') .. '"' end

---@param texts string[]
---@param separator string
---@return string
local function join(texts, separator)
  local cells, is_blank = {}, #texts > 0
  for position, text in ipairs(texts) do
    -- Other separators and a byte order mark are quoted too, so that neither is taken to describe the file.
    local needs_quotes = text:find '[",;\t\r\n]' or text:find(separator, 1, true) or text:find "^\u{FEFF}"
    cells[position], is_blank = needs_quotes and quoted(text) or text, is_blank and not text:find "%S"
  end
  -- Readers skip a row that has nothing but separators, and a line such as `sep=x`.
  if is_blank or separator == "=" and #texts == 2 and texts[1]:lower() == "sep" then cells[1] = quoted(texts[1]) end
  return table.concat(cells, separator)
end

---@param row table
---@param options? weir.CsvFormatOptions
---@return string
local function format(row, options)
  if type(row) ~= "table" then support.bad(row, "row", "a list") end
  local given = support.options(options, { "columns", "separator", "raw" })
  local columns, separator, raw = given.columns, separators.check(given.separator) or ",", given.raw
  if columns ~= nil and type(columns) ~= "table" then support.bad(columns, "columns", "a list of names") end
  support.flag(raw, "raw")
  local values, texts = columns and values_of(row, columns) or row, {}
  for position = 1, columns and #columns or count_cells(row) do
    texts[position] = cell_text(values[position], columns and columns[position] or position, raw)
  end
  return join(texts, separator) .. "\n"
end

return format
