-- Checks a request's options, and works out the request that follows a redirect.
local support = require "weir.support"
local url = require "weir.http.url"
local weir = require "weir"

---@class weir.Request: weir.DriverRequest
---@field parts weir.Url
---@field headers table<string, string> by lower-case name

local request = {}

local TOKEN = "^[%w!#$%%&'*+.^_`|~-]+$"
local DEFAULT_MAX_BODY, DEFAULT_CONNECT_TIMEOUT, DEFAULT_IDLE_TIMEOUT = 64 << 20, 30, 600
local WITH_BODY = { POST = true, PUT = true, PATCH = true }

---@param given any
---@return table<string, string>
local function check_headers(given)
  local headers = { ["user-agent"] = "weir" }
  if given ~= nil and type(given) ~= "table" then support.bad(given, "headers", "a table of values by name") end
  for name, value in pairs(given or {}) do
    if type(name) ~= "string" or not name:find(TOKEN) then
      support.bad(name, "header name", "a word such as x-api-key")
    end
    -- The value is not shown: it may be a secret.
    if type(value) ~= "string" and type(value) ~= "number" or tostring(value):find "[\0\r\n]" then
      support.misuse(("bad header '%s': expected a string with no line break"):format(name))
    end
    headers[name:lower()] = tostring(value)
  end
  return headers
end

---@param self weir.Request
---@param options weir.HttpOptions
local function set_body(self, options)
  local body, content_type = options.body, nil
  if (body ~= nil and 1 or 0) + (options.json ~= nil and 1 or 0) + (options.form ~= nil and 1 or 0) > 1 then
    support.misuse "give only one of `body`, `json` and `form`"
  elseif options.json ~= nil then
    self.body, content_type = weir.json.encode(options.json), "application/json"
  elseif options.form ~= nil then
    self.body, content_type = url.encode(options.form, "form"), "application/x-www-form-urlencoded"
  elseif type(body) == "table" and body.file ~= nil then
    self.body_file = support.path(support.options(body, { "file" }).file, "body.file")
  elseif body == nil or type(body) == "string" then
    self.body = body or WITH_BODY[self.method] and "" or nil
  else
    support.bad(body, "body", "a string or { file = path }; a table goes in `json` or `form`")
  end
  self.headers["content-type"] = self.headers["content-type"] or content_type
end

---To libcurl, "name:" leaves out a header of its own, and "name;" is an empty one.
---@param self weir.Request
local function set_header_lines(self)
  local lines = {}
  for name, value in pairs(self.headers) do
    lines[#lines + 1] = value:find "%S" and name .. ": " .. value or name .. ";"
  end
  for _, name in ipairs((self.body or self.body_file) and { "content-type", "expect" } or {}) do
    if not self.headers[name] then lines[#lines + 1] = name .. ":" end
  end
  self.header_lines = lines
end

---@param value any
---@param name string
---@param default number
---@return number
local function duration(value, name, default) return value == nil and default or support.duration(value, name) end

-- An API is mostly called at one address, again and again.
local last_address, last_parts

---@param address any
---@return weir.Url
local function parse(address)
  if address ~= last_address or not last_parts then
    last_parts = url.parse(address) or support.bad(address, "URL", "one that begins with http:// or https://")
    last_address = address
  end
  return last_parts
end

---@param method any
---@param address any
---@param options weir.HttpOptions
---@return weir.Request
function request.new(method, address, options)
  if type(method) ~= "string" or not method:find(TOKEN) then support.bad(method, "method", 'a word such as "GET"') end
  local parts = parse(address)
  local query = options.query ~= nil and url.encode(options.query, "query") or ""
  local streams = options.save ~= nil or options.on_data ~= nil
  local self = {
    method = method:upper(),
    url = query == "" and parts.href or parts.href .. (parts.href:find("?", 1, true) and "&" or "?") .. query,
    parts = parts,
    headers = check_headers(options.headers),
    streams = streams,
    max_body = options.max_body == nil and DEFAULT_MAX_BODY or support.size(options.max_body, "max_body"),
    connect_timeout = duration(options.connect_timeout, "connect_timeout", DEFAULT_CONNECT_TIMEOUT),
    idle_timeout = duration(options.idle_timeout, "idle_timeout", DEFAULT_IDLE_TIMEOUT),
    ca_file = options.ca_file ~= nil and support.path(options.ca_file, "ca_file") or nil,
  }
  if streams and self.method == "HEAD" then support.misuse "a HEAD request has no body to save or stream" end
  set_body(self, options)
  set_header_lines(self)
  return self
end

---Turns it into the request that a redirect with this status to `target` asks for.
---@param self weir.Request
---@param status integer
---@param target weir.Url
function request.redirect(self, status, target)
  local headers = self.headers
  if status == 303 and self.method ~= "HEAD" or status <= 302 and self.method == "POST" then
    self.method, self.body, self.body_file, headers["content-type"], headers["content-length"] =
      "GET", nil, nil, nil, nil
  end
  if url.origin(target) ~= url.origin(self.parts) then
    for name in pairs(headers) do
      -- The type stays with a body that is sent again.
      local harmless = name == "user-agent"
        or name:find "^accept"
        or name == "content-type" and (self.body or self.body_file)
      if not harmless then headers[name] = nil end
    end
  end
  self.parts, self.url = target, target.href
  set_header_lines(self)
end

return request
