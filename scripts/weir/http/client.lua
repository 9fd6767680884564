-- weir.http.client.
local Login = require "weir.http.login"
local cookies = require "weir.http.cookies"
local headers = require "weir.http.headers"
local options = require "weir.http.options"
local percent = require "weir.common.percent"
local perform = require "weir.http.perform"
local request = require "weir.http.request"
local support = require "weir.support"
local url = require "weir.http.url"

---@class weir.HttpClientState
---@field defaults weir.HttpOptions
---@field base? string
---@field origin? string of the base
---@field login? weir.Login
---@field cookies? weir.Cookies

local Client = { __name = "weir.http.client" } ---@type table<string, any>

---@param source table
---@return table
local function copy(source)
  local result = {}
  for name, value in pairs(source) do
    result[name] = value
  end
  return result
end

---A path goes after the base, whatever slashes the two have. So none can lead to another host.
---@param base? string
---@param address any
---@return any
local function locate(base, address)
  if not base or address == nil then return address or base end
  if type(address) ~= "string" or address:lower():find "^https?://" then return address end
  if address == "" or address:find "^%?" then return base .. address end
  return base:gsub("/$", "") .. "/" .. address:match "^/*(.*)"
end

---A link to a next page often has the defaults in it already.
---@param defaults table<string, any>
---@param given any
---@param written? string the query in the URL
---@return any
local function merge_query(defaults, given, written)
  if given ~= nil and type(given) ~= "table" then return given end
  local query = copy(given or {})
  for name, value in pairs(defaults) do
    local is_written = written and ("&" .. written):find("&" .. percent.encode(name) .. "=", 1, true)
    if query[name] == nil and not is_written then query[name] = value end
  end
  return query
end

---@async
---@param self weir.HttpClientState
---@param method any
---@param address any
---@param given weir.HttpOptions whose names have been checked
---@return weir.Response
local function send(self, method, address, given)
  address = locate(self.base, address)
  local parts, origin = request.parse_url(address)
  local defaults, is_home = self.defaults, not self.origin or origin == self.origin
  local merged = copy(given)
  for _, name in ipairs(options.SHARED) do
    if merged[name] == nil then merged[name] = defaults[name] end
  end
  merged.query = given.query
  if is_home and defaults.query then merged.query = merge_query(defaults.query, given.query, parts.query) end
  merged.headers = headers.check(given.headers)
  local login
  if is_home and not merged.headers.authorization then login = self.login or nil end
  for name, value in pairs(defaults.headers) do
    if is_home or headers.is_harmless(name) then merged.headers[name] = merged.headers[name] or value end
  end
  return perform(method, address, merged, login, self.cookies)
end

---@async
---@param self weir.HttpClientState
---@param given weir.HttpOptions
---@return weir.Response
function Client.request(self, given)
  given = options.check_names(given, options.OF_A_REQUEST)
  return send(self, given.method == nil and "GET" or given.method, given.url, given)
end

for _, method in ipairs(options.METHODS) do
  ---@async
  Client[method] = function(self, address, given)
    return send(self, method, address, options.check_names(given, options.OF_A_METHOD))
  end
end

local handle = support.facade(Client, "an HTTP client", { "request", table.unpack(options.METHODS) })

---@param base any
---@return weir.Url
local function check_base(base)
  local parts = type(base) == "string" and not base:find("?", 1, true) and url.parse(base)
  return parts or support.bad(base, "base", "an http or https URL with no query, which goes in `query`")
end

---@param given? weir.HttpClientOptions
---@return weir.HttpClient
return function(given)
  local defaults = copy(options.check_names(given, options.OF_A_CLIENT))
  local base = defaults.base ~= nil and check_base(defaults.base) or nil
  options.check_function(defaults.auth, "auth")
  request.new("GET", "http://localhost/", defaults) -- so that a bad default is refused here, and not at its first use
  defaults.headers, defaults.query = headers.check(defaults.headers), defaults.query and copy(defaults.query)
  if defaults.auth and defaults.headers.authorization then
    support.misuse "give only one of `auth` and an authorization header"
  end
  return handle {
    defaults = defaults,
    base = base and base.href,
    origin = base and url.origin(base),
    login = defaults.auth and Login.new(defaults.auth),
    cookies = support.flag(defaults.cookies, "cookies") and cookies.new() or nil,
  }
end
