-- A connection to Redis that has logged in. What may pass raises an error with `away`, and the rest one without.
local driver = require "weir.driver.redis"
local support = require "weir.support"
local weir = require "weir"

local CONNECT_TIMEOUT = 3

-- How Redis says that it cannot serve just now.
-- stylua: ignore
local PASSING = {
  "^LOADING", "^BUSY", "^MISCONF", "^READONLY", "^MASTERDOWN", "^NOREPLICAS", "^NOSCRIPT", "^OOM", "^ERR max number",
}

---@class weir.RedisSession
---@field private address weir.RedisAddress
---@field private connection weir.RedisConnection
local Session = {}
Session.__index = Session

-- The errors that Redis itself has sent. Scripts see these errors, so the mark is not one of their fields.
local replies = setmetatable({}, { __mode = "k" })

---@param address weir.RedisAddress
---@param problem string
---@param is_refusal? boolean
---@return any
local function fail(address, problem, is_refusal)
  -- Before version 7, Redis wraps the error of a command in a script.
  local is_reply, cause = is_refusal, problem:match "^ERR Error running script.- %-(%u%u+ .*)"
  problem = cause or problem
  for _, pattern in ipairs(PASSING) do
    is_refusal = is_refusal and not problem:find(pattern)
  end
  if problem:find "^MOVED" then problem = "it is a Redis Cluster, and weir needs a single server" end
  if problem:find "^NOAUTH" then problem = "it needs a password in its URL" end
  local message = ("cannot use '%s': %s"):format(address.shown, problem)
  local _, err = pcall(support.raise, "io", message, { away = not is_refusal and problem or nil })
  replies[err] = is_reply
  error(err, 0)
end

---@param words (string|integer)[]
function Session:send(words) self.connection:send(words) end

---@async
---@return any
function Session:receive()
  local reply, problem, is_refusal = self.connection:receive()
  if problem then fail(self.address, problem, is_refusal) end
  return reply
end

---@async
---@param ... string|integer
---@return any
function Session:call(...)
  self:send { ... }
  return self:receive()
end

function Session:close() self.connection:close() end

---@private
---@async
---@param ip string
function Session:connect(ip)
  local address = self.address
  local connected, problem, is_refusal = self.connection:connect(ip, address.port)
  if connected and address.tls then
    connected, problem, is_refusal = driver.start_tls(self.connection, address.host)
  end
  if not connected then fail(address, problem or "?", is_refusal) end
  if address.password then
    self:send(address.user and { "AUTH", address.user, address.password } or { "AUTH", address.password })
    problem, is_refusal = select(2, self.connection:receive())
    -- A server that does not know AUTH repeats its arguments.
    if problem then fail(address, problem:gsub(",? with args.*", ""), is_refusal) end
  end
  if address.database ~= 0 then self:call("SELECT", address.database) end
end

---Why the server is away, if that is what the error says.
---@param err any
---@return string?
function Session.away(err)
  if type(err) ~= "table" then return nil end
  return err.away or err.kind == "timeout" and "it does not answer" or nil
end

---Whether the server has sent this error, as opposed to the connection having failed.
---@param err any
---@return boolean
function Session.is_reply(err) return replies[err] or false end

---@async
---@param address weir.RedisAddress
---@return weir.RedisSession
function Session.open(address)
  local ips, problem = driver.resolve(address.host)
  if not ips or not ips[1] then return fail(address, ("cannot find %s: %s"):format(address.host, problem)) end
  local ok, err
  for _, ip in ipairs(ips) do
    local self = setmetatable({ address = address, connection = driver.connection() }, Session)
    ok, err = pcall(weir.timeout, CONNECT_TIMEOUT, self.connect, self, ip)
    if ok then return self end
    self:close()
    if not Session.away(err) then break end
  end
  error(err, 0)
end

return Session
