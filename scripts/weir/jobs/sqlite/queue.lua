-- One queue of an SQLite store, as a weir.Transaction.
local codec = require "weir.driver.codec"
local head = require "weir.jobs.head"
local limits = require "weir.jobs.rules.limits"

-- stylua: ignore
local NUMBERS = {
  "limit", "rate", "key_limit", "capacity", "keep", "next_start", "held_until", "last_turn", "waiting", "running",
  "done", "failed", "cancelled", "retried", "bytes", "ends", "last_end", "next_due", "next_expiry", "first_end",
  "lease_time", "last_clock", "delayed",
}

-- The other fields of a queue's state are one value, in the column `more`.
local HAS_COLUMN = { id = true, paused = true, more = true }
for _, field in ipairs(NUMBERS) do
  HAS_COLUMN[field] = true
end

local COLUMNS = table.concat(NUMBERS, ", "):gsub("^limit", "slots")
local LOAD_QUEUE = ("SELECT id, paused, more, %s FROM queue_states WHERE name = ?"):format(
  (COLUMNS:gsub("^slots", 'slots AS "limit"'))
)
local SAVE_QUEUE = ("UPDATE queue_states SET (paused, more, %s) = (?2, CAST(?3 AS BLOB)%s) WHERE id = ?1"):format(
  COLUMNS,
  (", ?"):rep(#NUMBERS)
)

local JOBS = ([[SELECT id, token, state, priority, rank, turn, at, worker, key, uniq AS "unique", attempts,
  failures, losses, pushed, since, nullif(lane, '') AS lane, holds_key, key_rank, fair_turn, continues, has_details,
  name, plan, step, length(arguments) AS size, iif(length(arguments) <= %d, arguments, NULL) AS arguments
  FROM jobs ]]):format(limits.SMALL)

local INSERT = [[INSERT INTO jobs
  (id, token, queue, state, priority, rank, turn, at, key, uniq, pushed, since, key_rank, has_details, name, step, plan,
    arguments)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?11, ?11, ?, ?, ?, ?, CAST(? AS BLOB), CAST(? AS BLOB))]]

local UPDATE = [[UPDATE jobs SET
  (state, rank, turn, at, worker, uniq, attempts, failures, losses, since, lane, holds_key, key_rank, fair_turn,
    continues, has_details)
  = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ifnull(?, ''), ?, ?, ?, ?, ?) WHERE id = ?]]

local START = "UPDATE jobs SET (state, lane, worker, attempts, holds_key) = (?, '', ?, ?, ?) WHERE id = ?"

local SET_OUTCOME = "UPDATE jobs SET outcome = CAST(? AS BLOB) WHERE id = ?"

local BY_ID = JOBS .. "WHERE id = ?2 AND queue = ?1"
local READY = JOBS
  .. [[INDEXED BY by_turn WHERE queue = ? AND state = 'ready' AND lane = ?
  ORDER BY rank, ifnull(fair_turn, turn) LIMIT ?]]
local FIRST_OF_KEY = JOBS
  .. [[INDEXED BY by_key WHERE queue = ? AND key = ? AND state IN ('ready', 'parked')
  ORDER BY ifnull(key_rank, rank), turn LIMIT 1]]
local HELD_BY = JOBS .. "INDEXED BY by_worker WHERE worker = ?2 AND queue = ?1 ORDER BY id"
local BY_UNIQUE = JOBS .. "WHERE queue = ? AND uniq = ?"
local BY_TIME = JOBS .. "INDEXED BY by_time WHERE queue = ? AND state = ? AND at <= ? ORDER BY at, id LIMIT ?"
local LISTS = {
  waiting = JOBS .. [[NOT INDEXED WHERE queue = ?1 AND state IN ('ready', 'parked', 'delayed', 'blocked', 'suspended')
    AND id > ?3 AND id <= ?4 ORDER BY id LIMIT ?2]],
  running = JOBS .. "INDEXED BY by_worker WHERE queue = ?1 AND worker NOT NULL AND id > ?3 ORDER BY id LIMIT ?2",
  ended = JOBS .. [[INDEXED BY by_time WHERE queue = ?1 AND state = ?5 AND at <= ?4 AND (at < ?4 OR id < ?3)
    ORDER BY at DESC, id DESC LIMIT ?2]],
}

