-- A request's headers: checking them, and which of them another origin may see.
local fields = require "weir.http.fields"
local support = require "weir.support"

local headers = {}

headers.TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"

local OF_THE_BODY = { "content-type", "content-encoding", "content-language", "content-length" }

-- Headers that say what is asked for or sent, and not who asks.
local HARMLESS = { ["user-agent"] = true, ["range"] = true, ["cache-control"] = true }
for _, name in ipairs(OF_THE_BODY) do
  HARMLESS[name] = true
end

---@param given any
---@return table<string, string> by lower-case name
function headers.check(given)
  local checked = { ["accept-encoding"] = nil, ["user-agent"] = nil } -- with room for these, which every request gets
  if given == nil then return checked end
  if type(given) ~= "table" then support.bad(given, "headers", "a table of values by name") end
  for name, value in pairs(given) do
    if type(name) ~= "string" or not name:find(headers.TOKEN) then
      support.bad(name, "header name", "a word such as x-api-key")
    end
    -- The value is not shown: it may be a secret.
    if type(value) ~= "string" and type(value) ~= "number" or tostring(value):find "[\0\r\n]" then
      support.misuse(("bad header '%s': expected a string with no line break"):format(name))
    end
    checked[name:lower()] = fields.text(value)
  end
  return checked
end

---Whether an origin that the header was not meant for may see it.
---@param name string
---@return boolean
function headers.is_harmless(name) return HARMLESS[name] or name:find "^accept" ~= nil or name:find "^if%-" ~= nil end

---@param values table<string, string>
function headers.drop_those_of_the_body(values)
  for _, name in ipairs(OF_THE_BODY) do
    values[name] = nil
  end
end

return headers
