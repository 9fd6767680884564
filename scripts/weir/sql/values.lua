-- The values of a statement, checked in the same way for each database.
local json = require "weir.json"
local support = require "weir.support"

local values = { Blob = support.storable { __name = "weir.sql.blob" } }

local SENDABLE = { ["nil"] = true, boolean = true, number = true, string = true, table = true }

-- The body of a function, or a statement that is being prepared, has parameters of its own.
local DEFINITIONS = { create = true, prepare = true }

---@param text string
---@return boolean
function values.is_text(text) return utf8.len(text) ~= nil and not text:find("\0", 1, true) end

---@param value any
---@return boolean
function values.is_structure(value) return type(value) == "table" and getmetatable(value) ~= values.Blob end

---@param statement weir.SqlStatement
---@param ... any
---@return weir.SqlValues
function values.check(statement, ...)
  local list = table.pack(...)
  local defines = list.n == 0 and (DEFINITIONS[statement.verb] or statement.verbs.create)
  if list.n ~= statement.parameters and not defines then
    local highest = statement.parameters == 0 and "no $1" or "parameters up to $" .. statement.parameters
    support.misuse(
      ("bad values: the SQL has %s, and got %d value%s"):format(highest, list.n, list.n == 1 and "" or "s")
    )
  end
  if list.n > 0 and statement.count > 1 then
    support.misuse "bad SQL: a text with values must be one statement; use a transaction for several"
  end
  for position = 1, list.n do
    local value = list[position]
    if value == json.null then
      list[position] = nil
    elseif not SENDABLE[type(value)] then
      support.bad(value, "$" .. position, "nil, a boolean, a number, a string or a table")
    end
  end
  return list
end

return values
