-- weir.StoreOperations on the server. Each gets the range of ARGV that has its words; ../wire.lua is the other end.
local bulk = require "weir.jobs.redis.server.bulk"
local claim = require "weir.jobs.redis.server.claim"
local fresh = require "weir.jobs.redis.server.fresh"
local keys = require "weir.jobs.redis.server.keys"
local leases = require "weir.jobs.redis.server.leases"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, write, queue, ARGV = keys.call, keys.write, line.queue, ARGV

local unpack = keys.unpack

local ENDED = { done = true, failed = true, cancelled = true }

---@param number? number|false
---@return string|false
local function exactly(number) return number and string.format("%.17g", number) or false end

---A body without its arguments.
---@param id string
---@return string
local function head_of(id)
  local body = call("HGET", "bodies", id)
  return body:sub(1, 4 + struct.unpack("<I4", body))
end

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
    for _, key in ipairs(name == "key_limit" and value > queue.key_limit and call("HKEYS", "busy") or {}) do
      line.lift(key)
    end
    if name == "rate" and value > queue.rate then
      queue.next_start = math.min(queue.next_start, line.now + 1 / value)
    end
    line.is_redefined = line.is_redefined or queue[name] ~= value
    queue[name] = value
  end
  return true
end

function op.pause(first)
  queue.paused, line.stirred = tonumber(ARGV[first]), true
  if queue.paused == 1 then return true end
  queue.held_until, queue.next_due = 0, 0
  for _, key in ipairs(call("ZRANGE", "holds", 0, -1)) do
    write("ZADD", "holds", 0, key)
  end
  return true
end

function op.stats()
  -- stylua: ignore
  return {
    queue.waiting, queue.running, queue.done, queue.failed, queue.cancelled, queue.retried, queue.bytes,
    exactly(queue.limit), queue.paused, exactly(math.max(queue.held_until - line.now, 0)),
  }
end

---@param job weir.RedisJob
---@param at integer of its options in ARGV: priority, front, delay, key and unique
---@return number? delay
local function take_options(job, at)
  local key, unique = ARGV[at + 3], ARGV[at + 4]
  job.odd, job.priority = true, tonumber(ARGV[at]) or 0
  job.rank = ARGV[at + 1] == "1" and -2 ^ 32 - line.next_turn() or nil
  job.key, job.unique = key ~= "" and key:sub(2) or nil, unique ~= "" and unique:sub(2) or nil
  if job.unique then write("HSET", "unique", job.unique, job.id) end
  return tonumber(ARGV[at + 2])
end