local latest = {}

---@param row table
---@return weir.JobRow
local function as_job(row)
  if row.name ~= latest.name or row.plan ~= latest.plan or row.step ~= latest.step then
    latest = head.unpack(head.pack(row.name, row.plan, row.step))
  end
  row.head, row.holds_key = latest.bytes, row.holds_key and true
  row.continues, row.has_details = row.continues and true, row.has_details and true
  return row
end

---@param most number
---@return integer
local function as_limit(most) return math.tointeger(most) or -1 end

---@param db weir.Connection
---@param name string
---@return weir.Transaction
return function(db, name)
  local stored = db:rows(LOAD_QUEUE, name)[1]
  local queue = stored and stored.id or db:first("INSERT INTO queue_states (name) VALUES (?) RETURNING id", name)
  local tx = {}

  local function find(sql, ...)
    local rows = db:rows(sql, queue, ...)
    for _, row in ipairs(rows) do
      as_job(row)
    end
    return rows
  end

  local function column(sql, ...)
    local rows = db:rows(sql, queue, ...)
    for position, row in ipairs(rows) do
      rows[position] = row.name
    end
    return rows
  end

  function tx.load_queue()
    if not stored then return nil end
    stored.paused, stored.lanes = stored.paused == 1, {}
    for field, value in pairs(stored.more and codec.decode(stored.more) or {}) do
      stored[field] = value
    end
    return stored
  end

  function tx.save_queue(state)
    local more = {}
    for field, value in pairs(state) do
      if not HAS_COLUMN[field] and (field ~= "lanes" or next(value)) then more[field] = value end
    end
    local values = { queue, state.paused and 1 or 0, next(more) and codec.seal("queue", more) }
    for position, field in ipairs(NUMBERS) do
      values[position + 3] = state[field]
    end
    db:change(SAVE_QUEUE, table.unpack(values, 1, #NUMBERS + 3))
  end

  function tx.remove_queue() db:change("DELETE FROM queue_states WHERE id = ?", queue) end

  -- Ids count through all queues.
  function tx.last_id() return db:first "SELECT seq FROM sqlite_sequence WHERE name = 'jobs'" or 0 end

  -- Inserting them moves the sequence on.
  function tx.new_ids(count)
    local ids, last = {}, tx.last_id()
    for position = 1, count do
      ids[position] = last + position
    end
    return ids
  end

  function tx.set_last_id(id)
    local changed = db:change("UPDATE sqlite_sequence SET seq = ? WHERE name = 'jobs'", id)
    if changed == 0 then db:change("INSERT INTO sqlite_sequence VALUES ('jobs', ?)", id) end
  end

  function tx.insert(jobs)
    for _, job in ipairs(jobs) do
      local own = head.unpack(job.head)
      -- stylua: ignore
      db:change(
        INSERT, job.id, job.token, queue, job.state, job.priority, job.rank, job.turn, job.at, job.key, job.unique,
        job.pushed, job.key_rank, job.has_details and 1, own.name, own.step, own.plan, job.arguments
      )
    end
  end

  function tx.load(ids)
    local jobs = {}
    for position, id in ipairs(ids) do
      jobs[position] = find(BY_ID, id)[1] or false
    end
    return jobs
  end

  function tx.update(job)
    -- stylua: ignore
    db:change(
      UPDATE, job.state, job.rank, job.turn, job.at, job.worker, job.unique, job.attempts, job.failures, job.losses,
      job.since, job.lane, job.holds_key and 1, job.key_rank, job.fair_turn, job.continues and 1, job.has_details and 1,
      job.id
    )
  end

  function tx.start(job) db:change(START, job.state, job.worker, job.attempts, job.holds_key and 1, job.id) end

  function tx.set_step(job, bytes, arguments)
    job.head, job.size, job.arguments = bytes, #arguments, #arguments <= limits.SMALL and arguments or nil
    local sql = "UPDATE jobs SET (name, plan, step, arguments) = (?, CAST(? AS BLOB), ?, CAST(? AS BLOB)) WHERE id = ?"
    local own = head.unpack(bytes)
    db:change(sql, own.name, own.plan, own.step, arguments, job.id)
  end

  function tx.remove(job) db:change("DELETE FROM jobs WHERE id = ?", job.id) end

  function tx.arguments(job) return (db:first("SELECT arguments FROM jobs WHERE id = ?", job.id)) end

  function tx.outcome(job, most)
    local sql = "SELECT length(outcome), iif(length(outcome) <= ?, outcome, NULL) FROM jobs WHERE id = ?"
    local size, bytes = db:first(sql, most, job.id)
    return size and (bytes or false)
  end

  function tx.set_outcome(job, bytes) db:change(SET_OUTCOME, bytes, job.id) end

  function tx.ready(lane, most) return find(READY, lane, as_limit(most)) end

  function tx.first_of_key(key) return find(FIRST_OF_KEY, key)[1] end

  function tx.count_holders(key)
    return (db:first("SELECT count(*) FROM jobs WHERE queue = ? AND key = ? AND holds_key", queue, key))
  end

  function tx.held_keys() return column "SELECT DISTINCT key AS name FROM jobs WHERE queue = ? AND holds_key" end

  function tx.held_by(worker) return find(HELD_BY, worker) end

  function tx.count_held(worker) return (db:first("SELECT count(*) FROM jobs WHERE worker = ?", worker)) end

  function tx.by_unique(unique) return find(BY_UNIQUE, unique)[1] end

  function tx.by_time(state, by, most) return find(BY_TIME, state, by, most) end

  function tx.first_time(state)
    return db:first("SELECT min(at) FROM jobs WHERE queue = ? AND state = ? AND at NOT NULL", queue, state) or math.huge
  end

  function tx.first_since()
    local sql = "SELECT min(since) FROM jobs INDEXED BY by_since WHERE queue = ? AND state IN ('ready', 'parked')"
    return db:first(sql, queue) or math.huge
  end

  function tx.list(state, most, after, span)
    local id = after and after.id or 0
    if state ~= "waiting" then
      return find(LISTS[state] or LISTS.ended, most, id, after and after.at or math.huge, state)
    end
    -- No index has the waiting jobs by id, so this passes over all others.
    local first = span and db:first("SELECT min(id) FROM jobs WHERE id > ?", id)
    return find(LISTS.waiting, most, id, first and first + span or math.maxinteger), first and first + span
  end

  function tx.timer(kind, key)
    return (db:first("SELECT at FROM timers WHERE queue = ? AND kind = ? AND name = ?", queue, kind, key))
  end

  function tx.set_timer(kind, key, at)
    local sql = at and "REPLACE INTO timers VALUES (?, ?, ?, ?)"
      or "DELETE FROM timers WHERE queue = ? AND kind = ? AND name = ?"
    db:change(sql, queue, kind, key, at)
  end

  function tx.due(kind, by, most)
    local sql = "SELECT name FROM timers WHERE queue = ? AND kind = ? AND at <= ? ORDER BY at, name LIMIT ?"
    return column(sql, kind, by, as_limit(most))
  end

  function tx.first_timer(kind)
    return db:first("SELECT min(at) FROM timers WHERE queue = ? AND kind = ?", queue, kind) or math.huge
  end

  function tx.entry(kind, key)
    local bytes = db:first("SELECT value FROM entries WHERE queue = ? AND kind = ? AND name = ?", queue, kind, key)
    return bytes and codec.decode(bytes)
  end

  function tx.entries(kind, keys)
    local values = {}
    for position, key in ipairs(keys) do
      values[position] = tx.entry(kind, key) or false
    end
    return values
  end

  function tx.clear(kind) db:change("DELETE FROM entries WHERE queue = ? AND kind = ?", queue, kind) end

  function tx.set_entry(kind, key, value)
    local sql = value and "REPLACE INTO entries VALUES (?, ?, ?, CAST(? AS BLOB))"
      or "DELETE FROM entries WHERE queue = ? AND kind = ? AND name = ?"
    db:change(sql, queue, kind, key, value and codec.seal(kind, value))
  end

  return tx
end
