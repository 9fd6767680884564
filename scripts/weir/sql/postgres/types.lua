-- The types that the driver leaves to Lua: JSON and arrays, and domains over any type. Their object ids differ between
-- databases, so each is looked up when it is first met.
local driver = require "weir.driver.postgres"
local json = require "weir.json"
local read_array = require "weir.sql.postgres.array"
local support = require "weir.support"
local values = require "weir.sql.values"

local BYTEA, JSON, JSONB = 17, 114, 3802

local LOOK_UP = [[SELECT typbasetype, typelem, typdelim, typoutput = 'pg_catalog.array_out'::regproc AS is_array,
  typname FROM pg_catalog.pg_type WHERE oid = $1]]

---@class weir.PostgresType
---@field id integer of the type under any domains
---@field name string
---@field delimiter? string
---@field element? weir.PostgresType

---@class weir.PostgresTypes
---@field private known table<integer, weir.PostgresType>
---@field private reader weir.PostgresConnection which is never connected
local Types = {}
Types.__index = Types

---@return weir.PostgresTypes
function Types.new() return setmetatable({ known = {}, reader = driver.connection() }, Types) end

---@async
---@param session weir.PostgresSession with nothing under way
---@param id integer
---@return weir.PostgresType
function Types:learn(session, id)
  if self.known[id] then return self.known[id] end
  local row = session:query(LOOK_UP, id)[1] or { typbasetype = 0, typname = "unknown" }
  local found = row.typbasetype ~= 0 and self:learn(session, row.typbasetype)
  local element = not found and row.is_array and self:learn(session, row.typelem) or nil
  self.known[id] = found or { id = id, name = row.typname, delimiter = row.typdelim, element = element }
  return self.known[id]
end

---@param kind weir.PostgresType
---@return boolean
local function is_json(kind) return kind.id == JSON or kind.id == JSONB end

---The entries of an array as the driver takes them.
---@param list table
---@param element weir.PostgresType
---@param name string
---@param dimension integer
---@return table
local function to_entries(list, element, name, dimension)
  local entries, count = {}, 0
  for _ in pairs(list) do
    count = count + 1
  end
  for position = 1, count do
    local entry = list[position]
    if entry == nil or dimension > 6 then support.bad(list, name, "a list with no gaps, of at most 6 dimensions") end
    if entry == json.null then
      entries[position] = entry
    elseif values.is_structure(entry) then
      entries[position] = is_json(element) and json.encode(entry)
        or to_entries(list[position], element, name, dimension + 1)
    else
      entries[position] = type(entry) == "table" and entry[1] or entry
    end
  end
  return entries
end

---@param value string|table
---@param kind weir.PostgresType of its parameter
---@param name string
---@return weir.PostgresValue
function Types.encode(value, kind, name)
  if type(value) == "string" then return kind.id == BYTEA and { value } or value end
  local element = kind.element
  if element then
    return driver.array(to_entries(value, element, name, 1), element.id == BYTEA, json.null, element.delimiter)
  end
  if is_json(kind) then return json.encode(value) end
  return support.misuse(("bad %s: a table needs json or an array, and the SQL has %s there"):format(name, kind.name))
end

---@private
---@param kind weir.PostgresType
---@return fun(text: string): any
function Types:decoder(kind)
  if is_json(kind) then return json.decode end
  local element = kind.element
  if not element then
    return function(text) return self.reader:value(text, kind.id) end
  end
  local format = { delimiter = element.delimiter, element = self:decoder(element), list = json.array, null = json.null }
  return function(text) return read_array(text, format) end
end

---The types of the rows must have been learnt.
---@param rows weir.SqlBatch
function Types:decode(rows)
  for name, id in pairs(rows.types or {}) do
    local kind = self.known[id]
    local convert = (kind.element or is_json(kind)) and self:decoder(kind)
    for position = 1, convert and #rows or 0 do
      local row = rows[position]
      if convert and row[name] then row[name] = convert(row[name]) end
    end
  end
  rows.types = nil
end

return Types
