-- The names of a CSV file's columns.
local support = require "weir.support"

---@class weir.CsvColumns
---@field names (string|false)[] trimmed and in lower case; false for a column with no name
---@field private header string[] as it was written
local Columns = {}
Columns.__index = Columns

---@param name string
---@return string
local function trimmed(name)
  name = name:gsub("\u{A0}", " ")
  local first = name:find "%S" -- one pattern for both ends would take quadratic time on a blank name
  return first and name:match("^.*%S", first) or ""
end

---@param name string
---@return string
local function normal(name) return trimmed(name):lower() end

Columns.normal = normal

Columns.Row = support.storable {
  __name = "weir.csv.row",
  __index = function(row, key) return type(key) == "string" and rawget(row, normal(key)) or nil end,
}

---Returns nil and the problem if two columns have the same name.
---@param header string[]
---@return weir.CsvColumns?
---@return string? problem
function Columns.new(header)
  local names, positions = {}, {}
  for position, cell in ipairs(header) do
    local name = normal(cell)
    if positions[name] then
      return nil, ("columns %d and %d are both called %q"):format(positions[name], position, name)
    end
    names[position] = name ~= "" and name
    if name ~= "" then positions[name] = position end
  end
  return setmetatable({ names = names, header = header }, Columns), nil
end

---@return string[]
function Columns:titles()
  local titles = {}
  for position, cell in ipairs(self.header) do
    titles[position] = trimmed(cell)
  end
  return titles
end

---Whether a header is written as "a, b, c".
---@param cells string[]
---@return boolean
function Columns.is_spaced(cells)
  for position, cell in ipairs(cells) do
    if (cell:sub(1, 1) == " ") ~= (position > 1) then return false end
  end
  return #cells > 1
end

return Columns
