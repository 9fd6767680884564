-- One member's JSON gateway: its address, logging in, and what its replies mean.
local percent = require "weir.common.percent"
local support = require "weir.support"
local weir = require "weir"

-- The gRPC codes that another member or a later try may not give: cancelled, unknown, deadline, internal, unavailable.
local PASSING_CODES = { [1] = true, [2] = true, [4] = true, [13] = true, [14] = true }

-- Reasons that another member or a later try may not give. They are matched by their text, since their code
-- differs between versions of etcd.
local PASSING_REASONS = { ["too many requests"] = true, ["rpc not supported for learner"] = true }

local NEEDS_LOGIN = {
  ["invalid auth token"] = true,
  ["revision of auth store is old"] = true,
  ["revision in header is old"] = true,
  ["user name is empty"] = true,
}

-- etcd reports progress on a quiet watch every 10 to 11 minutes.
local MAX_SILENCE = "12m"

---What the latest login gave. It has neither field if the cluster asks for no login.
---@class weir.EtcdSession
---@field token? string
---@field refusal? { reason: string, status: integer }

---@class weir.EtcdEndpoint
---@field url string without the user and password
---@field private login? { name: string, password: string }
---@field private login_turn weir.Semaphore
---@field private session? weir.EtcdSession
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
  local url = parts.href:match "^(.-)/*$"
  return setmetatable({ url = url, login = login, login_turn = weir.semaphore(1), ca_file = ca_file }, Endpoint)
end

---@param kind string
---@param problem string
---@param fields table
---@return any
function Endpoint:fail(kind, problem, fields)
  return support.raise(kind, ("etcd at %s: %s"):format(self.url, problem), fields)
end

---@private
---@param reason string
---@param status integer
function Endpoint:refuse(reason, status)
  self:fail("http", reason, { status = status, reason = reason, retryable = false })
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
    -- Where a version of etcd has no code for an error of its auth package, it says "unknown".
    local auth_reason = failure.message:match "^auth: (.*)"
    local reason = auth_reason or failure.message:gsub("^etcdserver: ", "")
    local is_passing = PASSING_REASONS[reason] or PASSING_CODES[code] and not auth_reason
    if is_passing then self:fail("io", reason, { retryable = true }) end
    self:refuse(reason, failure.http_code or status)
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
---@param token? string
---@param on_data? async fun(chunk: string)
---@return weir.Response
function Endpoint:post(path, request, token, on_data)
  return support.without_effects(weir.http.post, self.url .. "/v3/" .. path, {
    json = request,
    headers = token and { authorization = token } or nil,
    on_data = on_data,
    ca_file = self.ca_file,
    idle_timeout = MAX_SILENCE,
    redirects = 0,
    check = false,
  })
end

---@private
---@async
---@param path string
---@param request table
---@param token? string
---@return table
function Endpoint:exchange(path, request, token)
  local response = self:post(path, request, token)
  return self:read(response.body, response.status)
end

---Replaces `stale`, unless another task has done so meanwhile: each login costs the server a bcrypt.
---@private
---@async
---@param stale? weir.EtcdSession
function Endpoint:log_in(stale)
  local _ <close> = self.login_turn:acquire()
  if self.session == stale then
    local ok, result = pcall(self.exchange, self, "auth/authenticate", self.login)
    if not ok and result.kind ~= "http" then error(result, 0) end
    local is_refused = not ok and result.reason ~= "authentication is not enabled"
    self.session = { token = ok and result.token or nil, refusal = is_refused and result or nil }
  end
  local refusal = self.session.refusal
  if refusal then self:refuse(refusal.reason, refusal.status) end
end

---@async
---@param path string
---@param request table
---@return table reply
function Endpoint:call(path, request)
  if not self.login then return self:exchange(path, request) end
  if not self.session or self.session.refusal then self:log_in(self.session) end
  local session = self.session --[[@as weir.EtcdSession]]
  local ok, result = pcall(self.exchange, self, path, request, session.token)
  if not ok and NEEDS_LOGIN[result.reason] then
    self:log_in(session)
    ok, result = pcall(self.exchange, self, path, request, self.session.token)
  end
  if ok then return result end
  -- Users or roles have changed again since that login.
  if NEEDS_LOGIN[result.reason] then self:fail("io", result.reason, { retryable = true }) end
  error(result, 0)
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
  local response = self:post(path, request, self.session and self.session.token, on_data)
  if response.body then self:read(response.body, response.status) end
  self:fail("io", "it has ended the stream", { retryable = true })
end

return Endpoint
