-- redis://[user[:password]@]host[:port][/database]. No message repeats the URL, since it may hold a password.
local driver = require "weir.driver.redis"
local percent = require "weir.common.percent"
local support = require "weir.support"

---@class weir.RedisAddress
---@field host string
---@field port integer
---@field database integer
---@field tls boolean
---@field user? string
---@field password? string
---@field shown string without those two

---@param problem string
---@return any
local function refuse(problem)
  return support.misuse(("bad store: %s; expected redis://[user:password@]host[:port][/database]"):format(problem))
end

---@param text? string
---@return string?
local function unescape(text) return text ~= "" and text and percent.decode(text) or nil end

---@param url string
---@return weir.RedisAddress
local function parse(url)
  local scheme, rest = url:match "^(%a+)://(.*)"
  if not scheme then return refuse "the URL has no //" end
  local credentials, place = rest:match "^(.*)@(.*)"
  local authority, database = (place or rest):match "^([^/]*)/?(%d*)$"
  if not authority or #database > 9 then return refuse "the URL has more than a database's number after its host" end
  local host, port = authority:match "^%[([%x:.]+)%]:?(%d*)$"
  if not host then
    host, port = authority:match "^([%w._-]*):?(%d*)$"
  end
  port = host and tonumber(port ~= "" and port or "6379")
  if not port or port < 1 or port > 65535 then return refuse "the URL's host or port is not valid" end
  local user, password = (credentials or ""):match "^([^:]*):(.*)"
  local address = {
    host = host ~= "" and host or "127.0.0.1",
    port = port,
    database = tonumber(database) or 0,
    tls = scheme:lower() == "rediss",
    user = unescape(user),
    password = unescape(password or credentials),
  }
  if address.tls and not driver.start_tls then
    support.misuse "cannot use rediss://: this weir was built with a hiredis that has no TLS; it needs 1.0 or later"
  end
  local shown_host = address.host:find ":" and "[" .. address.host .. "]" or address.host
  address.shown = ("%s://%s:%d/%d"):format(scheme:lower(), shown_host, port, address.database)
  return address
end

return parse
