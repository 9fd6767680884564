-- Moves a queue of format 1 to format 2, some jobs in each run of the script, so that no kill loses anything.
--
-- The first run makes the key `queue` a hash. Every script of format 1 begins by reading that key as a string, so from
-- then on it fails, and changes nothing. Until the last job has moved, the hash also has `former`, the old state.
local open_queue = require "weir.jobs.redis.server.queue"

local JOBS_AT_ONCE = 500

-- stylua: ignore
local KEPT = {
  "limit", "rate", "key_limit", "capacity", "keep", "next_start", "held_until", "last_end", "last_id",
  "waiting", "running", "done", "failed", "cancelled", "retried",
}

-- stylua: ignore
local FORMER_KEYS = {
  "jobs", "outcomes", "unique", "ready", "delayed", "holds", "waiting", "done", "failed", "cancelled", "workers",
  "busy", "suspects",
}

---@param prefix string
---@param clock number
local function begin(prefix, clock)
  local bytes = redis.call("GET", prefix .. "queue")
  redis.call("DEL", prefix .. "queue")
  if bytes == "" then return end
  local former = cmsgpack.unpack(bytes)
  local state =
    { paused = former.paused == 1, bytes = 0, ends = 0, lanes = {}, lease_time = 0, last_clock = clock, delayed = 0 }
  for _, name in ipairs(KEPT) do
    state[name] = former[name]
  end
  state.next_due, state.next_expiry, state.first_end = 0, 0, 0
  -- A place was a job's id; or, for one that had gone to the back, the latest id then and a turn. Both become one turn.
  state.last_turn = former.last_id + former.last_turn + 1
  redis.call("HSET", prefix .. "queue", "state", cmsgpack.pack(state), "former", bytes)
  local tx = open_queue(prefix)
  for _, kind in ipairs { "hold", "lease" } do
    local timers = redis.call("ZRANGE", prefix .. (kind == "hold" and "holds" or "workers"), 0, -1, "WITHSCORES")
    for at = 1, #timers, 2 do
      tx.set_timer(kind, timers[at], timers[at + 1] - (kind == "lease" and clock or 0))
    end
  end
  tx.flush()
end

---@param bytes string|false
---@return table
local function read_record(bytes)
  if not bytes then return {} end
  if bytes:byte() >= 0x80 then return cmsgpack.unpack(bytes) end
  local mark, rest = bytes:match "^%d+(.?)(.*)"
  if mark == " " then return { state = "running", attempts = 1, worker = rest } end
  return mark == "@" and { state = "done", attempts = 1, at = tonumber(rest) } or {}
end

---@param field string
---@param body string
---@param record table
---@param turn integer
---@return weir.JobRow
local function convert(field, body, record, turn)
  local head_end = #body >= 4 and 4 + struct.unpack("<I4", body) or 0
  local head, arguments, priority = body:sub(5, head_end), body:sub(head_end + 1), record.priority or 0
  local pushed = #head > 8 and struct.unpack("<d", head, #head - 7) or 0
  local state = record.state or "lined"
  if state == "lined" then state = record.key and "parked" or "ready" end
  -- stylua: ignore
  return {
    id = field + 0, token = math.floor(pushed * 1e6), state = state, head = head, arguments = arguments,
    size = #arguments, priority = priority, rank = record.rank or (0 - priority), turn = turn, pushed = pushed,
    since = pushed, at = record.at, attempts = record.attempts or 0, failures = record.failures or 0,
    losses = record.losses or 0, worker = record.worker, key = record.key, unique = record.unique,
    holds_key = record.key and record.worker and true,
  }
end

---@param prefix string
---@param saved string
---@param cursor string
---@return string cursor
local function move_some(prefix, saved, cursor)
  local tx = open_queue(prefix, saved)
  local state, call, write = assert(tx.load_queue()), tx.keys.call, tx.keys.write
  local page = call("HSCAN", "bodies", cursor, "COUNT", JOBS_AT_ONCE)
  for at = 1, #page[2], 2 do
    local field = page[2][at]
    local record = read_record(call("HGET", "jobs", field))
    local latest_id, turn = (record.place or ""):match "^%a(%d+) %a(%d+)"
    local job = convert(field, page[2][at + 1], record, latest_id and latest_id + turn or field + 0)
    tx.insert { job }
    tx.set_outcome(job, call("HGET", "outcomes", field) or nil)
    if not job.at or job.state == "delayed" then state.bytes = state.bytes + job.size end
    if job.state == "delayed" then state.delayed = state.delayed + 1 end
    -- A claim parks it again if its key is blocked.
    if job.state == "parked" then
      job.state = "ready"
      tx.update(job)
    end
    if job.key then call("UNLINK", "key:" .. job.key) end
    if job.worker then call("UNLINK", "worker:" .. job.worker, prefix .. "cancelling:" .. job.worker) end
    write("HDEL", "bodies", field)
    write("HDEL", "outcomes", field)
  end
  tx.save_queue(state)
  tx.flush()
  return page[1]
end

---Does one step.
---@param prefix string
---@param clock number
return function(prefix, clock)
  local key = prefix .. "queue"
  if redis.call("TYPE", key).ok == "string" then return begin(prefix, clock) end
  local fields = redis.call("HMGET", key, "state", "cursor")
  redis.call("HSET", key, "cursor", move_some(prefix, fields[1], fields[2] or "0"))
  if redis.call("EXISTS", prefix .. "bodies") == 1 then return end
  for _, name in ipairs(FORMER_KEYS) do
    redis.call("UNLINK", prefix .. name)
  end
  redis.call("HDEL", key, "former", "cursor")
end
