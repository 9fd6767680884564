-- Finds the master through Redis Sentinel, and tells its session when to leave it.
--
-- A master that is being replaced goes on taking writes for seconds, and loses them; a frozen one says nothing at all.
-- So the session stays subscribed to the sentinels, and its connection watches theirs. That needs no task, which would
-- keep a run alive.
local failure = require "weir.jobs.redis.failure"
local support = require "weir.support"
local weir = require "weir"

-- Seconds: for a sentinel to answer, and between tries to reach more of them.
local ASK_TIMEOUT, ASK_PAUSE = 2, 10

-- The states of a failover in which a replica may be the master already, although the old one is still named.
local PROMOTING = { select_slave = true, send_slaveof_noone = true, wait_promotion = true }

local UNDER_WAY = "a failover is under way"

---@class weir.SentinelView
---@field host string
---@field port integer
---@field epoch number of its configuration: the highest is the latest
---@field is_promoting boolean

---@class weir.RedisSentinels
---@field private address weir.RedisAddress
---@field private open async fun(address: weir.RedisAddress, server: weir.RedisServer): weir.RedisSession
---@field private subscribed table<weir.RedisServer, weir.RedisSession>
---@field private master weir.SentinelView
---@field private session weir.RedisSession with the master
---@field private next_ask number
---@field private count integer of the sentinels that it is watching
local Sentinels = {}
Sentinels.__index = Sentinels

---@param address weir.RedisAddress
---@param open async fun(address: weir.RedisAddress, server: weir.RedisServer): weir.RedisSession
---@return weir.RedisSentinels
function Sentinels.new(address, open)
  return setmetatable({ address = address, open = open, subscribed = {}, count = 0 }, Sentinels)
end

---@param list any names and values in turn
---@return table
local function to_map(list)
  local map = {}
  for position = 1, type(list) == "table" and #list or 0, 2 do
    map[list[position]] = list[position + 1]
  end
  return map
end

---@private
---@param server weir.RedisServer
function Sentinels:drop(server)
  if self.subscribed[server] then self.subscribed[server]:close() end
  self.subscribed[server] = nil
end

function Sentinels:close()
  for server in pairs(self.subscribed) do
    self:drop(server)
  end
end

---The commands go in one write, so no change falls between the answers and the subscription.
---@private
---@async
---@param server weir.RedisServer
---@return weir.SentinelView
function Sentinels:ask(server)
  local session, name = self.open(self.address, server), self.address.master or ""
  self.subscribed[server] = session
  session:send { "SENTINEL", "MASTER", name }
  session:send { "SENTINEL", "GET-MASTER-ADDR-BY-NAME", name }
  session:send { "SUBSCRIBE", "+selected-slave", "+switch-master" }
  local state, place = to_map(session:receive()), session:receive()
  session:receive()
  local port = type(place) == "table" and math.tointeger(tonumber(place[2]))
  if not port then failure.raise(self.address, "it names no master", true, true) end
  local epoch, is_promoting = tonumber(state["config-epoch"]) or 0, PROMOTING[state["failover-state"]] or false
  return { host = place[1], port = port, epoch = epoch, is_promoting = is_promoting }
end

