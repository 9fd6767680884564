-- weir.StoreOperations on SQLite.
local Line = require "weir.jobs.sqlite.line"
local claim = require "weir.jobs.sqlite.claim"
local leases = require "weir.jobs.sqlite.leases"
local rules = require "weir.jobs.rules"

local ENDED = { done = true, failed = true, cancelled = true }

-- Its first parameter is the most bytes that are wanted.
local RECORD = [[SELECT id, state, name, key, uniq AS "unique", plan, step, attempts, failures, pushed, at,
  iif(length(arguments) + ifnull(length(outcome), 0) <= ?1, arguments, NULL) AS arguments,
  iif(length(arguments) + ifnull(length(outcome), 0) <= ?1, outcome, NULL) AS outcome FROM jobs ]]

local op = { enlist = leases.enlist, renew = leases.renew, advance = leases.advance, resign = leases.resign }

---@param line weir.Line
---@param settings weir.StoredSettings
---@return true
function op.define(line, settings)
  if (settings.key_limit or 0) > line.key_limit then
    local sql =
      "SELECT DISTINCT key FROM jobs INDEXED BY by_busy_key WHERE queue = ? AND key NOT NULL AND worker NOT NULL"
    for _, busy in ipairs(line.db:rows(sql, line.id)) do
      line:lift(busy.key)
    end
  end
  if (settings.rate or 0) > line.rate then line.next_start = math.min(line.next_start, line.now + 1 / settings.rate) end
  for name, value in pairs(settings) do
    line[name == "limit" and "slots" or name] = value
  end
  return true
end

---@param line weir.Line
---@param paused boolean
---@return true
function op.pause(line, paused)
  line.paused = paused and 1 or 0
  if paused then return true end
  line.held_until = 0
  line.db:change("UPDATE holds SET ends = 0 WHERE queue = ?", line.id)
  return true
end

---@param line weir.Line
---@return weir.StoredStats
function op.stats(line)
  local stats = { limit = line.slots, paused = line.paused == 1, held = math.max(line.held_until - line.now, 0) }
  for _, name in ipairs { "waiting", "running", "done", "failed", "cancelled", "retried", "bytes" } do
    stats[name] = line[name]
  end
  return stats
end

---@param line weir.Line
---@param job weir.NewJob
---@return integer id
local function insert(line, job)
  local state, at = line:waiting_state(job.key, job.delay)
  local priority, turn = job.priority or 0, line:next_turn()
  local rank = job.front and -(1 << 32) - turn or -priority
  local sql = [[INSERT INTO jobs (queue, state, priority, rank, turn, at, key, uniq, pushed, name, plan, arguments)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, CAST(? AS BLOB), CAST(? AS BLOB))]]
  -- stylua: ignore
  local _, id = line.db:change(
    sql, line.id, state, priority, rank, turn, at, job.key, job.unique, line.now, job.name, job.plan, job.arguments
  )
  line.waiting, line.bytes = line.waiting + 1, line.bytes + #job.arguments
  line:lift(job.key)
  return id
end

---@param line weir.Line
---@param jobs weir.NewJob[]
---@param past_capacity? boolean
---@return integer[]
function op.push(line, jobs, past_capacity)
  local ids = {}
  for i, job in ipairs(jobs) do
    local id = job.unique and line.db:first("SELECT id FROM jobs WHERE queue = ? AND uniq = ?", line.id, job.unique)
    if not id and not past_capacity and line.waiting >= line.capacity then break end
    ids[i] = id or insert(line, job)
  end
  return ids
end

---@param line weir.Line
---@param worker integer
---@param reports weir.JobReport[]
---@param most integer
---@return weir.Trade|{ lost: true }
function op.trade(line, worker, reports, most)
  if not line.db:first("SELECT 1 FROM workers WHERE id = ?", worker) then return { lost = true } end
  for _, report in ipairs(reports) do
    leases.report(line, worker, report)
  end
  local jobs, due = claim(line, worker, most)
  local cancelled = line.db:rows("SELECT id FROM jobs WHERE worker = ? AND state = 'cancelling'", worker)
  for i, job in ipairs(cancelled) do
    cancelled[i] = job.id
  end
  local wait = due < math.huge and math.max(due - line.now, 0) or nil
  return { jobs = jobs, cancelled = cancelled, wait = wait, unfinished = line.waiting + line.running }
