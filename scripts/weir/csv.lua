-- weir.csv.
local Columns = require "weir.csv.columns"
local guard = require "weir.text.guard"
local iterator = require "weir.common.iterator"
local open_parser = require "weir.csv.layout"
local separators = require "weir.csv.separator"
local source = require "weir.text.source"
local support = require "weir.support"

local csv = { format = require "weir.csv.format" }

local OPTIONS = { "encoding", "header", "quote", "raw", "separator", "skip" }

-- By the cause that the parser gives.
local ADVICE = {
  encoding = '; give its `encoding`, such as "windows-1252"',
  quote = "; if quotes are plain text in this file, give `quote = false`",
  doubt = "; give `quote = true` for one row, or `quote = false` for several",
  width = "",
}
local FIRST_ROW_ADVICE = "; give `skip = %d` if this line is the header, or else `separator` or `header`"

---@param header any
---@return weir.CsvColumns?
local function given_columns(header)
  if header == nil or type(header) == "boolean" then return nil end
  local expected = "true, false or a list of different names"
  for _, name in pairs(type(header) == "table" and header or { false }) do
    if type(name) ~= "string" then support.bad(header, "header", expected) end
  end
  return #header > 0 and Columns.new(header) or support.bad(header, "header", expected)
end

---@param options any
---@return weir.CsvOptions
local function check_options(options)
  local given = support.options(options, OPTIONS)
  separators.check(given.separator)
  support.flag(given.quote, "quote")
  support.flag(given.raw, "raw")
  if given.skip ~= nil and not (type(given.skip) == "number" and math.tointeger(given.skip) and given.skip >= 0) then
    support.bad(given.skip, "skip", "a number of lines")
  end
  return given
end

---Inside a cell, the ending that the file's own lines have stands for a plain newline.
---@param row table
---@param ending string
---@return table
local function with_newlines(row, ending)
  for key, cell in pairs(row) do
    row[key] = cell:gsub(ending, "\n")
  end
  return row
end

---The two halves of an iterator over the parser's rows.
---@param stream weir.InputStream
---@param parser weir.DriverCsvParser
---@param first_row? integer which row is the first after the header, if the file has one
---@return fun(): table? take
---@return async fun(): boolean fill
local function reader(stream, parser, first_row)
  local next_row, at_end, taken = parser.next, false, 0

  local function take()
    local row, detail, cause = next_row(parser, at_end)
    if row or detail then taken = taken + 1 end
    if not detail then return row end
    if row then return with_newlines(row, detail) end
    local line = parser:lines()
    local advice = ADVICE[cause]
    if cause == "width" and taken == first_row then advice = FIRST_ROW_ADVICE:format(line - 1) end
    return source.refuse(stream, line, detail .. advice)
  end

  ---@async
  local function fill()
    if at_end then return false end
    local text, problem = stream.read()
    if problem then source.refuse(stream, select(2, parser:lines()) + 1, problem) end
    parser:feed(text or "")
    at_end = not text
    return true
  end

  return take, fill
end

local Iterator = iterator.Iterator
local Rows = { __name = "weir.csv.rows", __call = Iterator.__call, __close = Iterator.__close }

---@param rows { header: weir.CsvColumns? }
---@return string[]?
function Rows.columns(rows) return rows.header and rows.header:titles() end

local handle = support.facade(Rows, "the rows of a CSV file", { "columns" })

---@async
---@param input weir.Lines
---@param options? weir.CsvOptions
---@return weir.CsvRows
function csv.rows(input, options)
  local given = check_options(options)
  local columns, has_header = given_columns(given.header), given.header == nil or given.header == true
  local stream = source.open(input, given.encoding)
  local opening <close> = guard(stream)
  local parser = open_parser(stream, given, has_header)
  local take, fill = reader(stream, parser, has_header and 2 or nil)
  local spaced = false
  if has_header then
    local cells = take()
    while not cells and fill() do
      cells = take()
    end
    local problem
    columns, problem = Columns.new(cells or {})
    if problem then source.refuse(stream, (parser:lines()), problem) end
    spaced = Columns.is_spaced(cells or {})
  end
  if columns then parser:name_columns(columns.names, Columns.Row, spaced) end
  local rows = iterator.state(take, fill, stream.close) --[[@as table]]
  rows.header, opening.stream = columns, nil
  return handle(rows)
end

---@async
---@param path string
---@param options? weir.CsvWriterOptions
---@return weir.Writer
function csv.writer(path, options) return require "weir.csv.writer"(path, options) end

return csv
