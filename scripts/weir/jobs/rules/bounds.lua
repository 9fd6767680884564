-- Tells what keeps a queue from starting another job, for people. It changes nothing.
local bounds = {}

---Beside the reasons of a run's own queues, `held_by` may be "no_worker", "workers" or "handler".
---@class weir.Bound
---@field held_by string
---@field opens_in? number seconds
---@field rate? number
---@field key_limit? integer
---@field key_rate? number
---@field quota? weir.QuotaWindow

-- The oldest waiting jobs, whose keys are taken to speak for all.
local SAMPLE = 20

---@param q weir.QueueContext
---@param reason string
---@param opens number
---@return weir.Bound
local function timed(q, reason, opens) return { held_by = reason, opens_in = math.max(opens - q.now, 0) } end

---For a queue with no ready job.
---@param q weir.QueueContext
---@param has_parked boolean
---@return weir.Bound
local function of_keys(q, has_parked)
  local state, tx = q.state, q.tx
  local by_limit = { held_by = "key_limit", key_limit = state.key_limit }
  local by_rate = { held_by = "key_rate", key_rate = state.key_rate }
  local has_limit, has_rate, hold = state.key_limit < math.huge, state.key_rate < math.huge, tx.first_timer "hold"
  for _, job in ipairs(has_parked and tx.list("waiting", SAMPLE) or {}) do
    if job.state == "parked" then
      local own_hold = tx.timer("hold", job.key)
      if own_hold then return timed(q, "retry_after", own_hold) end
      if has_limit and tx.count_holders(job.key) >= state.key_limit then return by_limit end
      if has_rate then return by_rate end
    end
  end
  if hold < math.huge then return timed(q, "retry_after", hold) end
  if has_parked and has_limit then return by_limit end
  if has_parked and has_rate then return by_rate end
  return { held_by = "other" }
end

---For a queue with a ready job, a worker and a free slot.
---@param q weir.QueueContext
---@param job weir.JobRow
---@return weir.Bound
local function of_start(q, job)
  local state, opens, window = q.state, nil, nil
  if state.quota and not job.continues then
    local cost = job.has_details and require("weir.jobs.rules.details").load(q, job).cost or nil
    opens, window = require("weir.jobs.rules.quotas").last_to_open(q, cost)
  end
  if opens and opens >= state.next_start then return { held_by = "quota", opens_in = opens - q.now, quota = window } end
  -- A worker comes a little after each start is due, however many of its slots are free.
  local lateness = require("weir.jobs.rules.limits").CATCH_UP
  if state.rate < math.huge and state.next_start + lateness > q.now then
    return { held_by = "rate", rate = state.rate }
  end
  return { held_by = "workers" }
end

---@param q weir.QueueContext
---@return weir.Bound? bound nil if the queue has no unfinished job
function bounds.find(q)
  local state, tx = q.state, q.tx
  if state.paused then return { held_by = "pause" } end
  if state.waiting + state.running == 0 then return nil end
  if state.waiting > 0 and state.held_until > q.now then return timed(q, "retry_after", state.held_until) end
  local in_line = state.waiting - state.delayed - state.blocked - state.suspended
  local has_work = in_line + state.running > 0 or math.min(tx.first_time "delayed", tx.first_time "suspended") <= q.now
  if has_work and #tx.due("lease", math.huge, math.huge) == #tx.due("lease", q.clock, math.huge) then
    return { held_by = "no_worker" }
  end
  if state.running >= state.limit then return { held_by = "limit" } end
  if state.waiting == 0 then return { held_by = "producer" } end
  local first = tx.ready("", 1)[1]
  if first then return of_start(q, first) end
  for lane in pairs(state.lanes) do
    if #lane > 1 then return { held_by = "handler" } end -- its name has the handlers that a worker has lacked
  end
  return next(state.lanes) and { held_by = "workers" } or of_keys(q, in_line > 0)
end

return bounds
