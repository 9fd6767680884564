-- Checks a request's options, and works out the request that follows a redirect.
local check_body = require "weir.http.body"
local check_function = require("weir.http.options").check_function
local encoding = require "weir.http.encoding"
local fields = require "weir.http.fields"
local headers = require "weir.http.headers"
local support = require "weir.support"
local url = require "weir.http.url"

---@class weir.Request: weir.DriverRequest
---@field origin string
---@field redirects number the most to follow
---@field max_body number
---@field keeps_encoding boolean the body is not to be inflated

local request = {}

local DEFAULT_MAX_BODY, DEFAULT_CONNECT_TIMEOUT, DEFAULT_IDLE_TIMEOUT, DEFAULT_REDIRECTS = 64 << 20, 30, 600, 10
local DEFAULT_CA_FILE = (os.getenv "SSL_CERT_FILE" or ""):match ".+"
local WITH_BODY = { POST = true, PUT = true, PATCH = true }
local IDEMPOTENT = { GET = true, HEAD = true, PUT = true, DELETE = true, OPTIONS = true, TRACE = true }

---@param value any
---@param name string
---@param default number
---@return number
local function duration(value, name, default) return value == nil and default or support.duration(value, name) end

---@param value any
---@return number
local function check_redirects(value)
  if value == nil then return DEFAULT_REDIRECTS end
  if type(value) ~= "number" or value < 0 or value ~= value // 1 then
    support.bad(value, "redirects", "a whole number from 0 on")
  end
  return value
end

---@param options weir.HttpOptions
---@return boolean whether the body is streamed
local function check_streams(options)
  if options.save == nil and options.on_data == nil and options.on_event == nil then return false end
  if options.save ~= nil then support.path(options.save, "save") end
  check_function(options.on_data, "on_data")
  check_function(options.on_event, "on_event")
  return true
end

---@param method string
---@param values table<string, string> the headers
---@return boolean
local function is_idempotent(method, values)
  return IDEMPOTENT[method] or (values["idempotency-key"] or ""):find "%S" ~= nil
end

-- An API is mostly called at one address, again and again.
local last_address, last_parts, last_origin

---@param address any
---@return weir.Url
---@return string origin
function request.parse_url(address)
  if address ~= last_address or not last_parts then
    local parts = url.parse(address) or support.bad(address, "URL", "one that begins with http:// or https://")
    last_address, last_parts, last_origin = address, parts, url.origin(parts)
  end
  return last_parts, last_origin
end

---@param method any
---@param address any
---@param options weir.HttpOptions
---@return weir.Request
function request.new(method, address, options)
  if not (IDEMPOTENT[method] or WITH_BODY[method]) then
    local is_word = type(method) == "string" and method:find(headers.TOKEN)
    method = is_word and method:upper() or support.bad(method, "method", 'a word such as "GET"')
  end
  if method ~= "GET" and method ~= "HEAD" then support.note_effect(("a %s request"):format(method)) end
  local parts, origin = request.parse_url(address)
  local query = options.query ~= nil and fields.encode(options.query, "query") or ""
  local max_body = options.max_body == nil and DEFAULT_MAX_BODY or support.size(options.max_body, "max_body")
  local values = headers.check(options.headers)
  local body, content_type = check_body(options, values["content-type"])
  local self = {
    method = method,
    url = query == "" and parts.href or parts.href .. (parts.href:find("?", 1, true) and "&" or "?") .. query,
    origin = origin,
    headers = values,
    cookie_jar = false,
    is_idempotent = is_idempotent(method, values),
    body = body or WITH_BODY[method] and "" or nil,
    streams = check_streams(options),
    keeps_encoding = values["accept-encoding"] == "identity",
    redirects = check_redirects(options.redirects),
    max_body = max_body,
    max_received = max_body * 1.01 + 1024, -- compression can make a body a little longer
    connect_timeout = duration(options.connect_timeout, "connect_timeout", DEFAULT_CONNECT_TIMEOUT),
    idle_timeout = duration(options.idle_timeout, "idle_timeout", DEFAULT_IDLE_TIMEOUT),
    ca_file = options.ca_file ~= nil and support.path(options.ca_file, "ca_file") or DEFAULT_CA_FILE,
  }
  support.flag(options.check, "check")
  if self.streams and method == "HEAD" then support.misuse "a HEAD request has no body to save or stream" end
  values["accept-encoding"], values["user-agent"] = encoding.accepted(values), values["user-agent"] or "weir"
  if content_type then values["content-type"] = content_type end
  if options.on_event then values.accept = values.accept or "text/event-stream" end
  return self
end

---Changes the request into the one that a redirect with this status to `target` asks for.
---@param self weir.Request
---@param status integer
---@param target weir.Url
function request.redirect(self, status, target)
  local becomes_get = false
  if status == 303 then
    becomes_get = self.method ~= "HEAD"
  elseif status <= 302 then
    becomes_get = self.method == "POST"
  end
  if becomes_get then
    self.method, self.body = "GET", nil
    headers.drop_those_of_the_body(self.headers)
  end
  local origin = url.origin(target)
  for name in pairs(origin ~= self.origin and self.headers or {}) do
    if not headers.is_harmless(name) then self.headers[name] = nil end
  end
  self.origin, self.url, self.is_idempotent = origin, target.href, is_idempotent(self.method, self.headers)
end

return request
