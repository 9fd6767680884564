-- One queue during one run of the script: its counts, its jobs' records, and their moves from state to state.
--
-- A key's waiting jobs have a line of their own, and only its first is also in `ready`. So a claim never has to pass
-- over a blocked key's backlog.
local keys = require "weir.jobs.redis.server.keys"

local call, write, NONE = keys.call, keys.write, math.huge

---Absent fields are false. Ids are text, as Redis has them.
---@class weir.RedisJob
---@field id string
---@field state "lined"|"delayed"|"running"|"cancelling"|"done"|"failed"|"cancelled"|false false once it is removed
---@field priority number
---@field rank number
---@field place string its turn and its id, which sort by the turn
---@field at number|false
---@field worker string|false
---@field key string|false
---@field unique string|false
---@field step number
---@field attempts number
---@field failures number
---@field losses number
---@field pushed number
---@field name string
---@field plan string
---@field size number of its arguments

-- stylua: ignore
local DEFAULTS = {
  limit = NONE, rate = NONE, key_limit = NONE, capacity = NONE, keep = 604800, paused = 0,
  next_start = 0, held_until = 0, last_id = 0, last_turn = 0, last_worker = 0, last_end = 0,
  waiting = 0, running = 0, done = 0, failed = 0, cancelled = 0, retried = 0, bytes = 0,
}

---@class weir.RedisLine: table<string, any>
local line = {
  ended = {}, -- ids, for those who await them
  stirred = false, -- a worker that has found nothing may find something now
  has_cancelled = false,
}

-- stylua: ignore
line.PUBLIC_STATES = {
  lined = "waiting", delayed = "waiting", running = "running", cancelling = "running",
  done = "done", failed = "failed", cancelled = "cancelled",
}

---@type table<string, weir.RedisJob>, table<string, weir.RedisJob>, table<string, number>
local known, changed, saved = {}, {}, {}

---Returns whether the queue was there.
---@return boolean
function line.load()
  local fields = call("HGETALL", "queue")
  for i = 1, #fields, 2 do
    saved[fields[i]] = tonumber(fields[i + 1])
  end
  for name, default in pairs(DEFAULTS) do
    line[name] = saved[name] or default
  end
  line.waited = line.waiting
  return saved.keep ~= nil
end

