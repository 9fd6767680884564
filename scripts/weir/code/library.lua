-- What the comparison of code knows of Lua's and weir's own functions. Their code changes with their releases, so they
-- count by name.
local Source = require "weir.code.source"
local weir = require "weir"

local library = { globals = Source.new {}, modules = Source.new {} }

local LIBRARIES = { io = io, math = math, os = os, string = string, table = table, utf8 = utf8, weir = weir }

---The name of a global or of a module's field, such as "string.rep" or "weir.json.encode".
---@param source weir.ValueSource
---@return string?
function library.name_of(source)
  if source.root ~= library.globals and source.root ~= library.modules then return nil end
  local path, parent = {}, source.parent
  while parent do
    table.insert(path, 1, tostring(source.key))
    source, parent = parent, parent.parent
  end
  return table.concat(path, ".")
end

---The name of the global, or of the module's field, that a variable or a field may stand for.
---@param source weir.ValueSource
---@return string?
function library.name_by_alias(source)
  for _, origin in ipairs(source:origins()) do
    local name = library.name_of(origin)
    if name then return name end
  end
end

---@param source weir.ValueSource
---@return string?
function library.member_name(source)
  local name = library.name_of(source)
  return name and LIBRARIES[name:match "^(%w+)%."] and name
end

local PURE = {}
local PURE_NAMES = [[assert ipairs pairs select setmetatable tonumber tostring math string table utf8
  weir.csv.format weir.json.decode weir.json.encode weir.quote]]
for name in PURE_NAMES:gmatch "%S+" do
  PURE[name] = true
end

---Whether what the function returns is made of its arguments alone.
---@param source weir.ValueSource
---@return boolean
function library.is_pure(source)
  local name = library.name_of(source)
  return name ~= nil and name ~= "math.random" and (PURE[name] or PURE[name:match "^(%w+)%."] or false)
end

---@param fn any
---@return string
function library.name_of_value(fn)
  local holders = { weir, os, io, math, string, table, utf8 }
  for _, name in ipairs { "csv", "fs", "http", "json" } do
    -- A script may have got at the module in either way.
    holders[#holders + 1] = rawget(weir, name) or package.loaded["weir." .. name]
  end
  for _, holder in ipairs(holders) do
    local first ---@type string?
    for name, value in next, holder do
      if rawequal(value, fn) and not (first and first < name) then first = name end
    end
    if first then return first end
  end
  return ""
end

return library
