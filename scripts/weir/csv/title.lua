-- Tells a title above a CSV file's header from a header. A wrong guess would lose rows, so a doubt is reported.
local Columns = require "weir.csv.columns"

-- No more rows than this are taken for a title.
local MAX_TITLE_ROWS = 5

---The position of the last cell that is not blank; 0 if all are.
---@param row weir.CsvRow
---@return integer
local function extent(row)
  local last = #row.cells
  while last > 0 and not row.cells[last]:find "%S" do
    last = last - 1
  end
  return last
end

---@param cell string?
---@return boolean
local function is_figure(cell) return cell ~= nil and cell:find "^%s*[+-]?%.?%d" ~= nil end

---@param header weir.CsvRow
---@return boolean
local function has_only_names(header)
  for _, cell in ipairs(header.cells) do
    if is_figure(cell) or cell:find "@" or cell:find "://" then return false end
  end
  return Columns.new(header.cells) ~= nil
end

---Whether some column has a name in the row at `position`, and figures in all rows below it.
---@param rows weir.CsvRow[]
---@param position integer
---@return boolean
local function heads_figures(rows, position)
  for column, name in ipairs(rows[position].cells) do
    local below = position + 1
    while rows[below] and is_figure(rows[below].cells[column]) do
      below = below + 1
    end
    if position < #rows and below > #rows and name:find "%a" then return true end
  end
  return false
end

---@param rows weir.CsvRow[]
---@param position integer
---@return boolean
local function follows_empty_line(rows, position)
  local row, above = rows[position], rows[position - 1]
  return row ~= nil and (row.line > above.last_line + 1 or #above.cells > 1 and extent(above) == 0)
end

---Whether an empty line comes before this row, in a file that does not have one before every row.
---@param rows weir.CsvRow[]
---@param position integer
---@return boolean
local function is_set_off(rows, position)
  return follows_empty_line(rows, position) and not follows_empty_line(rows, position + 1)
end

---@param row weir.CsvRow
---@return boolean
local function is_phrase(row) return row.cells[1]:find "%S %S" ~= nil end

---Whether the rows above `position` can only be a title. They could also be the header and first rows of a file that
---has one column, or that names only its first.
---@param rows weir.CsvRow[]
---@param position integer
---@return boolean
local function is_plain(rows, position)
  local first, header = rows[1], rows[position]
  local is_padded, is_wide = #first.cells > 1, extent(header) > 2
  local is_prose = not is_padded and Columns.is_spaced(header.cells)
  if not has_only_names(header) then return false end
  if heads_figures(rows, position) then
    return is_set_off(rows, position) or is_wide and is_phrase(first) and not is_prose
  end
  return is_set_off(rows, position) and is_phrase(first) and not is_prose and (is_wide or not is_padded)
end

---Rows may be a title if each has just a first cell, and most rows after them are as wide as the first that has more.
---In a file of one column, a phrase above an empty line may be one too.
---@param rows weir.CsvRow[]
---@return integer position of the header, if what is above it is a title
---@return boolean doubtful
local function find_header(rows)
  local position = 1
  while position <= MAX_TITLE_ROWS and rows[position] and extent(rows[position]) <= 1 do
    position = position + 1
  end
  local header, agreeing = rows[position], 0
  if position == 1 then return 1, false end
  if not header or extent(header) < 2 then
    local is_doubtful = #rows[1].cells == 1 and is_phrase(rows[1]) and is_set_off(rows, 2)
    return is_doubtful and 2 or 1, is_doubtful
  end
  local has_text = false
  for i = 1, position - 1 do
    has_text = has_text or extent(rows[i]) > 0
  end
  if not has_text then return position, false end
  for i = position, #rows do
    if #rows[i].cells == #header.cells then agreeing = agreeing + 1 end
  end
  if 2 * agreeing <= #rows - position + 1 then return 1, false end
  return position, not is_plain(rows, position)
end

return find_header
