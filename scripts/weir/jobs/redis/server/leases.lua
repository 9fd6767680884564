-- Workers, and the jobs that they hold.
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, write, queue = keys.call, keys.write, line.queue

local leases = {}

---The id is from the clock, so that a server which has lost its data does not give one out again.
---@param lease string
---@return number
function leases.enlist(lease)
  queue.last_worker = math.max(queue.last_worker + 1, math.floor(line.clock * 1000))
  write("ZADD", "workers", line.clock + tonumber(lease), queue.last_worker)
  line.has_newcomer = true
  return queue.last_worker
end

---@param worker string
---@param lease string
---@return boolean
function leases.renew(worker, lease)
  if not call("ZSCORE", "workers", worker) then return false end
  write("ZADD", "workers", line.clock + tonumber(lease), worker)
  return true
end

---@param worker string
---@param is_lost boolean
local function dismiss(worker, is_lost)
  local ids = call("SMEMBERS", "worker:" .. worker)
  records.fetch(ids)
  for _, id in ipairs(ids) do
    local job = records.get(id) --[[@as weir.RedisJob]]
    job.losses, job.attempts = job.losses + (is_lost and 1 or 0), job.attempts - (is_lost and 0 or 1)
    job.odd = true
    if job.state == "cancelling" then
      line.finish(job, "cancelled")
    elseif job.losses >= rules.MOST_LOSSES then
      line.finish(job, "failed")
    else
      line.withdraw(job)
      line.enter(job)
    end
  end
  if is_lost then line.has_cancelled = true end -- if it is only cut off, it is to hear of this when it is back
  write("ZREM", "workers", worker)
  write("HDEL", "suspects", worker)
end

---@param worker string
---@return true
function leases.resign(worker)
  dismiss(worker, false)
  return true
end

function leases.reap()
  for _, worker in ipairs(call("ZRANGEBYSCORE", "workers", "-inf", line.clock)) do
    dismiss(worker, true)
  end
end

---Seconds until another worker's lease may run out.
---@param worker string
---@return number
function leases.next_expiry(worker)
  local first = call("ZRANGE", "workers", 0, 1, "WITHSCORES")
  local expires = tonumber(first[1] == worker and first[4] or first[1] ~= worker and first[2] or nil)
  return expires and math.max(expires, queue.amnesty_ends, line.clock) - line.clock + rules.CATCH_UP or math.huge
end

---The first ids after `cursor` of jobs that any worker holds.
---@param cursor number
---@param most integer
---@return string[]
function leases.held_after(cursor, most)
  local held, ids = {}, {}
  for _, worker in ipairs(call("ZRANGE", "workers", 0, -1)) do
    for _, id in ipairs(call("SMEMBERS", "worker:" .. worker)) do
      if id + 0 > cursor then held[#held + 1] = id + 0 end
    end
  end
  table.sort(held)
  for i = 1, math.min(#held, most) do
    ids[i] = ("%d"):format(held[i])
  end
  return ids
end

---@param worker string
---@param id string
---@return weir.RedisJob?
local function find_held(worker, id)
  local job = records.get(id)
  return job and job.worker == worker and job or nil
end

---@param worker string
---@param id string
---@param body string
---@return boolean
function leases.advance(worker, id, body)
  local job = find_held(worker, id)
  if not job then return false end
  queue.bytes, job.size, job.losses = queue.bytes + #body - job.size, #body, nil
  records.touch(job)
  write("HSET", "bodies", id, body)
  return job.state == "running"
end

---@param key? string
---@param ends number
local function hold_back(key, ends)
  queue.next_due = math.min(queue.next_due, ends)
  if key then return write("ZADD", "holds", math.max(tonumber(call("ZSCORE", "holds", key)) or 0, ends), key) end
  queue.held_until = math.max(queue.held_until, ends)
end

---@param worker string
---@param id string
---@param verdict string the state, a pause and a hold
---@param outcome string
function leases.report(worker, id, verdict, outcome)
  local job = find_held(worker, id)
  if not job then return end
  local state, pause, hold = verdict, "", ""
  if verdict ~= "done" then
    state, pause, hold = verdict:match "(%S*) (%S*) (%S*)"
  end
  if hold ~= "" then hold_back(job.key, line.now + tonumber(hold)) end
  if job.state == "cancelling" then return line.finish(job, "cancelled") end
  if pause == "" then return line.finish(job, state, outcome ~= "" and outcome or nil) end
  job.failures, queue.retried = job.failures + 1, queue.retried + 1
  write("HSET", "outcomes", id, outcome)
  line.send_to_back(job, tonumber(pause))
end

return leases
