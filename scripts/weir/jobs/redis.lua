-- The job store on Redis: a weir.Backend. The requests of one call for one queue are one run of the server's script.
local Session = require "weir.jobs.redis.session"
local names = require "weir.jobs.redis.names"
local script = require "weir.jobs.redis.script"
local support = require "weir.support"
local weir = require "weir"
local wire = require "weir.jobs.redis.wire"

local FORMAT = 1

-- Among the words of a call.
local HAS_PUSH = 10

-- A connection counts as lost after this many seconds without an answer. Each loss doubles it, for large values.
local SHORTEST_PATIENCE, LONGEST_PATIENCE = 5, 320

---@class weir.RedisStore: weir.Backend
---@field private address weir.RedisAddress
---@field private is_command boolean of `weir jobs`, which neither creates a store nor advises on it
---@field private turn weir.Semaphore
---@field private settings table<string, weir.StoredSettings> by queue, for a server that has lost them
---@field private warned table<string, true>
---@field private patience number
---@field private unlisted table<string, true> queues that `weir:queues` may lack
---@field private clock_offset number the server's time less weir.now()
---@field private session? weir.RedisSession
---@field private digest? string of the script
---@field private client? string by which the server remembers its answers
---@field private failing_since? number
local Store = {}
Store.__index = Store

---@param address weir.RedisAddress
---@param options { create: boolean }
---@return weir.Backend
function Store.open(address, options)
  local self = { address = address, is_command = not options.create, turn = weir.semaphore(1), settings = {} }
  self.warned, self.unlisted, self.patience, self.clock_offset = {}, {}, SHORTEST_PATIENCE, 0
  return setmetatable(self, Store)
end

---@private
---@param problem string
function Store:warn(problem)
  if self.warned[problem] or self.is_command then return end
  self.warned[problem] = true
  io.stderr:write(("weir: warning: '%s' %s\n"):format(self.address.shown, problem))
end

---@private
---@async
---@param session weir.RedisSession
function Store:check_format(session)
  local ok, found = pcall(session.call, session, "GET", "weir:format")
  if not ok and not tostring(found):find "WRONGTYPE" then error(found, 0) end
  if ok and not found and not self.is_command then
    session:call("SET", "weir:format", FORMAT, "NX")
    return self:check_format(session)
  end
  local version = ok and found and math.tointeger(tonumber(found))
  if version == FORMAT then return end
  local problem = version and version > FORMAT and "it is from a newer weir: its format is %d, and this one reads %d"
    or "it is not a job store of weir's"
  support.raise("parse", ("cannot open '%s': %s"):format(self.address.shown, problem:format(version, FORMAT)))
end

---@private
---@async
function Store:connect()
  local session = Session.open(self.address)
  self.session = session
  self:check_format(session)
  self.digest = session:call("SCRIPT", "LOAD", script)
  local time = session:call "TIME"
  self.clock_offset = time[1] + time[2] / 1e6 - weir.now()
  self.client = self.client or ("%s.%s-%x"):format(time[1], time[2], math.random(0))
  for queue in pairs(self.settings) do
    self.unlisted[queue] = true
  end
  local _, facts = pcall(session.call, session, "INFO") -- a user need not be allowed to ask
  local policy = tostring(facts):match "maxmemory_policy:([%w-]+)"
  if policy and policy ~= "noeviction" then
    self:warn(("may evict jobs: its maxmemory-policy is %s, not noeviction"):format(policy))
  end
  if tostring(facts):find "aof_enabled:0" then
    self:warn "does not persist each job, and loses the latest if it stops: set appendonly to yes"
  end
end

---@private
---@param queue string
---@param now? number
---@param floor integer
---@return (string|integer)[]
function Store:begin_call(queue, now, floor)
  local asked_at = wire.word_of((self.failing_since or weir.now()) + self.clock_offset)
  local channels = names.channels(queue, self.address.database)
  local words = { "EVALSHA", self.digest, 1, names.of(queue) .. "queue", channels, self.client, floor }
  words[8], words[9], words[HAS_PUSH] = wire.word_of(now), asked_at, 0
  wire.write(words, { "define", queue, self.settings[queue] or {} })
  return words
end

---@private
---@param request weir.StoreRequest
function Store:remember(request)
  local known = self.settings[request[2]] or {}
  if not self.settings[request[2]] then self.unlisted[request[2]] = true end
  self.settings[request[2]] = known
  for name, value in pairs(request[3]) do
    known[name] = value
  end
end

---At its maxmemory Redis refuses that, and workers must not wait for it.
---@private
---@async
---@param session weir.RedisSession
function Store:list_queues(session)
  for queue in pairs(self.unlisted) do
    local listed, err = pcall(session.call, session, "SADD", "weir:queues", queue)
    if not listed then return (Session.away(err) or ""):find "^OOM" or error(err, 0) end
    self.unlisted[queue] = nil
  end
end

---@private
---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@param floor integer
---@return any[]
function Store:exchange(requests, now, floor)
  if not self.session then self:connect() end
  local session, calls, replies = assert(self.session), {}, {}
  for i, request in ipairs(requests) do
    local queue = request[2]
    if request[1] == "define" then self:remember(request) end
    if queue and not calls[queue] then
      calls[queue] = { words = self:begin_call(queue, now, floor) }
      table.insert(calls, calls[queue])
    end
    if queue then
      if request[1] == "push" then calls[queue].words[HAS_PUSH] = 1 end
      wire.write(calls[queue].words, request)
      table.insert(calls[queue], i)
    else
      replies[i] = session:call("SMEMBERS", "weir:queues")
      table.sort(replies[i])
    end
  end
  self:list_queues(session)
  for _, call in ipairs(calls) do
    session:send(call.words)
  end
  for _, call in ipairs(calls) do
    local answers = session:receive()
    for position, i in ipairs(call) do
      replies[i] = wire.read(requests[i], answers[position])
    end
    self.clock_offset = answers[#call + 1] / 1000 - weir.now()
    if answers[#call + 2] then self:warn "is at its maxmemory, so pushes wait for room" end
  end
  return replies
end

---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@param floor? integer
---@return any[]? replies
---@return string? away
function Store:apply(requests, now, floor)
  local _ <close> = self.turn:acquire()
  local began = self.failing_since or weir.now()
  local ok, replies = pcall(weir.timeout, self.patience, self.exchange, self, requests, now, floor or 0)
  if ok then
    self.failing_since, self.patience = nil, SHORTEST_PATIENCE
    return replies, nil
  end
  if self.session then self.session:close() end
  self.session, self.failing_since = nil, began
  local away = Session.away(replies)
  if not away then error(replies, 0) end
  if replies.kind == "timeout" and requests[1][1] ~= "renew" then
    self.patience = math.min(2 * self.patience, LONGEST_PATIENCE)
  end
  return nil, away
end

return Store
