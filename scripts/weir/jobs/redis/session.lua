-- A connection to Redis that has logged in. Behind sentinels it is one to the master, and fails once that changes.
local Sentinels = require "weir.jobs.redis.sentinels"
local driver = require "weir.driver.redis"
local failure = require "weir.jobs.redis.failure"
local weir = require "weir"

local CONNECT_TIMEOUT = 3

---@class weir.RedisSession
---@field connection weir.RedisConnection
---@field private address weir.RedisAddress
---@field package sentinels? weir.RedisSentinels
local Session = { away = failure.away, is_reply = failure.is_reply }
Session.__index = Session

-- By address. Reading the system's certificates takes tens of milliseconds.
local tls_settings = setmetatable({}, { __mode = "k" })

---@param words (string|integer)[]
function Session:send(words) self.connection:send(words) end

---@async
---@return any
function Session:receive()
  local reply, problem, is_refusal = (self.sentinels or self.connection):receive()
  if not problem then return reply end
  -- The files may have been renewed since they were read.
  if problem:find "^TLS" then tls_settings[self.address] = nil end
  return failure.raise_from_driver(self.address, problem, is_refusal)
end

---@async
---@param ... string|integer
---@return any
function Session:call(...)
  self:send { ... }
  return self:receive()
end

function Session:close()
  self.connection:close()
  if self.sentinels then self.sentinels:close() end
end

---@private
---@async
---@param host string
function Session:start_tls(host)
  local address, tls = self.address, self.address.tls or {}
  local settings, problem = tls_settings[address], nil
  if not settings then
    settings, problem = driver.tls_settings(tls.ca_file, tls.cert_file, tls.key_file)
  end
  if not settings then
    return failure.raise(address, problem or "?", (problem or ""):find "Too many open" ~= nil, false)
  end
  local is_secure, cause, is_refusal = self.connection:start_tls(settings, host)
  tls_settings[address] = is_secure and settings or nil
  if not is_secure then failure.raise_from_driver(address, cause or "?", is_refusal) end
end

---@package
---@async
---@param server weir.RedisServer
---@param ip string
function Session:connect(server, ip)
  local connected, problem = self.connection:connect(ip, server.port)
  if not connected then failure.raise_from_driver(self.address, problem or "?") end
  if self.address.tls then self:start_tls(server.host) end
  if not server.password then return end
  self:send(server.user and { "AUTH", server.user, server.password } or { "AUTH", server.password })
  local _, refusal, is_refusal = self.connection:receive()
  if not refusal then return end
  tls_settings[self.address] = nil
  -- A server that does not know AUTH repeats its arguments.
  failure.raise_from_driver(self.address, refusal:gsub(",? with args.*", ""), is_refusal)
end

---@async
---@param address weir.RedisAddress
---@param server weir.RedisServer
---@return weir.RedisSession
local function open_server(address, server)
  local ips, problem = driver.resolve(server.host)
  if not ips or not ips[1] then
    return failure.raise_from_driver(address, ("cannot find %s: %s"):format(server.host, problem))
  end
  local ok, err
  for _, ip in ipairs(ips) do
    local self = setmetatable({ address = address, connection = driver.connection() }, Session)
    ok, err = pcall(weir.timeout, CONNECT_TIMEOUT, self.connect, self, server, ip)
    if ok then return self end
    self:close()
    if not failure.away(err) then break end
  end
  error(err, 0)
end

---@async
---@param address weir.RedisAddress
---@return weir.RedisSession
function Session.open(address)
  local sentinels = address.sentinels and Sentinels.new(address, open_server)
  local self
  local ok, err = pcall(function()
    self = open_server(address, sentinels and sentinels:find_master() or address)
    self.sentinels = sentinels
    if sentinels then sentinels:follow(self) end
    if address.database ~= 0 then self:call("SELECT", address.database) end
  end)
  if ok then return self end
  if self then self:close() end
  if sentinels then sentinels:close() end
  error(err, 0)
end

return Session
