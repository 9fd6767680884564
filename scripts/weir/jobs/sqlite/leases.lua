-- Workers, and the jobs that they hold.
local Line = require "weir.jobs.sqlite.line"
local rules = require "weir.jobs.rules"

local leases = {}

---@param line weir.Line
---@param lease number
---@return integer
function leases.enlist(line, lease)
  local sql = "INSERT INTO workers (queue, expires) VALUES (?, ?)"
  return (select(2, line.db:change(sql, line.id, line.clock + lease)))
end

---@param line weir.Line
---@param worker integer
---@param lease number
---@return boolean
function leases.renew(line, worker, lease)
  return line.db:change("UPDATE workers SET expires = ? WHERE id = ?", line.clock + lease, worker) > 0
end

---@param line weir.Line
---@param worker integer
---@param is_lost boolean
local function dismiss(line, worker, is_lost)
  local db = line.db
  local blame = is_lost and "UPDATE jobs SET losses = losses + 1 WHERE worker = ?"
    or "UPDATE jobs SET attempts = attempts - 1 WHERE worker = ?"
  db:change(blame, worker)
  for _, job in ipairs(db:rows(Line.ROW .. "WHERE worker = ?", worker)) do
    if job.state == "cancelling" then
      line:finish(job, "cancelled")
    elseif job.losses >= rules.MOST_LOSSES then
      line:finish(job, "failed")
    else
      line:put_back(job)
    end
  end
  db:change("DELETE FROM workers WHERE id = ?", worker)
end

---@param line weir.Line
---@param worker integer
---@return true
function leases.resign(line, worker)
  dismiss(line, worker, false)
  return true
end

---@param line weir.Line
function leases.reap(line)
  local lost = line.db:rows("SELECT id FROM workers WHERE queue = ? AND expires <= ?", line.id, line.clock)
  for _, worker in ipairs(lost) do
    dismiss(line, worker.id, true)
  end
end

---@param line weir.Line
---@param worker integer
---@param id integer
---@return weir.JobRow?
local function find_held(line, worker, id)
  local state, key, size =
    line.db:first("SELECT state, key, length(arguments) FROM jobs WHERE id = ? AND worker = ?", id, worker)
  return state and { id = id, state = state, key = key, size = size }
end

---@param line weir.Line
---@param worker integer
---@param next_step weir.ClaimedJob
---@return boolean
function leases.advance(line, worker, next_step)
  local id, step, arguments = next_step.id, next_step.step, next_step.arguments
  local job = find_held(line, worker, id)
  if not job then return false end
  local sql = "UPDATE jobs SET step = ?, arguments = CAST(? AS BLOB), losses = 0 WHERE id = ?"
  line.db:change(sql, step, arguments, id)
  line.bytes = line.bytes + #arguments - job.size
  return job.state == "running"
end

---@param line weir.Line
---@param key? string
---@param ends number
local function hold_back(line, key, ends)
  if not key then
    line.held_until = math.max(line.held_until, ends)
    return
  end
  local sql = "INSERT INTO holds VALUES (?1, ?2, ?3) ON CONFLICT (queue, key) DO UPDATE SET ends = max(ends, ?3)"
  line.db:change(sql, line.id, key, ends)
end

---@param line weir.Line
---@param worker integer
---@param report weir.JobReport
function leases.report(line, worker, report)
  local job = find_held(line, worker, report.id)
  if not job then return end
  if report.hold then hold_back(line, job.key, line.now + report.hold) end
  if job.state == "cancelling" then return line:finish(job, "cancelled") end
  if not report.pause then return line:finish(job, report.state, report.outcome) end
  local sql = "UPDATE jobs SET failures = failures + 1, outcome = CAST(? AS BLOB) WHERE id = ?"
  line.db:change(sql, report.outcome, job.id)
  line.retried = line.retried + 1
  line:send_to_back(job, report.pause)
end

return leases
