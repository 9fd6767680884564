-- Which jobs a worker gets next.
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local rules = require "weir.jobs.rules"

local call, write = keys.call, keys.write

---Passes on the members whose time has come. Returns that of the next.
---@param key string
---@param take fun(member: string)
---@return number
local function ripen(key, take)
  local function first_time() return tonumber(call("ZRANGE", key, 0, 0, "WITHSCORES")[2]) or math.huge end
  local due = first_time()
  if due > line.now then return due end
  for _, member in ipairs(call("ZRANGEBYSCORE", key, "-inf", line.now, "LIMIT", 0, rules.MOST_AT_ONCE)) do
    take(member)
  end
  return first_time()
end

---@param place string
local function end_delay(place)
  line.send_to_back(line.job(line.id_in(place)) --[[@as weir.RedisJob]])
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
  return call("ZSCORE", "holds", key) or (tonumber(call("HGET", "busy", key)) or 0) >= line.key_limit
end

---@param worker string
---@return boolean
local function holds_suspect(worker)
  local job = line.job(call("HGET", "suspects", worker) or "")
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
  if job.key then call("HINCRBY", "busy", job.key, 1) end
  line.lift(job.key)
  if line.rate == math.huge then return end
  local was_idle = line.now - line.next_start > rules.CATCH_UP
  line.next_start = (was_idle and line.now or line.next_start) + 1 / line.rate
end

---Gives the ready jobs in order. They are read ahead, which a keyed job undoes: the next of its key may come first.
---@return fun(passed: integer, wanted: number): weir.RedisJob?
local function ready_jobs()
  local ids, position, ahead = {}, 0, 32
  return function(passed, wanted)
    if position >= #ids then
      ids, position = call("ZRANGE", "ready", passed, passed + math.min(ahead, wanted) - 1), 0
      for i, place in ipairs(ids) do
        ids[i] = line.id_in(place)
      end
      line.fetch(ids)
      ahead = 4 * ahead
    end
    position = position + 1
    local job = ids[position] and line.job(ids[position])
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
  local due = math.min(ripen("delayed", end_delay), ripen("holds", end_hold))
  for _ = 1, rules.MOST_AT_ONCE do
    if #jobs >= most or line.paused == 1 or line.running >= line.limit then return jobs, due end
    local job = next_ready(passed, math.min(most - #jobs, line.limit - line.running, rules.MOST_AT_ONCE))
    if not job then return jobs, due end
    local opens = math.max(line.next_start, line.held_until)
    if opens > line.now then return jobs, math.min(due, opens) end
    if job.losses >= rules.SUSPECT_LOSSES and holds_suspect(worker) then
      passed = passed + 1
    elseif job.key and is_blocked(job.key) then
      write("ZREM", "ready", job.place)
    else
      hand_over(job, worker)
      jobs[#jobs + 1], bytes = job, bytes + (job.size <= rules.SMALL and job.size or 0)
      if bytes >= rules.MOST_BYTES_AT_ONCE then break end
    end
  end
  return jobs, line.now
end

return claim
