-- Works out a CSV file's separator and where its header is, from its first lines.
local record = require "weir.csv.record"

local layout = {}

local SEPARATORS = { ",", ";", "\t" }

-- No more rows than this are taken for a title.
local MOST_TITLE_ROWS = 5

---@class weir.CsvRow
---@field cells string[]
---@field line integer its first

---@class weir.CsvReading
---@field separator string
---@field header? weir.CsvRow
---@field doubtful any
---@field width integer of the header
---@field agreeing integer rows from the header on that are as wide as it

---The rows of the sample that are not empty, up to the first that is broken or cut off.
---@async
---@param sample string[]
---@param first integer
---@param separator string
---@return weir.CsvRow[]
local function rows_of(sample, first, separator)
  local rows, number = {}, first - 1
  local function next_line()
    number = number + 1
    return sample[number]
  end
  for line in next_line do
    local row = { line = number }
    row.cells = record.split(line, separator, next_line)
    if not row.cells then break end
    if record.extent(row.cells) > 0 then rows[#rows + 1] = row end
  end
  return rows
end

---A title is plain if it has just a first cell, and all rows after it have the width of one with more.
---@param rows weir.CsvRow[]
---@return integer position of the header
---@return any doubtful what is above it could as well be the header
local function skip_title(rows)
  local position = 1
  while position <= MOST_TITLE_ROWS and rows[position] and record.extent(rows[position].cells) == 1 do
    position = position + 1
  end
  local header = rows[position]
  if not header or record.extent(header.cells) < 2 then return 1 end
  for i = position + 1, #rows do
    if #rows[i].cells ~= #header.cells then return 1 end
  end
  if position == 1 or header.line > rows[position - 1].line + 1 then return position end
  local is_padded = #rows[1].cells == #header.cells
  local looks_like_a_name = rows[1].cells[1]:find "^[%l%d_]+$"
    or not rows[1].cells[1]:find " " and record.is_spaced(header.cells)
  local looks_like_data = position == #rows or tonumber(header.cells[1]) or tonumber(header.cells[2])
  return position, position > 2 and not is_padded or looks_like_a_name or looks_like_data
end

---@async
---@param sample string[]
---@param first integer
---@param separator string
---@param has_header boolean
---@return weir.CsvReading
local function try(sample, first, separator, has_header)
  local rows = rows_of(sample, first, separator)
  local position, doubtful = 1, nil
  if has_header then
    position, doubtful = skip_title(rows)
  end
  local header = rows[position]
  local reading = { separator = separator, header = header, width = header and #header.cells or 0, agreeing = 0 }
  reading.doubtful = doubtful
  for i = position, #rows do
    if #rows[i].cells == reading.width then reading.agreeing = reading.agreeing + 1 end
  end
  return reading
end

---The separator, and the line on which the header or the first row begins; or nil and why it is unclear.
---@async
---@param sample string[] the first lines
---@param separator? string as the script gave it
---@param has_header boolean
---@return string?
---@return integer|string
function layout.find(sample, separator, has_header)
  local declared = record.declared_separator(sample[1] or "")
  local first = declared and 2 or 1
  local known = separator or declared
  if known and not record.can_separate(known) then
    return nil, "the separator cannot be a space, a line ending or a character outside ASCII"
  end
  local best, tied = try(sample, first, known or ",", has_header), nil
  for i = 2, known and 0 or #SEPARATORS do
    local other = try(sample, first, SEPARATORS[i], has_header)
    if other.width > 1 and (best.width < 2 or other.agreeing > best.agreeing) then
      best, tied = other, nil
    elseif other.width > 1 and other.agreeing == best.agreeing then
      tied = other
    end
  end
  if tied then
    return nil, ("the separator could be %q or %q; give `separator`"):format(best.separator, tied.separator)
  end
  if best.doubtful then
    return nil, "this line could be a title or the header; put an empty line after a title, or quote the cells"
  end
  return best.separator, best.header and best.header.line or first
end

return layout