---Asks those that it is not subscribed to, all at once.
---@private
---@async
---@return weir.SentinelView? latest
---@return string problem of the others
---@return boolean may_pass
function Sentinels:ask_all()
  local jobs, asked, problems, latest, may_pass = {}, {}, {}, self.master, false
  ---@async
  local function ask(server)
    local ok, view = pcall(weir.timeout, ASK_TIMEOUT, self.ask, self, server)
    if not ok then
      self:drop(server)
      support.check_cancelled()
      local problem = (failure.problem(view) or error(view, 0)):gsub("a password", "sentinel_password")
      problem = problem:gsub("^ERR unknown command .SENTINEL.*", "it is not a sentinel")
      table.insert(problems, ("sentinel %s:%d: %s"):format(server.host, server.port, problem))
      may_pass = may_pass or failure.away(view) ~= nil
    elseif not latest or view.epoch > latest.epoch or view.epoch == latest.epoch and view.is_promoting then
      latest = view
    end
  end
  for _, server in ipairs(self.address.sentinels) do
    ---@async
    local function job() ask(server) end
    if not self.subscribed[server] then
      jobs[#jobs + 1], asked[#asked + 1] = { job, name = "asking a sentinel" }, server
    end
  end
  local ok, err = pcall(weir.all, jobs)
  -- Their answers are lost with this call, so they have to be asked again.
  for _, server in ipairs(ok and {} or asked) do
    self:drop(server)
  end
  if not ok then error(err, 0) end
  self.next_ask = weir.now() + ASK_PAUSE
  table.sort(problems)
  return latest, table.concat(problems, "; "), may_pass
end

---@async
---@return weir.RedisServer
function Sentinels:find_master()
  local address = self.address
  local latest, problem, may_pass = self:ask_all()
  if not latest then return failure.raise(address, problem, may_pass, false) end
  if latest.is_promoting then failure.raise(address, UNDER_WAY, true, true) end
  self.master = latest
  return { host = latest.host, port = latest.port, user = address.user, password = address.password }
end

---@private
---@param host string
---@param port any
function Sentinels:check_master(host, port)
  if host == self.master.host and tonumber(port) == self.master.port then return end
  failure.raise(self.address, ("the master is now %s:%s"):format(host, port), true, true)
end

---@private
---@param message any
function Sentinels:check_message(message)
  local channel, text = table.unpack(type(message) == "table" and message[1] == "message" and message or {}, 2, 3)
  if channel == "+switch-master" then
    local name, host, port = text:match "^(%S+) %S+ %S+ (%S+) (%d+)"
    if name == self.address.master then self:check_master(host, port) end
  elseif channel and text:match " @ (%S+)" == self.address.master then
    failure.raise(self.address, UNDER_WAY, true, true)
  end
end

---Reads what the sentinels have said, and raises if the master is to be left.
---@private
---@async
function Sentinels:read_news()
  self.count = 0
  for server, session in pairs(self.subscribed) do
    local message, problem
    repeat
      message, problem = session.connection:receive(true)
      self:check_message(message)
    until message == nil
    if problem then self:drop(server) end
    self.count = self.count + (problem and 0 or 1)
  end
end

---@private
---@async
function Sentinels:watch_all()
  for _, session in pairs(self.subscribed) do
    local ok, problem = self.session.connection:watch(session.connection)
    if not ok then failure.raise_from_driver(self.address, problem or "?") end
  end
  self:read_news()
end

---Checks that the session is one with a master, and begins to watch for it.
---@async
---@param session weir.RedisSession
function Sentinels:follow(session)
  self.session = session
  self:watch_all()
  -- Unlike ROLE, this is allowed to every user.
  if to_map(session:call("HELLO", 2)).role == "master" then return end
  local problem = ("the sentinels name %s:%d, which is not a master"):format(self.master.host, self.master.port)
  failure.raise(self.address, problem, true, true)
end

---@private
---@async
function Sentinels:reach_more()
  local latest = self:ask_all() or self.master
  if latest.is_promoting then failure.raise(self.address, UNDER_WAY, true, true) end
  self:check_master(latest.host, latest.port)
  self:watch_all()
end

---As the `receive` of the master's connection.
---@async
---@return any, string?, boolean?
function Sentinels:receive()
  local connection = self.session.connection
  while true do
    local ok, reply, problem, is_refusal = true, nil, nil, nil
    -- A failover takes a majority of the sentinels, so half of them are sure to tell of it.
    if 2 * self.count >= #self.address.sentinels then
      reply, problem, is_refusal = connection:receive()
    elseif weir.now() >= self.next_ask then
      self:reach_more()
    else
      ok, reply, problem, is_refusal =
        pcall(weir.timeout, math.max(self.next_ask - weir.now(), 0), connection.receive, connection)
    end
    if ok and (reply ~= nil or problem) then return reply, problem, is_refusal end
    support.check_cancelled()
    if not ok and not failure.away(reply) then error(reply, 0) end
    self:read_news()
  end
end

return Sentinels
