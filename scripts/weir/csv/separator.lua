-- What may separate the cells of a CSV file.
local support = require "weir.support"

local separator = {}

---@param text string
---@return boolean
function separator.is_valid(text) return text:find '^[^" \r\n\x80-\xFF]$' ~= nil end

---@param given any
---@return string?
function separator.check(given)
  if given == nil or type(given) == "string" and separator.is_valid(given) then return given end
  return support.bad(given, "separator", 'one character such as ";"')
end

---The character that a line such as `sep=;` names.
---@param line string
---@return string?
function separator.declared(line) return (select(2, line:match '^("?)[Ss][Ee][Pp]=([^"])%1$')) end

return separator
