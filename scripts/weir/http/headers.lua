-- A request's headers: checking them, which of them another origin may see, and their form for libcurl.
local fields = require "weir.http.fields"
local support = require "weir.support"

local headers = {}

headers.TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"

local OF_THE_BODY = { "content-type", "content-encoding", "content-language", "content-length" }

-- These say what is asked for or sent, and not who asks.
local HARMLESS = { ["user-agent"] = true, ["range"] = true, ["cache-control"] = true }
for _, name in ipairs(OF_THE_BODY) do
  HARMLESS[name] = true
end

---@param given any
---@return table<string, string> by lower-case name
function headers.check(given)
  local checked = {}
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

---To libcurl, "name:" leaves out a header of its own, and "name;" is an empty one. It gets the cookie header apart,
---and joins that with the cookies of the jar.
---@param values table<string, string>
---@param has_body boolean
---@return string[]
function headers.lines(values, has_body)
  local lines = {}
  for name, value in pairs(values) do
    if name ~= "cookie" then lines[#lines + 1] = value:find "%S" and name .. ": " .. value or name .. ";" end
  end
  if has_body and not values["content-type"] then lines[#lines + 1] = "content-type:" end
  if has_body and not values.expect then lines[#lines + 1] = "expect:" end
  return lines
end

return headers
