-- Which jobs a worker gets next.
local fresh = require "weir.jobs.redis.server.fresh"
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, write, queue = keys.call, keys.write, line.queue

---Passes on the members whose time has come. Returns that of the next.
---@param key string
---@param take fun(member: string)
---@return number
local function ripen(key, take)
  for _, member in ipairs(call("ZRANGEBYSCORE", key, "-inf", line.now, "LIMIT", 0, rules.MOST_AT_ONCE)) do
    take(member)
  end
  return line.first_time(key)
end

---@param place string
local function end_delay(place)
  line.send_to_back(records.get(line.id_in(place)) --[[@as weir.RedisJob]])
end

---@param key string
local function end_hold(key)
  write("ZREM", "holds", key)
  line.lift(key)
  line.stirred = true
end

---@param key string
---@return boolean
local function is_blocked(key)
  return call("ZSCORE", "holds", key) or (tonumber(call("HGET", "busy", key)) or 0) >= queue.key_limit
end

---@param worker string
---@return boolean
local function holds_suspect(worker)
  local job = records.get(call("HGET", "suspects", worker) or "")
  return job ~= nil and job.worker == worker and job.losses >= rules.SUSPECT_LOSSES
end

---@param job weir.RedisJob
---@param worker string
local function hand_over(job, worker)
  line.withdraw(job)
  line.move(job, "running")
  job.worker, job.attempts = worker, job.attempts + 1
  write("SADD", "worker:" .. worker, job.id)
  if job.losses >= rules.SUSPECT_LOSSES then write("HSET", "suspects", worker, job.id) end
  if job.key then
    call("HINCRBY", "busy", job.key, 1)
    line.lift(job.key)
  end
  if queue.rate == math.huge then return end
  local was_idle = line.now - queue.next_start > rules.CATCH_UP
  queue.next_start = (was_idle and line.now or queue.next_start) + 1 / queue.rate
end

---Gives the ready and the fresh jobs in order, or nil and whether there may yet be more. The ready ones are read ahead,
---which a keyed job undoes: the next of its key may come first.
---@return fun(passed: integer, wanted: number): weir.RedisJob?, boolean?
local function ready_jobs()
  local ids, position, ahead = {}, 0, 64
  return function(passed, wanted)
    if position >= #ids then
      ids, position = call("ZRANGE", "ready", passed, passed + math.min(ahead, wanted) - 1), 0
      for i, place in ipairs(ids) do
        ids[i] = line.id_in(place)
      end
      records.fetch(ids)
      ahead = 4 * ahead
    end
    local job = ids[position + 1] and records.get(ids[position + 1])
    local earlier, is_unsure = fresh.first_before(job)
    if earlier or is_unsure then return earlier, is_unsure end
    position = position + 1
    if job and job.key then
      ids, ahead = {}, 1
    end
    return job
  end
end

---@param worker string
---@param most number
---@return weir.RedisJob[] jobs
---@return number due when time alone may let it claim more
local function claim(worker, most)
  local jobs, bytes, passed, next_ready = {}, 0, 0, ready_jobs()
  if queue.next_due <= line.now then
    queue.next_due = math.min(ripen("delayed", end_delay), ripen("holds", end_hold))
  end
  local due = queue.next_due
  for _ = 1, rules.MOST_AT_ONCE do
    if #jobs >= most or queue.paused == 1 or queue.running >= queue.limit then return jobs, due end
    local job, is_unsure = next_ready(passed, math.min(most - #jobs, queue.limit - queue.running, rules.MOST_AT_ONCE))
    if is_unsure then break end
    if not job then return jobs, due end
    local opens = math.max(queue.next_start, queue.held_until)
    if opens > line.now then return jobs, math.min(due, opens) end
    if job.losses >= rules.SUSPECT_LOSSES and holds_suspect(worker) then
      passed = passed + 1
    elseif job.key and is_blocked(job.key) then
      write("ZREM", "ready", line.place_of(job))
    else
      hand_over(job, worker)
      jobs[#jobs + 1], bytes = job, bytes + math.min(job.size + 0, rules.SMALL)
      if bytes >= rules.MOST_BYTES_AT_ONCE then break end
    end
  end
  return jobs, line.now
end

return claim