---Reads the records that are not known yet, in one go.
---@param ids string[]
function line.fetch(ids)
  local missing = {}
  for _, id in ipairs(ids) do
    if not known[id] then missing[#missing + 1] = id end
  end
  for from = 1, #missing, 1000 do
    for i, bytes in ipairs(call("HMGET", "jobs", unpack(missing, from, math.min(from + 999, #missing)))) do
      local id, r = missing[from + i - 1], bytes and cmsgpack.unpack(bytes)
      -- stylua: ignore
      known[id] = r and {
        id = id, state = r[1], priority = r[2], rank = r[3], place = r[4], at = r[5], worker = r[6], key = r[7],
        unique = r[8], step = r[9], attempts = r[10], failures = r[11], losses = r[12], pushed = r[13], name = r[14],
        plan = r[15], size = r[16],
      } or nil
    end
  end
end

---@param id string
---@return weir.RedisJob?
function line.job(id)
  if not known[id] then line.fetch { id } end
  return known[id] and known[id].state and known[id] or nil
end

---@param job weir.RedisJob
function line.touch(job)
  known[job.id], changed[job.id] = job, job
end

function line.save()
  for id, j in pairs(changed) do
    -- stylua: ignore
    if j.state then
      write("HSET", "jobs", id, cmsgpack.pack {
        j.state, j.priority, j.rank, j.place, j.at, j.worker, j.key, j.unique, j.step, j.attempts, j.failures,
        j.losses, j.pushed, j.name, j.plan, j.size,
      })
    end
  end
  for name in pairs(DEFAULTS) do
    if line[name] ~= saved[name] then write("HSET", "queue", name, line[name]) end
  end
end

---@param job weir.RedisJob
---@param state any
function line.move(job, state)
  local from, to = line.PUBLIC_STATES[job.state], line.PUBLIC_STATES[state]
  if from then line[from] = line[from] - 1 end
  line[to], job.state = line[to] + 1, state
  line.touch(job)
end

---@param job weir.RedisJob
function line.take_turn(job)
  line.last_turn = line.last_turn + 1
  job.rank, job.place = 0 - job.priority, struct.pack(">d", line.last_turn) .. job.id
end

---@param place string
---@return string
function line.id_in(place) return place:sub(9) end

---Makes the first waiting job of the key ready. A claim takes it out again if the key turns out to be blocked.
---@param key string|false
function line.lift(key)
  local first = key and call("ZRANGE", "key:" .. key, 0, 0, "WITHSCORES")
  if first and first[1] then write("ZADD", "ready", first[2], first[1]) end
end

---Takes a job out of whatever holds it in its present state.
---@param job weir.RedisJob
function line.withdraw(job)
  if job.state == "lined" then
    write("ZREM", "ready", job.place)
    if job.key then write("ZREM", "key:" .. job.key, job.place) end
  elseif job.state == "delayed" then
    write("ZREM", "delayed", job.place)
  elseif job.worker then
    write("SREM", "worker:" .. job.worker, job.id)
    if job.state == "cancelling" then write("SREM", "cancelling:" .. job.worker, job.id) end
    if job.key and call("HINCRBY", "busy", job.key, -1) <= 0 then write("HDEL", "busy", job.key) end
  else
    write("ZREM", job.state --[[@as string]], job.id)
  end
  job.worker, job.at = false, false
end

---Puts a withdrawn job in its place.
---@param job weir.RedisJob
---@param delay? number
function line.enter(job, delay)
  line.stirred = true
  if delay and delay > 0 then
    job.at = line.now + delay
    line.move(job, "delayed")
    write("ZADD", "delayed", job.at, job.place)
  else
    line.move(job, "lined")
    write("ZADD", job.key and "key:" .. job.key or "ready", job.rank == 0 and "0" or job.rank, job.place)
  end
  line.lift(job.key)
end

---@param job weir.RedisJob
---@param delay? number
function line.send_to_back(job, delay)
  line.withdraw(job)
  line.take_turn(job)
  line.enter(job, delay)
end

---@param job weir.RedisJob
function line.remove(job)
  job.state = false
  write("HDEL", "jobs", job.id)
  write("HDEL", "arguments", job.id)
  write("HDEL", "outcomes", job.id)
  if job.unique then write("HDEL", "unique", job.unique) end
end

---No two jobs end at the same time, so that a time can be a list's cursor.
---@param job weir.RedisJob
---@param state "done"|"failed"|"cancelled"
function line.file(job, state)
  line.move(job, state)
  line.last_end = math.max(line.now, line.last_end + 1e-6)
  job.at = line.last_end
  if line.keep == 0 then return line.remove(job) end
  write("ZADD", state, job.at, job.id)
end

---@param job weir.RedisJob
---@param state any
---@param outcome? string
function line.finish(job, state, outcome)
  line.withdraw(job)
  line.file(job, state)
  write("ZREM", "unfinished", job.id)
  if job.state and outcome then write("HSET", "outcomes", job.id, outcome) end
  if job.state and not outcome then write("HDEL", "outcomes", job.id) end
  line.bytes, line.stirred, line.ended[#line.ended + 1] = line.bytes - job.size, true, job.id
  line.lift(job.key)
end

---@param state string
---@param ended_by number
---@param most number
---@return integer removed
function line.remove_ended(state, ended_by, most)
  local ids = call("ZRANGEBYSCORE", state, "-inf", ended_by, "LIMIT", 0, most)
  line.fetch(ids)
  for _, id in ipairs(ids) do
    write("ZREM", state, id)
    if line.job(id) then line.remove(known[id]) end
  end
  return #ids
end

return line
