-- One member's JSON gateway: its address, logging in, and what its replies mean.
local percent = require "weir.common.percent"
local support = require "weir.support"
local weir = require "weir"

-- The gRPC codes that another member or a later try may not give: cancelled, unknown, deadline, internal, unavailable.
local PASSING_CODES = { [1] = true, [2] = true, [4] = true, [13] = true, [14] = true }

local STALE_TOKEN = { ["invalid auth token"] = true, ["revision of auth store is old"] = true }

-- etcd reports progress on a quiet watch every 10 to 11 minutes.
local LONGEST_SILENCE = "12m"

---@class weir.EtcdEndpoint
---@field url string without the user and password
---@field private login? { name: string, password: string }
---@field private token? string|false false if the cluster asks for none
---@field private ca_file? string
local Endpoint = {}
Endpoint.__index = Endpoint

---@param address any
---@param ca_file? string
---@return weir.EtcdEndpoint
function Endpoint.new(address, ca_file)
  if type(address) ~= "string" then support.bad(address, "endpoint", "a URL") end
  -- Cut at the last "@", so that no part of a password is left to show, whatever is in it.
  local scheme, rest = address:match "^(%a+://)(.*)"
  local secret, place = (rest or address):match "^(.*)@(.*)"
  local shown = (scheme or "") .. (place or rest or address)
  local parts = scheme and not shown:find "[,?]" and not (secret or ""):find "://" and weir.http.url(shown)
  if not parts then return support.bad(shown, "endpoint", 'one URL, such as "http://127.0.0.1:2379"') end
  local name, password = (secret or ""):match "^([^:]*):?(.*)"
  local login = secret and { name = percent.decode(name), password = percent.decode(password) }
  return setmetatable({ url = parts.href:match "^(.-)/*$", login = login, ca_file = ca_file }, Endpoint)
end

---@param kind string
---@param problem string
---@param fields table
---@return any
function Endpoint:fail(kind, problem, fields)
  return support.raise(kind, ("etcd at %s: %s"):format(self.url, problem), fields)
end

---The reply in `text`, or raises what went wrong.
---@private
---@param text string
---@param status integer
---@return table
function Endpoint:read(text, status)
  local decoded, message = pcall(weir.json.decode, text)
  if not decoded and (type(message) ~= "table" or message.kind ~= "parse") then error(message, 0) end
  if not decoded or type(message) ~= "table" then message = {} end
  local reply = type(message.result) == "table" and message.result or message
  if status == 200 and type(reply.header) == "table" then return reply end
  local failure = type(message.error) == "table" and message.error or message
  local code = failure.grpc_code or failure.code
  if math.type(code) == "integer" and type(failure.message) == "string" then
    local reason = failure.message:gsub("^etcdserver: ", "")
    if PASSING_CODES[code] or reason == "too many requests" then self:fail("io", reason, { retryable = true }) end
    self:fail("http", reason, { status = failure.http_code or status, reason = reason, retryable = false })
  end
  -- A proxy whose member is away.
  if status >= 502 and status <= 504 then self:fail("io", "status " .. status, { retryable = true }) end
  return self:fail("parse", ("its reply, with status %d, is not one of etcd 3.4 or later"):format(status), {
    retryable = false,
  })
end

---@private
---@async
---@param path string
---@param request table
---@param on_data? async fun(chunk: string)
---@return weir.Response
function Endpoint:post(path, request, on_data)
  return weir.http.post(self.url .. "/v3/" .. path, {
    json = request,
    headers = self.token and { authorization = self.token } or nil,
    on_data = on_data,
    ca_file = self.ca_file,
    idle_timeout = LONGEST_SILENCE,
    redirects = 0,
    check = false,
  })
end

---@private
---@async
---@param path string
---@param request table
---@return table
function Endpoint:exchange(path, request)
  local response = self:post(path, request)
  return self:read(response.body, response.status)
end

---@private
---@async
function Endpoint:log_in()
  self.token = nil
  local ok, result = pcall(self.exchange, self, "auth/authenticate", self.login)
  if not ok and result.reason ~= "authentication is not enabled" then error(result, 0) end
  self.token = ok and result.token
end

---@async
---@param path string
---@param request table
---@return table reply
function Endpoint:call(path, request)
  if not self.login then return self:exchange(path, request) end
  if self.token ~= nil then
    local ok, result = pcall(self.exchange, self, path, request)
    if ok then return result end
    if not STALE_TOKEN[result.reason] and result.reason ~= "user name is empty" then error(result, 0) end
  end
  self:log_in()
  return self:exchange(path, request)
end

---Hands each reply to `take`, and ends only by raising. It relies on an earlier call to have logged in.
---@async
---@param path string
---@param request table
---@param take async fun(reply: table)
function Endpoint:stream(path, request, take)
  local pieces = {}
  ---@async
  local function on_data(chunk)
    for piece, newline in chunk:gmatch "([^\n]*)(\n?)" do
      table.insert(pieces, piece)
      if newline ~= "" then
        local line = table.concat(pieces)
        pieces = {}
        take(self:read(line, 200))
      end
    end
  end
  local response = self:post(path, request, on_data)
  if response.body then self:read(response.body, response.status) end
  self:fail("io", "it has ended the stream", { retryable = true })
end

return Endpoint