---Stores a job that is not fresh, or finds its like. Nothing if there is no room.
---@param body string
---@param options_at integer|false
---@param has_room boolean
---@return number? id
local function push_one(body, options_at, has_room)
  local unique = options_at and ARGV[options_at + 4] or ""
  local known = unique ~= "" and tonumber(call("HGET", "unique", unique:sub(2))) or nil
  if known or not has_room then return known end
  queue.last_id, queue.bytes = queue.last_id + 1, queue.bytes + #body
  local job = records.new(("%d"):format(queue.last_id), ("%d"):format(#body))
  line.enter(job, options_at and take_options(job, options_at) or nil)
  write("HSET", "bodies", job.id, body)
  return queue.last_id
end

-- A job is its body; or "", its body and its options.
function op.push(first, last)
  local ids, at = {}, first + 1
  local capacity = not line.has_room and 0 or ARGV[first] == "1" and math.huge or queue.capacity
  while at <= last do
    local has_options = ARGV[at] == ""
    local after = has_options and at or fresh.push(at, last, capacity - queue.waiting, ids)
    if after == at then
      local id = push_one(ARGV[has_options and at + 1 or at], has_options and at + 2, queue.waiting < capacity)
      if not id then break end
      ids[#ids + 1], after = id, at + (has_options and 7 or 1)
    end
    at = after
  end
  line.is_full = line.is_full or not line.has_room
  return ids
end

---Their ids, their bodies, and the position, key and failures of those that may have any.
---@param ids string[] of those claimed in bulk
---@param bodies string[] likewise
---@param jobs weir.RedisJob[] the others
---@return any[]
local function describe_claimed(ids, bodies, jobs)
  local wanted, details = {}, {}
  for i, job in ipairs(jobs) do
    wanted[i] = job.size + 0 <= rules.SMALL and job.id or ""
  end
  for i, body in ipairs(jobs[1] and call("HMGET", "bodies", unpack(wanted)) or jobs) do
    local job, position = jobs[i], #ids + 1
    ids[position], bodies[position] = job.id, body or head_of(job.id)
    if job.odd then details[#details + 1] = { position, job.key or false, job.failures } end
  end
  return { table.concat(ids, " "), bodies, details }
end

function op.trade(first, last)
  local worker, reported = ARGV[first], {}
  if not call("ZSCORE", "workers", worker) then return false end
  local from = bulk.report(worker, first + 2, last)
  for at = from, last, 3 do
    reported[#reported + 1] = ARGV[at]
  end
  records.fetch(reported)
  for at = from, last, 3 do
    leases.report(worker, ARGV[at], ARGV[at + 1], ARGV[at + 2])
  end
  records.save()
  local most = tonumber(ARGV[first + 1]) or 0
  local plain_ids, bodies = bulk.claim(worker, most)
  local jobs, due = claim(worker, most - #plain_ids)
  local cancelled = call("SMEMBERS", "cancelling:" .. worker)
  for i, id in ipairs(cancelled) do
    cancelled[i] = tonumber(id)
  end
  local wait = math.min(math.max(due - line.now, 0), line.is_virtual and math.huge or leases.next_expiry(worker))
  return {
    describe_claimed(plain_ids, bodies, jobs),
    cancelled,
    wait < math.huge and exactly(wait),
    queue.waiting + queue.running,
  }
end

---@param job weir.RedisJob
---@param whole? boolean
---@return any[]
local function describe(job, whole)
  whole = whole or job.size + call("HSTRLEN", "outcomes", job.id) <= rules.SMALL
  -- stylua: ignore
  return {
    job.id, line.PUBLIC_STATES[job.state], job.key or false, job.unique or false, job.attempts, job.failures,
    exactly(job.at), whole and call("HGET", "bodies", job.id) or head_of(job.id),
    whole and call("HGET", "outcomes", job.id),
  }
end

op.get = plain(function(id, whole)
  local job = records.get(id)
  return job and describe(job, whole == "1")
end)

-- A page of waiting jobs may be short, or even empty, before the end.
op.list = plain(function(state, most, cursor)
  local is_ended, found = ENDED[state], {}
  local size = is_ended and tonumber(most) or rules.MOST_AT_ONCE
  local from = cursor ~= "" and "(" .. cursor or "+inf"
  local ids = is_ended and call("ZREVRANGEBYSCORE", state, from, "-inf", "LIMIT", 0, size)
    or (state == "running" and leases.held_after or fresh.waiting_after)(tonumber(cursor) or 0, size)
  records.fetch(ids)
  for i, id in ipairs(ids) do
    local job = records.get(id)
    if job and line.PUBLIC_STATES[job.state] == state then found[#found + 1] = describe(job) end
    if #found == tonumber(most) or i == size then return { is_ended and job and exactly(job.at) or id, found } end
  end
  return { false, found }
end)

op.cancel = plain(function(id, even_failed)
  local job = records.get(id)
  if job and job.state == "failed" and even_failed == "1" then
    line.withdraw(job)
    line.file(job, "cancelled")
  elseif not job or ENDED[job.state] then
    return false
  elseif job.worker then
    job.odd = true
    line.move(job, "cancelling")
    write("SADD", "cancelling:" .. job.worker, id)
    line.has_cancelled = true
  else
    line.finish(job, "cancelled")
  end
  return true
end)

op.retry = plain(function(id)
  local job = records.get(id)
  if not job or not ENDED[job.state] or job.state == "done" then return false end
  job.failures, job.losses, queue.bytes = 0, 0, queue.bytes + job.size
  line.send_to_back(job)
  return true
end)

op.purge = plain(function(state, most)
  local removed = line.remove_ended(state, math.huge, most)
  queue[state] = removed < tonumber(most) and 0 or queue[state] - removed
  return removed
end)

return op