end

---@param records table[]
---@return weir.JobRecord[]
local function publish(records)
  for _, record in ipairs(records) do
    record.state = Line.PUBLIC_STATES[record.state]
  end
  return records
end

---@param line weir.Line
---@param id integer
---@param whole? boolean
---@return weir.JobRecord|false
function op.get(line, id, whole)
  local sql = RECORD .. "WHERE id = ? AND queue = ?"
  return publish(line.db:rows(sql, whole and math.huge or rules.SMALL, id, line.id))[1] or false
end

local LISTS = {
  waiting = RECORD .. [[NOT INDEXED WHERE queue = ?2 AND state IN ('ready', 'parked', 'delayed') AND id > ?4
    ORDER BY id LIMIT ?3]],
  running = RECORD .. "INDEXED BY by_worker WHERE queue = ?2 AND worker NOT NULL AND id > ?4 ORDER BY id LIMIT ?3",
  ended = RECORD .. [[INDEXED BY by_time WHERE queue = ?2 AND state = ?6 AND at <= ?5 AND (at < ?5 OR id < ?4)
    ORDER BY at DESC, id DESC LIMIT ?3]],
}

---Unfinished jobs come oldest first, and ended ones latest first.
---@param line weir.Line
---@param state weir.StoredState
---@param most integer
---@param cursor? { id: integer, at: number? }
---@return { jobs: weir.JobRecord[], cursor: any }
function op.list(line, state, most, cursor)
  cursor = cursor or { id = 0, at = math.huge }
  local jobs =
    publish(line.db:rows(LISTS[state] or LISTS.ended, rules.SMALL, line.id, most, cursor.id, cursor.at, state))
  return { jobs = jobs, cursor = jobs[most] and { id = jobs[most].id, at = jobs[most].at } }
end

---@param line weir.Line
---@param id integer
---@return weir.JobRow?
local function find(line, id) return line.db:rows(Line.ROW .. "WHERE id = ? AND queue = ?", id, line.id)[1] end

---@param line weir.Line
---@param id integer
---@param even_failed? boolean
---@return boolean
function op.cancel(line, id, even_failed)
  local job = find(line, id)
  if job and job.state == "failed" and even_failed then
    line.db:change("UPDATE jobs SET state = 'cancelled' WHERE id = ?", id)
    line:count_move(job, "cancelled")
    return true
  end
  if not job or ENDED[job.state] then return false end
  if Line.PUBLIC_STATES[job.state] == "running" then
    line.db:change("UPDATE jobs SET state = 'cancelling' WHERE id = ?", id)
  else
    line:finish(job, "cancelled")
  end
  return true
end

---@param line weir.Line
---@param id integer
---@return boolean
function op.retry(line, id)
  local job = find(line, id)
  if not job or not ENDED[job.state] or job.state == "done" then return false end
  line.db:change("UPDATE jobs SET failures = 0, losses = 0 WHERE id = ?", id)
  line.bytes = line.bytes + job.size
  line:send_to_back(job)
  return true
end

---@param line weir.Line
---@param state weir.StoredState
---@param most integer
---@return integer
function op.purge(line, state, most)
  local removed = line:remove_ended(state, math.huge, most)
  line[state] = removed < most and 0 or line[state] - removed
  return removed
end

---@param line weir.Line
---@param may_reap boolean
local function tidy(line, may_reap)
  line.tidied = true
  if may_reap then leases.reap(line) end
  for state in pairs(ENDED) do
    line:remove_ended(state, line.now - line.keep, rules.MOST_AT_ONCE)
  end
end

local operations = {}

---@param request weir.StoreRequest
---@param line weir.Line
---@param may_reap boolean
---@return any
function operations.run(request, line, may_reap)
  -- A renewal is in time as long as nobody has acted on its absence, and new settings decide what is kept.
  if not line.tidied and request[1] ~= "renew" and request[1] ~= "define" then tidy(line, may_reap) end
  return op[request[1]](line, table.unpack(request, 3, 6))
end

return operations
