-- What time alone changes: delays, waits and holds that end, leases that run out, and the end of a job's `keep`.
--
-- A queue's `next_due`, `next_expiry` and `first_end` are never later than the truth, and save looking until then.
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

local timers = {}

---@param q weir.QueueContext
function timers.promote_due(q)
  local tx = q.tx
  for _, job in ipairs(tx.by_time("delayed", q.now, limits.MAX_JOBS)) do
    local go_back = job.holds_key and transitions.put_back or transitions.send_to_back
    job.since = job.at
    go_back(q, job, job.lane)
  end
  for _, job in ipairs(q.state.suspended > 0 and tx.by_time("suspended", q.now, limits.MAX_JOBS) or {}) do
    job.since = job.at
    transitions.put_back(q, job)
  end
  local next_due = math.min(tx.first_time "delayed", tx.first_time "suspended")
  for _, kind in ipairs { "hold", "rate" } do
    for _, key in ipairs(tx.due(kind, q.now, limits.MAX_JOBS)) do
      tx.set_timer(kind, key, nil)
      transitions.unblock(q, key)
    end
    next_due = math.min(next_due, tx.first_timer(kind))
  end
  q.state.next_due, q.is_changed = next_due, true
end

---@param q weir.QueueContext
function timers.reap(q)
  for _, worker in ipairs(q.tx.due("lease", q.clock, math.huge)) do
    require("weir.jobs.rules.leases").dismiss(q, worker, true)
  end
  q.state.next_expiry, q.is_changed = q.tx.first_timer "lease", true
end

---@param q weir.QueueContext
---@param state string
---@param ended_by number
---@param most integer
---@return integer removed
function timers.remove_ended(q, state, ended_by, most)
  local jobs = q.tx.by_time(state, ended_by, most)
  for _, job in ipairs(jobs) do
    q.tx.remove(job)
    if job.has_details then
      require("weir.jobs.rules.links").clear(q, job, require("weir.jobs.rules.details").load(q, job))
    end
  end
  return #jobs
end

---@param q weir.QueueContext
---@param ended_by number
function timers.expire(q, ended_by)
  q.state.first_end, q.is_changed = math.huge, true
  for _, state in ipairs { "done", "failed", "cancelled" } do
    timers.remove_ended(q, state, ended_by, limits.MAX_JOBS)
    q.state.first_end = math.min(q.state.first_end, q.tx.first_time(state))
  end
end

return timers
