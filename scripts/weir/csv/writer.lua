-- csv.writer.
local format = require "weir.csv.format"
local support = require "weir.support"

---@class weir.CsvRowFormat: weir.RowFormat
---@field options weir.CsvFormatOptions with `columns` once those are known
---@field wants_header boolean
---@field has_begun? boolean
---@field found? table<any, true> the names, in lower case, if they were taken from the first row
local Csv = { name = "csv" }
Csv.__index = Csv

---@param name any
---@return any
local function folded(name) return type(name) == "string" and name:lower() or name end

---@param row table
---@return string[]? names sorted; nil for a list
local function names_of(row)
  local names = {}
  for name in pairs(row) do
    if type(name) == "string" and (name ~= "n" or row[1] == nil) then names[#names + 1] = name end
  end
  table.sort(names)
  return names[1] and names
end

---With no `columns` to choose from a row, a name that the header lacks would lose its value unasked.
---@param row table
function Csv:check_names(row)
  for name in pairs(row) do
    if not self.found[name] and not self.found[folded(name)] then
      support.misuse(("bad row: it has '%s', which the first row had not; give the writer its `columns`"):format(name))
    end
  end
end

---@return string
function Csv:rest()
  local columns = self.options.columns
  if self.has_begun or not (columns and self.wants_header) then return "" end
  return format(columns, { separator = self.options.separator, raw = self.options.raw })
end

---@param row any
---@return string
function Csv:text_of(row)
  if type(row) ~= "table" then support.bad(row, "row", "a table") end
  local options = self.options
  if not self.has_begun and not options.columns then
    options.columns = names_of(row)
    self.found = options.columns and {}
    for _, name in ipairs(options.columns or {}) do
      self.found[folded(name)] = true
    end
  end
  local is_list = row[1] ~= nil and not names_of(row)
  if is_list and options.columns and #row > #options.columns then
    support.misuse(("bad row: it has %d cells, for %d columns"):format(#row, #options.columns))
  end
  if self.found and not is_list then self:check_names(row) end
  local cells = row
  if is_list and options.columns then
    cells = table.move(row, 1, #options.columns, 1, { n = #options.columns })
    options = { separator = options.separator, raw = options.raw }
  end
  local text = format(cells, options)
  if self.has_begun then return text end
  text, self.has_begun = self:rest() .. text, true
  return text
end

---@param value any
---@return any
local function plain(value)
  if type(value) == "string" or type(value) == "number" or type(value) == "boolean" then return value end
  local metatable = debug.getmetatable(value)
  if not (metatable and rawget(metatable, "__tostring")) then return nil end
  return rawget(metatable, "__name") == "weir.json.null" and "" or tostring(value)
end

---The row is kept and not its text, since the next run may have other columns.
---@param row table
---@return table
function Csv:keep(row)
  local cells, has = {}, {}
  for name, value in pairs(row) do
    if type(name) == "string" or type(name) == "number" then
      cells[name], has[folded(name)] = plain(value), true
    end
  end
  for _, name in ipairs(getmetatable(row) and self.options.columns or {}) do
    if not has[folded(name)] then cells[name] = plain(row[name]) end
  end
  return cells
end

---@async
---@param path string
---@param options? weir.CsvWriterOptions
---@return weir.Writer
return function(path, options)
  local given = support.options(options, { "columns", "header", "separator", "raw" })
  local own = { columns = given.columns, separator = given.separator, raw = given.raw }
  if own.separator == nil and support.path(path):lower():gsub("%.gz$", ""):find "%.tsv$" then own.separator = "\t" end
  format({}, own) -- checks them
  own.columns = own.columns and table.move(own.columns, 1, #own.columns, 1, {})
  local self = { options = own, wants_header = support.flag(given.header, "header") ~= false }
  return support.writer(path, setmetatable(self, Csv))
end
