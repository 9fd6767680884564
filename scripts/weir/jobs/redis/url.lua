-- The URLs of a store on Redis. No message repeats one, since it may hold a password.
require "weir.driver.redis" -- if it is missing, that is said at the caller's line
local percent = require "weir.common.percent"
local support = require "weir.support"

---@class weir.RedisServer
---@field host string
---@field port integer
---@field user? string
---@field password? string

---With `sentinels`, those tell the host and the port.
---@class weir.RedisAddress: weir.RedisServer
---@field database integer
---@field tls? { ca_file: string?, cert_file: string?, key_file: string? }
---@field sentinels? weir.RedisServer[]
---@field master? string the name under which the sentinels know it
---@field shown string without users, passwords and the query

local PLAIN_FORM = "redis://[user:password@]host[:port][/database]"
local SENTINEL_FORM = "redis+sentinel://[user:password@]host[:port][,...]/master[/database]"

-- What the scheme must have for each option of the query.
local OPTIONS = {
  ca_file = "rediss",
  cert_file = "rediss",
  key_file = "rediss",
  sentinel_user = "+sentinel",
  sentinel_password = "+sentinel",
}

---@param scheme string
---@param problem string
---@return any
local function refuse(scheme, problem)
  local form = scheme:find "sentinel" and SENTINEL_FORM or PLAIN_FORM
  return support.misuse(("bad store: %s; expected %s"):format(problem, form))
end

---@param text? string
---@return string?
local function unescape(text) return text ~= "" and text and percent.decode(text) or nil end

---@param scheme string
---@param authority string
---@param default_port string
---@return weir.RedisServer
---@return string shown
local function parse_server(scheme, authority, default_port)
  local host, port = authority:match "^%[([%x:.]+)%]:?(%d*)$"
  if not host then
    host, port = authority:match "^([%w._-]*):?(%d*)$"
  end
  port = host and tonumber(port ~= "" and port or default_port)
  if not port or port < 1 or port > 65535 then refuse(scheme, "the URL's host or port is not valid") end
  host = host ~= "" and host or "127.0.0.1"
  return { host = host, port = port }, (host:find ":" and "[%s]:%d" or "%s:%d"):format(host, port)
end

---@param scheme string
---@param query string
---@return table<string, string>
local function parse_query(scheme, query)
  local options = {}
  for pair in query:gmatch "[^&]+" do
    local name, value = pair:match "^([^=]*)=(.+)"
    local needed = OPTIONS[name]
    if not needed then
      refuse(scheme, "the URL's query may set only ca_file, cert_file, key_file, sentinel_user and sentinel_password")
    end
    if not scheme:find(needed, 1, true) then
      refuse(scheme, ("%s needs %s in the URL's scheme"):format(name, needed))
    end
    options[name] = unescape(value)
  end
  if options.key_file and not options.cert_file then refuse(scheme, "key_file needs cert_file") end
  if options.sentinel_user and not options.sentinel_password then
    refuse(scheme, "sentinel_user needs sentinel_password")
  end
  return options
end

---@param scheme string
---@param authority string
---@param master string
---@param options table<string, string>
---@return table address
---@return string shown
local function parse_sentinels(scheme, authority, master, options)
  if not master:find "^[%w._-]+$" then refuse(scheme, "the URL has no valid name of a master after its hosts") end
  local sentinels, shown = {}, {}
  for each in (authority .. ","):gmatch "(.-)," do
    if each == "" then refuse(scheme, "the URL's host or port is not valid") end
    local server, text = parse_server(scheme, each, "26379")
    server.user, server.password = options.sentinel_user, options.sentinel_password
    sentinels[#sentinels + 1], shown[#shown + 1] = server, text
  end
  return { sentinels = sentinels, master = master }, table.concat(shown, ",") .. "/" .. master
end

---@param url string
---@return weir.RedisAddress
local function parse(url)
  local scheme, rest = url:match "^([%a+]+)://(.*)"
  if not scheme then return refuse(url:lower():match "^[%a+]*", "the URL has no //") end
  scheme = scheme:lower()
  local credentials, place = rest:match "^(.*)@(.*)"
  -- The rest of such a password would be taken for the host, and shown.
  for name in (credentials or ""):gmatch "[?&]([%l_]+)=" do
    if OPTIONS[name] then refuse(scheme, "write @ in the URL's query as %40") end
  end
  local authority, path, query = (place or rest):match "^([^/?]*)/?([^?]*)%??(.*)"
  local options = parse_query(scheme, query)
  local address, shown
  if scheme:find "sentinel" then
    local master
    master, path = path:match "^([^/]*)/?(.*)"
    address, shown = parse_sentinels(scheme, authority, master, options)
  else
    address, shown = parse_server(scheme, authority, "6379")
  end
  ---@cast address table
  if not path:find "^%d*$" or #path > 9 then refuse(scheme, "the URL has more than a database's number at its end") end
  local user, password = (credentials or ""):match "^([^:]*):(.*)"
  address.database, address.user, address.password =
    tonumber(path) or 0, unescape(user), unescape(password or credentials)
  if scheme:find "^rediss" then
    address.tls = { ca_file = options.ca_file, cert_file = options.cert_file, key_file = options.key_file }
  end
  address.shown = ("%s://%s/%d"):format(scheme, shown, address.database)
  return address
end

return parse
