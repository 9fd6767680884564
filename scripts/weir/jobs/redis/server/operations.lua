-- weir.StoreOperations on the server. Each gets the range of ARGV that has its words; ../wire.lua is the other end.
local claim = require "weir.jobs.redis.server.claim"
local keys = require "weir.jobs.redis.server.keys"
local leases = require "weir.jobs.redis.server.leases"
local line = require "weir.jobs.redis.server.line"
local rules = require "weir.jobs.rules"

local call, write, ARGV = keys.call, keys.write, ARGV

local ENDED = { done = true, failed = true, cancelled = true }

---@param number number|false
---@return string|false
local function exactly(number) return number and string.format("%.17g", number) end

---@param fn function
---@return fun(first: integer, last: integer): any
local function plain(fn)
  return function(first, last) return fn(unpack(ARGV, first, last)) end
end

---@type table<string, fun(first: integer, last: integer): any>
local op = {
  enlist = plain(leases.enlist),
  renew = plain(leases.renew),
  advance = plain(leases.advance),
  resign = plain(leases.resign),
}

function op.define(first, last)
  for at = first, last, 2 do
    local name, value = ARGV[at], tonumber(ARGV[at + 1])
    for _, key in ipairs(name == "key_limit" and value > line.key_limit and call("HKEYS", "busy") or {}) do
      line.lift(key)
    end
    if name == "rate" and value > line.rate then line.next_start = math.min(line.next_start, line.now + 1 / value) end
    line.is_redefined = line.is_redefined or line[name] ~= value
    line[name] = value
  end
  return true
end

function op.pause(first)
  line.paused, line.stirred = tonumber(ARGV[first]), true
  if line.paused == 1 then return true end
  line.held_until = 0
  for _, key in ipairs(call("ZRANGE", "holds", 0, -1)) do
    write("ZADD", "holds", 0, key)
  end
  return true
end

function op.stats()
  -- stylua: ignore
  return {
    line.waiting, line.running, line.done, line.failed, line.cancelled, line.retried, line.bytes,
    exactly(line.limit), line.paused, exactly(math.max(line.held_until - line.now, 0)),
  }
end

---@param at integer
---@param unique string|false
---@return number id
local function insert(at, unique)
  line.last_id = line.last_id + 1
  local id, arguments, key = string.format("%d", line.last_id), ARGV[at + 2], ARGV[at + 6]
  -- stylua: ignore
  local job = {
    id = id, state = false, priority = tonumber(ARGV[at + 3]), rank = 0, place = "", at = false, worker = false,
    key = key ~= "" and key:sub(2), unique = unique, step = 1, attempts = 0, failures = 0, losses = 0,
    pushed = line.now, name = ARGV[at], plan = ARGV[at + 1], size = #arguments,
  } --[[@as weir.RedisJob]]
  line.take_turn(job)
  if ARGV[at + 4] == "1" then job.rank = -2 ^ 32 - line.last_turn end
  line.enter(job, tonumber(ARGV[at + 5]))
  line.bytes = line.bytes + job.size
  write("HSET", "arguments", id, arguments)
  write("ZADD", "unfinished", id, id)
  if unique then write("HSET", "unique", unique, id) end
  return line.last_id
end

