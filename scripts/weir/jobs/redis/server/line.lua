-- One queue during one run of the script: its counts, and the moves of its jobs from state to state.
--
-- A key's waiting jobs have a line of their own, and only its first is also in `ready`. So a claim never has to pass
-- over a blocked key's backlog.
local keys = require "weir.jobs.redis.server.keys"
local records = require "weir.jobs.redis.server.records"

local call, write, touch, NONE = keys.call, keys.write, records.touch, math.huge

local saved = call("GET", "queue")

-- `next_due` and `first_end` are never later than the truth. They save looking at five keys in each run.
-- stylua: ignore
---@type table<string, any>
local queue = saved and saved ~= "" and cmsgpack.unpack(saved) or {
  limit = NONE, rate = NONE, key_limit = NONE, capacity = NONE, keep = 604800, paused = 0,
  next_start = 0, held_until = 0, next_due = NONE, first_end = NONE, last_end = 0,
  last_id = 0, next_fresh = 1, last_fresh = 0, last_turn = 0, last_worker = 0, amnesty_ends = 0,
  waiting = 0, running = 0, done = 0, failed = 0, cancelled = 0, retried = 0, bytes = 0,
}

---@class weir.RedisLine
---@field clock number the server's, for leases
---@field now number
---@field is_virtual boolean `now` is the client's
---@field has_room boolean Redis is below its maxmemory
---@field is_full? boolean a push has found that it is not
---@field is_redefined? boolean
---@field has_cancelled? boolean
---@field has_newcomer? boolean
local line = {
  queue = queue,
  is_new = not saved or saved == "",
  waited = queue.waiting,
  ended = {}, -- ids, for those who await them
  stirred = false, -- a worker that has found nothing may find something now
}

-- stylua: ignore
local PUBLIC_STATES = {
  lined = "waiting", delayed = "waiting", running = "running", cancelling = "running",
  done = "done", failed = "failed", cancelled = "cancelled",
}
line.PUBLIC_STATES = PUBLIC_STATES

function line.save()
  local bytes = cmsgpack.pack(queue)
  records.save()
  if line.is_new or bytes ~= line.loaded then call("SET", "queue", bytes) end
end

-- Packed here, since the order of its fields differs from run to run.
line.loaded = cmsgpack.pack(queue)

---@param job weir.RedisJob
---@param state any
local function move(job, state)
  local from, to = PUBLIC_STATES[job.state], PUBLIC_STATES[state]
  if from then queue[from] = queue[from] - 1 end
  queue[to], job.state = queue[to] + 1, state
  touch(job)
end
line.move = move

-- A place sorts as the jobs came. It is a job's id after a letter for its length; or, for one that has gone to the back
-- since, that of the latest job then, a turn, and its own id.

-- stylua: ignore
local LETTERS = { "a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l", "m", "n", "o", "p" }

---@param digits string
---@return string
local function sortable(digits) return LETTERS[#digits] .. digits end

---@param job weir.RedisJob
---@return string
local function place_of(job) return job.place or sortable(job.id) end
line.place_of = place_of

---@param job weir.RedisJob
---@return number
local function rank_of(job) return job.rank or (0 - job.priority) end
line.rank_of = rank_of

---@param place string
---@return string
function line.id_in(place) return place:match "%d+$" end

---@return number
function line.next_turn()
  queue.last_turn = queue.last_turn + 1
  return queue.last_turn
end

---Makes the first waiting job of the key ready. A claim takes it out again if the key turns out to be blocked.
---@param key string
function line.lift(key)
  local first = call("ZRANGE", "key:" .. key, 0, 0, "WITHSCORES")
  if first[1] then write("ZADD", "ready", first[2], first[1]) end
end

---Takes a job out of whatever holds it in its present state.
---@param job weir.RedisJob
local function withdraw(job)
  local state, worker = job.state, job.worker
  if PUBLIC_STATES[state] == "waiting" then write("ZREM", "waiting", job.id) end
  if worker then
    write("SREM", "worker:" .. worker, job.id)
    if state == "cancelling" then write("SREM", "cancelling:" .. worker, job.id) end
    if job.key and call("HINCRBY", "busy", job.key, -1) <= 0 then write("HDEL", "busy", job.key) end
    job.worker = nil
  elseif job.is_fresh then
    job.is_fresh = nil
  elseif state == "lined" then
    write("ZREM", "ready", place_of(job))
    if job.key then write("ZREM", "key:" .. job.key, place_of(job)) end
  else
    write("ZREM", state, state == "delayed" and place_of(job) or job.id)
    job.at = nil
  end
end
line.withdraw = withdraw

---Puts a new or withdrawn job in its place.
---@param job weir.RedisJob
---@param delay? number
function line.enter(job, delay)
  line.stirred = true
  write("ZADD", "waiting", job.id, job.id)
  if delay and delay > 0 then
    job.at, job.odd = line.now + delay, true
    queue.next_due = math.min(queue.next_due, job.at)
    move(job, "delayed")
    write("ZADD", "delayed", job.at, place_of(job))
  else
    move(job, "lined")
    write("ZADD", job.key and "key:" .. job.key or "ready", job.odd and rank_of(job) or "0", place_of(job))
  end
  if job.key then line.lift(job.key) end
end

---@param job weir.RedisJob
---@param delay? number
function line.send_to_back(job, delay)
  withdraw(job)
  job.place = ("%s %s %s"):format(
    sortable(("%d"):format(queue.last_id)),
    sortable(("%d"):format(line.next_turn())),
    job.id
  )
  job.rank, job.odd = nil, true
  line.enter(job, delay)
end

---@param job weir.RedisJob
local function remove(job)
  records.remove(job)
  write("HDEL", "bodies", job.id)
  if job.odd then write("HDEL", "outcomes", job.id) end
  if job.unique then write("HDEL", "unique", job.unique) end
end

---No two jobs end at the same time, so that a time can be a list's cursor.
---@param job weir.RedisJob
---@param state "done"|"failed"|"cancelled"
function line.file(job, state)
  move(job, state)
  if queue.keep == 0 then return remove(job) end
  queue.last_end = math.max(line.now, queue.last_end + 1e-6)
  job.at, job.odd, queue.first_end = queue.last_end, true, math.min(queue.first_end, queue.last_end)
  write("ZADD", state, job.at, job.id)
end

---@param job weir.RedisJob
---@param state any
---@param outcome? string
function line.finish(job, state, outcome)
  withdraw(job)
  line.file(job, state)
  if job.at then write(outcome and "HSET" or "HDEL", "outcomes", job.id, outcome) end
  queue.bytes, line.ended[#line.ended + 1] = queue.bytes - job.size, job.id
  if job.key then line.lift(job.key) end
  if job.key then line.stirred = true end
end

---@param state string
---@param ended_by number
---@param most number
---@return integer removed
function line.remove_ended(state, ended_by, most)
  local ids = call("ZRANGEBYSCORE", state, "-inf", ended_by, "LIMIT", 0, most)
  records.fetch(ids)
  for _, id in ipairs(ids) do
    write("ZREM", state, id)
    remove(records.get(id) --[[@as weir.RedisJob]])
  end
  return #ids
end

---@param key string
---@return number
function line.first_time(key) return tonumber(call("ZRANGE", key, 0, 0, "WITHSCORES")[2]) or NONE end

return line
