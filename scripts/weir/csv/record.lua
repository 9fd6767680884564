-- Splits the lines of a CSV file into cells, as RFC 4180 has it.
local support = require "weir.support"

local record = {}

-- So that a quote that is never closed does not take in the rest of a large file.
local LONGEST_CELL = 16 << 20

local QUOTE, SPACE = ('"'):byte(), (" "):byte()

---@param text string
---@return boolean
function record.can_separate(text) return text:find '^[^" \r\n\x80-\xFF]$' ~= nil end

---@param separator any
---@return string?
function record.check_separator(separator)
  if separator == nil or type(separator) == "string" and record.can_separate(separator) then return separator end
  return support.bad(separator, "separator", 'one character such as ";"')
end

---The character that a line such as `sep=;` names.
---@param line string
---@return string?
function record.declared_separator(line) return (select(2, line:match '^("?)[Ss][Ee][Pp]=([^"])%1$')) end

---Reads a quoted cell whose text begins at `from`. Returns it, its last line, and the position after its closing quote.
---@async
---@param line string
---@param from integer
---@param next_line async fun(): string?
---@return string? cell nil if the quote is never closed
---@return string line
---@return integer after
local function read_quoted(line, from, next_line)
  local pieces, length = {}, 0
  while length <= LONGEST_CELL do
    local quote = line:find('"', from, true)
    local piece = quote and line:sub(from, quote - 1) or line:sub(from) .. "\n"
    pieces[#pieces + 1], length = piece, length + #piece
    if not quote then
      local following = next_line()
      if not following then break end
      line, from = following, 1
    elseif line:byte(quote + 1) == QUOTE then
      pieces[#pieces + 1], from = '"', quote + 2
    else
      return table.concat(pieces), line, quote + 1
    end
  end
  return nil, line, from
end

---@param line string
---@param at integer
---@return integer
local function skip_spaces(line, at)
  while line:byte(at) == SPACE do
    at = at + 1
  end
  return at
end

---The cells of the record that begins with `line`; or nil and what is wrong with it.
---@async
---@param line string
---@param separator string
---@param next_line async fun(): string?
---@param spaced? boolean spaces after a separator are no part of the cell
---@return string[]?
---@return string? problem
function record.split(line, separator, next_line, spaced)
  local cells, at = {}, 1
  while true do
    local first = skip_spaces(line, at)
    local cell, ending
    if line:byte(first) == QUOTE then
      cell, line, at = read_quoted(line, first + 1, next_line)
      if not cell then return nil, ("the quote that opens cell %d is never closed"):format(#cells + 1) end
      ending = skip_spaces(line, at)
      if ending <= #line and line:sub(ending, ending) ~= separator then
        return nil,
          ("text follows the closing quote of cell %d; a quote inside a cell is written twice"):format(#cells + 1)
      end
    else
      ending = line:find(separator, at, true) or #line + 1
      cell = line:sub(spaced and first or at, ending - 1)
    end
    cells[#cells + 1], at = cell, ending + 1
    if ending > #line then return cells end
  end
end

---Whether a header is written as "a, b, c".
---@param cells string[]
---@return boolean
function record.is_spaced(cells)
  for position, cell in ipairs(cells) do
    if (cell:byte() == SPACE) ~= (position > 1) then return false end
  end
  return #cells > 1
end

---The position of the last cell that is not blank; 0 for an empty row.
---@param cells string[]
---@return integer
function record.extent(cells)
  local last = #cells
  while last > 0 and not cells[last]:find "%S" do
    last = last - 1
  end
  return last
end

return record
