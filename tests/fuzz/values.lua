-- Any bytes decode or are called damaged. What decodes comes back the same from each encoding, and has one identity.
local codec = require "weir.driver.codec"
local host = require "fuzz.host"

local null = host.new_userdata { __name = "weir.json.null" }
local array, row = { __name = "weir.json.array" }, { __name = "weir.csv.row" }
local response, failure = { __name = "weir.http.response" }, { __name = "weir.error" }

package.loaded["weir.json"] = { null = null, array = function() return setmetatable({}, array) end }
package.loaded["weir.csv.columns"] = { Row = row }
package.loaded["weir.http.response"] = { Response = response }
package.loaded["weir.core"] = { error_metatable = failure }

local point = { __name = "fuzz.point" }
require("weir.support.marks").add(point)

---Text that is equal for equal values alone.
local function describe(value, with_marks)
  if math.type(value) == "float" then return "f" .. ("d"):pack(value) end
  if type(value) == "string" then return "s" .. #value .. ":" .. value end
  if type(value) ~= "table" then return tostring(value) .. ";" end
  local entries, metatable = {}, with_marks and getmetatable(value)
  for key, item in next, value do
    entries[#entries + 1] = describe(key, with_marks) .. describe(item, with_marks)
  end
  table.sort(entries)
  return (metatable and metatable.__name or "") .. "{" .. table.concat(entries) .. "}"
end

local function check_decoded(ok, ...)
  if not ok then return assert(... == "parse: a stored value is damaged", ...) end
  local values, identity = table.pack(...), host.identity(...)
  local stored = codec.store("value", ...)
  assert(codec.copy(...) == stored, "a copy is encoded otherwise")
  assert(describe(table.pack(codec.decode(stored)), true) == describe(values, true), "it comes back changed")
  assert(describe(table.pack(codec.decode(identity))) == describe(values), "its identity is another value's")
  assert(host.identity(codec.decode(stored)) == identity, "it has two identities")
end

local function seeds()
  local deep = {}
  for _ = 2, 200 do
    deep = { deep }
  end
  return {
    codec.copy(nil, false, true, 0, math.mininteger, -0.0, 0 / 0, "text", null),
    codec.copy { 1, 2, nil, 4, name = { [true] = 0.5, [{}] = ("long"):rep(150) } },
    codec.copy(
      setmetatable({}, array),
      setmetatable({ a = "1" }, row),
      setmetatable({ setmetatable({}, response) }, failure)
    ),
    codec.copy(deep),
    codec.copy(setmetatable({ 1, x = 2 }, point)),
  }
end

return { check = function(input) check_decoded(pcall(codec.decode, input)) end, seeds = seeds, max_lines = 0 }
