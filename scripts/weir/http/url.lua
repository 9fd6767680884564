-- URLs: parsing and resolving.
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

---The user, the password, escapes and the zone of an IPv6 address keep their case.
---@param href string
---@return string
local function lower_host(href)
  local before, host, after = href:match "^(%a+://[^/]*@)([^/]*)(.*)"
  if not before then
    before, host, after = href:match "^(%a+://)([^/]*)(.*)"
  end
  local address, zone = host:match "^(%[[^%%]*)(.*)"
  return before .. (address and address:lower() .. zone or host:lower():gsub("%%%x%x", string.upper)) .. after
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
  if parts.host:find "%u" then
    parts.host, parts.href = parts.host:lower(), lower_host(parts.href)
  end
  return parts
end

---@param parts weir.Url
---@return string
function url.origin(parts) return ("%s://%s:%d"):format(parts.scheme, parts.host, parts.port) end

return url
