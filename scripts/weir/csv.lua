-- weir.csv. Not on libcsv, which can neither tell a line number nor say why a file is broken.
local Columns = require "weir.csv.columns"
local Reader = require "weir.common.reader"
local layout = require "weir.csv.layout"
local record = require "weir.csv.record"
local support = require "weir.support"
local weir = require "weir"

local csv = { format = require "weir.csv.format" }

local SAMPLE_LINES, SAMPLE_BYTES = 30, 1 << 20

---@class weir.CsvFile
---@field path string
---@field lines weir.Iterator
---@field sample string[] the first lines, read ahead
---@field number integer of the last line that was taken
---@field separator string
---@field spaced? boolean

---@param file weir.CsvFile
---@param line integer
---@param problem string?
---@return any
local function refuse(file, line, problem)
  return support.raise("parse", ("%s:%d: %s"):format(file.path, line, problem), { path = file.path, line = line })
end

---@async
---@param file weir.CsvFile
---@return string?
local function take_line(file)
  local line = file.sample[file.number + 1] or file.lines()
  if not line then return nil end
  file.number = file.number + 1
  -- Nothing in a file says which of the old code pages it is in.
  if not utf8.len(line) then refuse(file, file.number, "this is not UTF-8, perhaps Windows-1252; save it as UTF-8") end
  return line
end

---The next row that is not empty, and the line on which it begins.
---@async
---@param file weir.CsvFile
---@param next_line async fun(): string?
---@return string[]?
---@return integer
local function take_cells(file, next_line)
  for line in next_line do
    local number = file.number
    local cells, problem = record.split(line, file.separator, next_line, file.spaced)
    if record.extent(cells or refuse(file, number, problem)) > 0 then return cells, number end
  end
  return nil, file.number
end

---@async
---@param path string
---@param separator? string
---@param has_header boolean
---@return weir.CsvFile
local function open(path, separator, has_header)
  local file, size = { path = path, lines = weir.fs.lines(path), sample = {} }, 0
  for line in file.lines do
    file.sample[#file.sample + 1], size = line, size + #line
    if #file.sample == SAMPLE_LINES or size > SAMPLE_BYTES then break end
  end
  local found, first = layout.find(file.sample, separator, has_header)
  if not found then
    local _ <close> = file.lines
    refuse(file, 1, tostring(first))
  end
  file.separator, file.number = found, first - 1
  return file
end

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

---@async
---@param file weir.CsvFile
---@param next_line async fun(): string?
---@return weir.CsvColumns
local function read_header(file, next_line)
  local cells, line = take_cells(file, next_line)
  local columns, problem = Columns.new(cells or {})
  file.spaced = record.is_spaced(cells or {})
  return columns or refuse(file, line, problem)
end

local Rows = { __name = "weir.csv.rows", __call = Reader.__call, __close = Reader.__close }

---@param rows { header: weir.CsvColumns? }
---@return string[]?
function Rows.columns(rows) return rows.header and rows.header:titles() end

local handle = support.facade(Rows, "the rows of a CSV file", { "columns" })

---@async
---@param path string
---@param options? weir.CsvOptions
---@return weir.CsvRows
function csv.rows(path, options)
  local given = support.options(options, { "header", "separator" })
  local separator, columns = record.check_separator(given.separator), given_columns(given.header)
  local wants_header = given.header == nil or given.header == true
  local file = open(path, separator, wants_header)
  ---@async
  local function next_line() return take_line(file) end
  if wants_header then columns = read_header(file, next_line) end

  ---@async
  local rows = Reader.new(file.lines, function()
    local cells, line = take_cells(file, next_line)
    if not (cells and columns) then return cells end
    local row, problem = columns:row(cells)
    return row or refuse(file, line, problem)
  end) --[[@as table]]
  rows.header = columns
  return handle(rows)
end

---@async
---@param path string
---@param options? weir.CsvWriterOptions
---@return weir.Writer
function csv.writer(path, options) return require "weir.writer.csv"(path, options) end

return csv
