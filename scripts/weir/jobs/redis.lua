-- The job store on Redis: a weir.Backend. A batch is one run of the server's script.
local Outage = require "weir.jobs.store.outage"
local Session = require "weir.jobs.redis.session"
local driver = require "weir.driver.redis"
local limits = require "weir.jobs.rules.limits"
local script = require "weir.jobs.redis.script"
local support = require "weir.support"

local stderr = io.stderr

local FORMAT = 2

local SHORTEST_PATIENCE = 5 -- seconds

-- Redis drops the connection of a request that is over its limit, and may say nothing.
local MAX_DROPS = 3

---@class weir.RedisStore: weir.Backend
---@field private address weir.RedisAddress
---@field private may_create boolean
---@field private is_quiet boolean it gives no advice
---@field private warned table<string, true>
---@field private outage weir.Outage
---@field private drops integer of a large request, in a row
---@field private session? weir.RedisSession
---@field private digest? string of the script
---@field private sent_size? integer of the request that is under way
local Store = {}
Store.__index = Store

---@param address weir.RedisAddress
---@param options { create: boolean, is_quiet: boolean? }
---@return weir.RedisStore
function Store.open(address, options)
  local self = { address = address, may_create = options.create, is_quiet = options.is_quiet or not options.create }
  self.warned, self.outage, self.drops = {}, Outage.new(SHORTEST_PATIENCE), 0
  return setmetatable(self, Store)
end

---@private
---@param problem string
function Store:warn(problem)
  if self.warned[problem] or self.is_quiet then return end
  self.warned[problem] = true
  stderr:write(("weir: warning: '%s' %s\n"):format(self.address.shown, problem))
end

-- It frees memory first, so that a server at its maxmemory lets it through.
local SET_FORMAT = "redis.call('DEL', 'weir:') return redis.call('SET', 'weir:format', ARGV[1])"

---Each queue of an earlier format is migrated when it is first used.
---@private
---@async
---@param session weir.RedisSession
function Store:check_format(session)
  local ok, found = pcall(session.call, session, "GET", "weir:format")
  if not ok and not tostring(found):find "WRONGTYPE" then error(found, 0) end
  local version = ok and found and math.tointeger(tonumber(found))
  if version == FORMAT then return end
  local is_empty = ok and (found or "") == ""
  if version == 1 or is_empty and self.may_create then return session:call("EVAL", SET_FORMAT, 0, FORMAT) end
  local problem = "it is not a job store of weir's"
  if version and version > FORMAT then problem = "it is from a newer weir: its format is %d, and this one reads %d" end
  support.raise("parse", ("cannot open '%s': %s"):format(self.address.shown, problem:format(version, FORMAT)))
end

---@private
---@async
---@return weir.RedisSession
function Store:connect()
  local session = Session.open(self.address)
  self.session = session
  self:check_format(session)
  self.digest = session:call("SCRIPT", "LOAD", script)
  local _, facts = pcall(session.call, session, "INFO") -- a user need not be allowed to ask
  local policy = tostring(facts):match "maxmemory_policy:([%w-]+)"
  if policy and policy ~= "noeviction" then
    self:warn(("may evict jobs: its maxmemory-policy is %s, not noeviction"):format(policy))
  end
  if tostring(facts):find "aof_enabled:0" then
    self:warn "does not persist each job, and loses the latest if it stops: set appendonly to yes"
  end
  return session
end

---Nothing while a queue is being migrated.
---@private
---@async
---@param batch weir.StoreBatch|table
---@return weir.StoreAnswer?
function Store:exchange(batch)
  local session = self.session or self:connect()
  batch.database = self.address.database
  for _, request in ipairs(batch.requests) do
    if request.op == "push" and not request.drains then batch.may_grow = true end
  end
  local sent_at = self.outage:stamp(batch)
  local bytes = driver.pack(batch)
  session:send { "EVALSHA", self.digest, 0, bytes }
  self.sent_size = #bytes
  local packed = session:receive()
  if not packed then return nil end
  local answer = self.outage:note_answer(driver.unpack(packed[1]), sent_at)
  answer.replies = driver.unpack(packed[2])
  for position, request in ipairs(batch.requests) do
    local reply = answer.replies[position]
    if not request.queue then table.sort(reply) end
    if request.op == "push" and reply.is_full then self:warn "is at its maxmemory, so pushes wait for room" end
  end
  return answer
end

function Store:hang_up()
  if self.session then self.session:close() end
  self.session = nil
end

---@private
---@param err any
function Store:check_size(err)
  local size = self.sent_size or 0
  if size <= 2 * limits.MAX_BYTES or err.kind == "timeout" or Session.is_reply(err) then return end
  self.drops = self.drops + 1
  if self.drops < MAX_DROPS then return end
  self.drops = 0
  local message = "cannot use '%s': it refuses a request of %d bytes; see its client-query-buffer-limit"
  support.raise("io", message:format(self.address.shown, size), { code = "E2BIG" })
end

---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
---@return string? away
function Store:apply(batch)
  local was_connected = self.session ~= nil
  self.sent_size = nil
  local ok, answer = self.outage:try(self.exchange, self, batch)
  if ok then
    self.drops = 0
    return answer, nil
  end
  self:hang_up()
  local away = Session.away(answer)
  if not away then error(answer, 0) end
  self:check_size(answer)
  if answer.kind == "timeout" or Session.is_reply(answer) then return nil, away end
  -- A server may close a connection that is idle, and one try with a new one tells that from an outage.
  if was_connected or self.drops ~= 0 then return nil, nil end
  return nil, away
end

return Store
