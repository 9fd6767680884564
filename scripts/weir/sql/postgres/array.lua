-- Reads the text that PostgreSQL writes for an array.
local support = require "weir.support"

local MAX_DIMENSIONS = 6

---@class weir.ArrayFormat
---@field delimiter string
---@field element fun(text: string): any
---@field list fun(): table
---@field null any

---@return any
local function refuse() return support.raise("parse", "PostgreSQL has sent an array that is not well formed") end

---@param text string
---@param at integer after the opening quote
---@return string
---@return integer after
local function read_quoted(text, at)
  local stop = text:find('["\\]', at) or refuse()
  while text:sub(stop, stop) == "\\" do
    stop = text:find('["\\]', stop + 2) or refuse()
  end
  return text:sub(at, stop - 1):gsub("\\(.)", "%1"), stop + 1
end

---@param text string
---@param at integer after the opening brace
---@param format weir.ArrayFormat
---@param dimension integer
---@return table
---@return integer after
local function read_list(text, at, format, dimension)
  if dimension > MAX_DIMENSIONS then refuse() end
  local list, bare = format.list(), ("^[^}%s]+"):format(format.delimiter:gsub("%p", "%%%0"))
  if text:sub(at, at) == "}" then return list, at + 1 end
  while true do
    local first = text:sub(at, at)
    local entry
    if first == "{" then
      entry, at = read_list(text, at + 1, format, dimension + 1)
    elseif first == '"' then
      entry, at = read_quoted(text, at + 1)
      entry = format.element(entry)
    else
      entry = text:match(bare, at) or refuse()
      at, entry = at + #entry, entry == "NULL" and format.null or format.element(entry)
    end
    list[#list + 1] = entry
    local sign = text:sub(at, at)
    if sign == "}" then return list, at + 1 end
    if sign ~= format.delimiter then refuse() end
    at = at + 1
  end
end

---Bounds such as "[0:1]=" are dropped, so each list begins at 1.
---@param text string
---@param format weir.ArrayFormat
---@return table
return function(text, format)
  local list, after = read_list(text, text:match "^[][%d:=-]*{()" or refuse(), format, 1)
  return after == #text + 1 and list or refuse()
end