function op.push(first, last)
  local ids, capacity = {}, not line.has_room and 0 or ARGV[first] == "1" and math.huge or line.capacity
  for at = first + 1, last, 8 do
    local unique = ARGV[at + 7] ~= "" and ARGV[at + 7]:sub(2)
    local id = unique and tonumber(call("HGET", "unique", unique))
    if not id and line.waiting >= capacity then break end
    ids[#ids + 1] = id or insert(at, unique)
  end
  line.is_full = line.is_full or not line.has_room
  return ids
end

---@param jobs weir.RedisJob[]
---@return any[]
local function describe_claimed(jobs)
  local small, flat = {}, {}
  for i, job in ipairs(jobs) do
    small[i] = job.size <= rules.SMALL and job.id or ""
  end
  local arguments = jobs[1] and call("HMGET", "arguments", unpack(small))
  for i, job in ipairs(jobs) do
    local n = 7 * i
    flat[n - 6], flat[n - 5], flat[n - 4], flat[n - 3] = tonumber(job.id), job.name, job.key, job.plan
    flat[n - 2], flat[n - 1], flat[n] = job.step, job.failures, arguments[i]
  end
  return flat
end

function op.trade(first, last)
  local worker, reported = ARGV[first], {}
  if not call("ZSCORE", "workers", worker) then return false end
  for at = first + 2, last, 5 do
    reported[#reported + 1] = ARGV[at]
  end
  line.fetch(reported)
  for at = first + 2, last, 5 do
    leases.report(worker, unpack(ARGV, at, at + 4))
  end
  local jobs, due = claim(worker, tonumber(ARGV[first + 1]) or 0)
  local cancelled = call("SMEMBERS", "cancelling:" .. worker)
  for i, id in ipairs(cancelled) do
    cancelled[i] = tonumber(id)
  end
  local wait = math.min(math.max(due - line.now, 0), line.is_virtual and math.huge or leases.next_expiry(worker))
  return { describe_claimed(jobs), cancelled, wait < math.huge and exactly(wait), line.waiting + line.running }
end

---@param job weir.RedisJob
---@param whole? boolean
---@return any[]
local function describe(job, whole)
  whole = whole or job.size + call("HSTRLEN", "outcomes", job.id) <= rules.SMALL
  -- stylua: ignore
  return {
    job.id, line.PUBLIC_STATES[job.state], job.name, job.key, job.unique, job.plan, job.step, job.attempts,
    job.failures, exactly(job.pushed), exactly(job.at),
    whole and call("HGET", "arguments", job.id), whole and call("HGET", "outcomes", job.id),
  }
end

op.get = plain(function(id, whole)
  local job = line.job(id)
  return job and describe(job, whole == "1")
end)

-- A page of unfinished jobs may be short, or even empty, before the end.
op.list = plain(function(state, most, cursor)
  local is_ended, records = ENDED[state], {}
  local size = is_ended and tonumber(most) or rules.MOST_AT_ONCE
  local from = cursor ~= "" and "(" .. cursor or is_ended and "+inf" or "-inf"
  local ids = is_ended and call("ZREVRANGEBYSCORE", state, from, "-inf", "LIMIT", 0, size)
    or call("ZRANGEBYSCORE", "unfinished", from, "+inf", "LIMIT", 0, size)
  line.fetch(ids)
  for i, id in ipairs(ids) do
    local job = line.job(id) --[[@as weir.RedisJob]]
    if line.PUBLIC_STATES[job.state] == state then records[#records + 1] = describe(job) end
    if #records == tonumber(most) or i == size then return { is_ended and exactly(job.at) or id, records } end
  end
  return { false, records }
end)

op.cancel = plain(function(id, even_failed)
  local job = line.job(id)
  if job and job.state == "failed" and even_failed == "1" then
    line.withdraw(job)
    line.file(job, "cancelled")
  elseif not job or ENDED[job.state] then
    return false
  elseif job.worker then
    line.move(job, "cancelling")
    write("SADD", "cancelling:" .. job.worker, id)
    line.has_cancelled = true
  else
    line.finish(job, "cancelled")
  end
  return true
end)

op.retry = plain(function(id)
  local job = line.job(id)
  if not job or not ENDED[job.state] or job.state == "done" then return false end
  job.failures, job.losses, line.bytes = 0, 0, line.bytes + job.size
  write("ZADD", "unfinished", id, id)
  line.send_to_back(job)
  return true
end)

op.purge = plain(function(state, most)
  local removed = line.remove_ended(state, math.huge, most)
  line[state] = removed < tonumber(most) and 0 or line[state] - removed
  return removed
end)

return op
