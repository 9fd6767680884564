-- Works out a CSV file's separator and where its header is, from its first lines.
local driver = require "weir.driver.csv"
local find_header = require "weir.csv.title"
local separators = require "weir.csv.separator"
local source = require "weir.text.source"

local next_line = require("weir.driver.fs").line

local SEPARATORS = { ",", ";", "\t" }
local SAMPLE_LINES, SAMPLE_BYTES = 30, 1 << 20

---@class weir.CsvRow
---@field cells string[]
---@field line integer its first
---@field last_line integer

---@class weir.CsvStart
---@field text string all that has been read after the lines that are passed over
---@field passed integer those lines
---@field sample string the first lines of the text
---@field declared? string the separator that the first line names

---@class weir.CsvReading
---@field separator string
---@field rows weir.CsvRow[]
---@field position integer of the header among them
---@field doubtful? boolean what is above it could as well be the header
---@field width integer of the header
---@field agreeing integer rows from the header on that are as wide as it

---A problem of the stream ends this early. The stream gives it again after the rows before it.
---@async
---@param stream weir.InputStream
---@param skip integer
---@param wanted integer lines
---@return weir.CsvStart
local function read_start(stream, skip, wanted)
  local start, lines, size, block, at = { passed = 0 }, {}, 0, "", 0
  while #lines < wanted and size <= SAMPLE_BYTES do
    local line, after = next_line(block, at)
    if line then
      local is_first = start.passed + #lines == 0
      if is_first then start.declared = separators.declared(line) end
      if start.passed < skip or is_first and start.declared then
        start.passed = start.passed + 1
      else
        lines[#lines + 1], size = block:sub(at + 1, after), size + after - at
      end
      at = after
    else
      local text = stream.read()
      if not text then break end
      block, at = text, 0
    end
  end
  start.sample = table.concat(lines)
  start.text = start.sample .. block:sub(at + 1)
  return start
end

---The rows of the sample, up to the first that is broken or cut off.
---@param start weir.CsvStart
---@param separator string
---@param quote? boolean
---@return weir.CsvRow[]
local function rows_of(start, separator, quote)
  local parser, rows = driver.parser(separator, start.passed, quote ~= false), {}
  parser:feed(start.sample)
  for cells in function() return parser:next() end do
    local line, last_line = parser:lines()
    rows[#rows + 1] = { cells = cells, line = line, last_line = last_line }
  end
  return rows
end

---@param rows weir.CsvRow[]
---@param separator string
---@param may_have_title boolean
---@return weir.CsvReading
local function judge(rows, separator, may_have_title)
  local reading = { separator = separator, rows = rows, position = 1, agreeing = 0 }
  if may_have_title then
    reading.position, reading.doubtful = find_header(rows)
  end
  reading.width = rows[1] and #rows[reading.position].cells or 0
  for i = reading.position, #rows do
    if #rows[i].cells == reading.width then reading.agreeing = reading.agreeing + 1 end
  end
  return reading
end

---@param stream weir.InputStream
---@param start weir.CsvStart
---@param options weir.CsvOptions
---@param may_have_title boolean
---@return weir.CsvReading
local function best_reading(stream, start, options, may_have_title)
  local known, best, tied = options.separator or start.declared, nil, nil
  if known and not separators.is_valid(known) then
    source.refuse(stream, 1, "the separator cannot be a space, a line ending or a character outside ASCII")
  end
  for _, separator in ipairs(known and { known } or SEPARATORS) do
    local other = judge(rows_of(start, separator, options.quote), separator, may_have_title)
    if not best or other.width > 1 and (best.width < 2 or other.agreeing > best.agreeing) then
      best, tied = other, nil
    elseif other.width > 1 and other.agreeing == best.agreeing then
      tied = other
    end
  end
  ---@cast best -nil
  if not tied then return best end
  local problem = ("the separator could be %q or %q; give `separator`"):format(best.separator, tied.separator)
  return source.refuse(stream, best.rows[1].line, (problem:gsub("\\9", "\\t")))
end

---Returns a parser that has been given the first lines, and whose next row is the header or the first of the file.
---@async
---@param stream weir.InputStream
---@param options weir.CsvOptions
---@param has_header boolean
---@return weir.DriverCsvParser
local function open(stream, options, has_header)
  local may_have_title = has_header and not options.skip
  local needs_sample = may_have_title or not options.separator
  local start = read_start(stream, options.skip or 0, needs_sample and SAMPLE_LINES or 1)
  local reading = best_reading(stream, start, options, may_have_title)
  if reading.doubtful then
    local problem = "this line could be a title or the header; give `skip = %d` if the header is on line %d, "
      .. "`skip = 0` if it is this one, and for a single column a `separator` that the file does not use"
    local line = reading.rows[reading.position].line
    source.refuse(stream, reading.rows[1].line, problem:format(line - 1, line))
  end
  local parser = driver.parser(reading.separator, start.passed, options.quote, options.raw)
  parser:feed(start.text)
  for _ = 2, reading.position do
    parser:next()
  end
  return parser
end

return open
