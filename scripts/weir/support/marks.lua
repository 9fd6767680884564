-- The metatables that a stored value may have. The codec (bindings/modules/codec) knows none of them by name: it looks
-- each one up in this table, by its `__name` when it writes, and by what it has written when it reads.
local core = require "weir.core"

---@class weir.Mark
---@field value any the metatable, or for a constant the value itself
---@field tag? integer the byte that is written in place of the name
---@field is_constant? boolean
---@field identifies_empty? boolean with a tag: it is part of the identity of a table with no list entries

local by_key = {} ---@type table<string|integer, weir.Mark>

---Adds a mark whose tag is part of the format of values. Its module is loaded only when such a value is read.
---@param name string
---@param mark table
---@param load fun(): any
local function reserve(name, mark, load)
  local function load_value(_, field)
    if field ~= "value" then return nil end
    mark.value = load()
    return mark.value
  end
  mark.is_constant = mark.is_constant or false -- the codec reads it for each value, so spare it the __index
  by_key[name], by_key[mark.tag] = setmetatable(mark, { __index = load_value }), mark
end

reserve("weir.json.null", { tag = 8, is_constant = true }, function() return require("weir.json").null end)
reserve(
  "weir.json.array",
  { tag = 9, identifies_empty = true },
  function() return getmetatable(require("weir.json").array()) end
)
reserve("weir.csv.row", { tag = 10 }, function() return require("weir.csv.columns").Row end)
reserve("weir.http.response", { tag = 11 }, function() return require("weir.http.response").Response end)
reserve("weir.error", { tag = 12 }, function() return core.error_metatable end)

-- A value may be read before its module is loaded, or where it never is. Stored bytes must not choose code to load, so
-- the value gets an empty metatable of that name, which the module takes over if it comes.
local stand_ins = setmetatable({}, { __mode = "v" }) ---@type table<string, table>

local marks = {}

---@param fields table of the metatable
---@return table metatable `fields` itself, unless values with a stand-in exist already
function marks.add(fields)
  local name = fields.__name
  local metatable = stand_ins[name] or fields
  for field, value in pairs(fields) do
    metatable[field] = value
  end
  by_key[name] = by_key[name] or {}
  by_key[name].value, stand_ins[name] = metatable, nil
  return metatable
end

---The codec calls this for a key that is not in the table.
---@param key string|integer
---@param is_reading boolean
---@return weir.Mark?
local function find_stand_in(_, key, is_reading)
  if type(key) ~= "string" then return nil end
  local stand_in = stand_ins[key]
  if is_reading and not stand_in then
    stand_in = { __name = key }
    stand_ins[key] = stand_in
  end
  return stand_in and { value = stand_in }
end

debug.getregistry()["weir.marks"] = setmetatable(by_key, { __call = find_stand_in })

return marks
