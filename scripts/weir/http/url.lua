-- URLs: parsing, resolving and escaping.
local driver = require "weir.driver.http"
local percent = require "weir.common.percent"
local support = require "weir.support"

local url = {}

local WEB_SCHEMES = { http = true, https = true }

---As a browser does with a link: without its fragment, padding and line breaks, and with the rest made safe.
---@param text string
---@return string
local function tidy(text)
  if not text:find "[^!$-~]" then return text end
  text = (text:match("^[^#]*"):gsub("^%s+", ""):match "^.*%S" or ""):gsub("[\t\r\n]", "")
  return percent.encode(text, "[^!$-~]")
end

---@param text string
---@param base? string
---@return weir.Url?
function url.parse(text, base)
  if type(text) ~= "string" then support.bad(text, "URL", "a string") end
  if base ~= nil and type(base) ~= "string" then support.bad(base, "base URL", "a string") end
  text, base = tidy(text), base and tidy(base)
  if text == "" and base then return url.parse(base) end
  local scheme = text:match "^(%a[%w+.-]*):"
  if scheme and not WEB_SCHEMES[scheme:lower()] then return nil end
  local parts = driver.parse_url(text, not scheme and base or nil)
  if not (parts and WEB_SCHEMES[parts.scheme] and parts.href) then return nil end
  parts.port = tonumber(parts.port)
  local host = parts.host:lower()
  if host ~= parts.host then
    local _, last = parts.href:find(parts.host, #parts.scheme + #"://", true)
    parts.host, parts.href = host, parts.href:sub(1, last - #host) .. host .. parts.href:sub(last + 1)
  end
  return parts
end

---@param value any
---@param name string
---@return string
local function escape(value, name)
  local kind = type(value)
  if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    support.bad(value, name, "text or numbers by name")
  end
  return percent.encode(tostring(value))
end

---"a=1&b=2", sorted by name. A list gives its name once for each entry.
---@param fields any
---@param name string of the option
---@return string
function url.encode(fields, name)
  if type(fields) ~= "table" then support.bad(fields, name, "a table of values by name") end
  local keys, encoded = {}, {}
  for key in pairs(fields) do
    keys[#keys + 1] = type(key) == "string" and key or support.bad(fields, name, "a table of values by name")
  end
  table.sort(keys)
  for _, key in ipairs(keys) do
    local value = fields[key]
    for _, entry in ipairs(type(value) == "table" and (value[1] ~= nil or not next(value)) and value or { value }) do
      encoded[#encoded + 1] = escape(key, name) .. "=" .. escape(entry, name)
    end
  end
  return table.concat(encoded, "&")
end

---@param parts weir.Url
---@return string
function url.origin(parts) return ("%s://%s:%d"):format(parts.scheme, parts.host, parts.port) end

return url
