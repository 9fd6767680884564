-- A worker's request: it reports the jobs that have ended, and claims new ones.
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

local MAX_ERRORS, MAX_ERROR = 10, 4096

local finish, move = transitions.finish, transitions.move

---@param q weir.QueueContext
---@param key? string
---@param ends number
local function hold_back(q, key, ends)
  local state = q.state
  if not key then
    state.held_until = math.max(state.held_until, ends)
    return
  end
  state.next_due = math.min(state.next_due, ends)
  q.tx.set_timer("hold", key, math.max(q.tx.timer("hold", key) or 0, ends))
end

---Keeps the errors of the latest attempts for people to read.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param outcome? string
local function note_failure(q, job, outcome)
  local details = require "weir.jobs.rules.details"
  local own = details.load(q, job)
  own.errors, own.ran, own.mark, own.suspension = own.errors or {}, nil, nil, nil
  table.insert(
    own.errors,
    { attempt = job.attempts, at = q.now, outcome = #(outcome or "") <= MAX_ERROR and outcome or nil }
  )
  if #own.errors > MAX_ERRORS then table.remove(own.errors, 1) end
  job.has_details = true
  details.save(q, job, own)
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param report weir.JobReport
local function take_report(q, job, report)
  local verdict = report.state or "done"
  if report.entries or report.progress then require("weir.jobs.rules.history").take_report(q, job, report) end
  if verdict == "returned" or verdict == "lost" then
    return require("weir.jobs.rules.leases").take_back(q, job, verdict == "lost", report.handlers)
  end
  if report.hold then hold_back(q, job.key, q.now + report.hold) end
  if job.state == "cancelling" then return finish(q, job, "cancelled") end
  if verdict == "suspended" then return require("weir.jobs.rules.suspension").suspend(q, job, report) end
  if verdict == "restarted" then return require("weir.jobs.rules.suspension").restart(q, job, report) end
  ---@cast verdict "done"|"failed"|"cancelled"
  if not report.pause then return finish(q, job, verdict, report.outcome, report.halts) end
  note_failure(q, job, report.outcome)
  job.continues = nil
  job.failures, job.since, q.state.retried = job.failures + 1, q.now + report.pause, q.state.retried + 1
  q.tx.set_outcome(job, report.outcome)
  local lane = require("weir.jobs.rules.lanes").of(job)
  -- One job of a key at a time is how a script asks for their order.
  if job.key and q.state.key_limit == 1 then return transitions.put_back(q, job, lane, report.pause, true) end
  transitions.send_to_back(q, job, lane, report.pause)
end

---@param q weir.QueueContext
---@param worker string
---@param reports weir.JobReport[]
local function take_reports(q, worker, reports)
  local ids, taken = {}, {}
  for position = 1, #reports do
    ids[position] = reports[position].id
  end
  for position, job in ipairs(q.tx.load(ids)) do
    local report = reports[position]
    if job and job.worker == worker and job.token == report.token and not taken[job.id] then
      taken[job.id] = true
      take_report(q, job, report)
    end
  end
end

---@param a weir.JobRow
---@param b weir.JobRow
---@return boolean
local function is_before(a, b)
  if a.rank ~= b.rank then return a.rank < b.rank end
  return (a.fair_turn or a.turn) < (b.fair_turn or b.turn)
end

---The first ready jobs that the worker may take.
---@param q weir.QueueContext
---@param worker weir.WorkerEntry
---@param most number
---@return weir.JobRow[]
local function first_ready(q, worker, most)
  local jobs = q.tx.ready("", most)
  if not next(q.state.lanes) then return jobs end
  for lane in pairs(q.state.lanes) do
    for _, job in ipairs(require("weir.jobs.rules.lanes").is_open(lane, worker) and q.tx.ready(lane, most) or {}) do
      jobs[#jobs + 1] = job
    end
  end
  table.sort(jobs, is_before)
  for position = #jobs, most + 1, -1 do
    jobs[position] = nil
  end
  return jobs
end

---Spends what a start of the job costs, and returns nothing; or returns when that can be done. Waking costs nothing.
---@param q weir.QueueContext
---@param job weir.JobRow
---@return number?
local function spend(q, job)
  local state, now = q.state, q.now
  if state.held_until > now then return state.held_until end
  local is_free = state.rate == math.huge and state.key_rate == math.huge and not state.quota
  if is_free or job.continues then return nil end
  if state.next_start > now then return state.next_start end
  local cost = job.has_details and require("weir.jobs.rules.details").load(q, job).cost or nil
  local opens = state.quota and require("weir.jobs.rules.quotas").spend(q, cost)
  if opens then return opens end
  local amount = cost and cost[""] or 1
  if state.rate < math.huge then
    local was_idle = now - state.next_start > limits.CATCH_UP
    state.next_start, state.last_cost = (was_idle and now or state.next_start) + amount / state.rate, amount
  end
  if job.key and state.key_rate < math.huge then
    state.next_due = math.min(state.next_due, now + amount / state.key_rate)
    q.tx.set_timer("rate", job.key, now + amount / state.key_rate)
  end
  return nil
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@return weir.ClaimedJob
local function describe(q, job)
  local given = { id = job.id, token = job.token, head = job.head, arguments = job.arguments, since = job.since }
  if job.key or job.unique or job.attempts > 1 or job.failures > 0 then
    given.key, given.unique, given.attempts, given.failures = job.key, job.unique, job.attempts, job.failures
  end
  if not job.has_details then return given end
  local own = require("weir.jobs.rules.details").load(q, job)
  given.steps, given.ran, given.mark, given.restarts = own.steps, own.ran, job.continues and own.mark, own.restarts
  return given
end

---Returns whether the order of the ready jobs may have changed, for this worker, before `last`.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param worker weir.WorkerEntry
---@param last weir.JobRow
---@return boolean
local function hand_over(q, job, worker, last)
  local is_apart = job.lane and require("weir.jobs.rules.lanes").is_apart(job.lane, worker) or false
  transitions.start(q, job, worker.name)
  if is_apart then
    worker.suspect = { id = job.id, cleared_at = q.clock + limits.CLEARING_LEASES * worker.lease }
    q.tx.set_entry("worker", worker.name, worker)
  end
  local follower = job.key and transitions.unblock(q, job.key)
  if is_apart then return true end
  return follower and is_before(follower, last) or false
end

---Returns when time alone may let the worker claim more, and whether nothing is ready for it.
---@param q weir.QueueContext
---@param worker weir.WorkerEntry
---@param most number
---@param max_bytes number
---@param claimed weir.ClaimedJob[]
---@return number
---@return boolean?
local function claim_jobs(q, worker, most, max_bytes, claimed)
  local state, now, bytes, looks, batch_size = q.state, q.now, 0, 0, limits.MAX_JOBS
  while looks < limits.MAX_JOBS do
    local wanted = math.min(most - #claimed, state.limit - state.running, state.waiting, batch_size)
    if wanted <= 0 or state.paused then return math.huge, state.waiting == 0 end
    if state.rate < math.huge then wanted = math.min(wanted, math.ceil(state.rate * limits.CATCH_UP) + 1) end
    local jobs = first_ready(q, worker, wanted)
    if not jobs[1] then return math.huge, true end
    for position, job in ipairs(jobs) do
      looks, batch_size = looks + 1, 2 * position
      if job.key and transitions.is_blocked(q, job) then
        move(q, job, "parked", job.lane)
        if transitions.unblock(q, job.key) then break end
      else
        local opens = spend(q, job)
        if opens then return opens end
        local is_stale, given = hand_over(q, job, worker, jobs[#jobs]), describe(q, job)
        claimed[#claimed + 1], bytes = given, bytes + #job.head + (job.arguments and job.size or 0)
        if bytes >= max_bytes then return now end
        if is_stale then break end
      end
    end
  end
  return now
end

---The store knows of jobs that the worker does not if it has lost a report, or the worker an answer.
---@param q weir.QueueContext
---@param worker weir.WorkerEntry
---@param holding integer
---@return table[]?
local function list_held(q, worker, holding)
  local may_hold_more = q.state.running > holding and q.tx.count_held(worker.name) > holding
  if not (worker.has_stops or may_hold_more) then return nil end
  local held, has_stops = {}, nil
  for position, job in ipairs(q.tx.held_by(worker.name)) do
    held[position] = { id = job.id, token = job.token, is_cancelled = job.state == "cancelling" or nil }
    has_stops = has_stops or held[position].is_cancelled
  end
  if worker.has_stops ~= has_stops then
    worker.has_stops = has_stops
    q.tx.set_entry("worker", worker.name, worker)
  end
  return held
end

---`holding` is how many jobs the worker has beside those that it reports.
---@param q weir.QueueContext
---@param request { worker: string, reports: weir.JobReport[]?, holding: integer, most: integer, max_bytes: integer? }
---@return weir.Claim|{ lost: true }
local function claim(q, request)
  local state, worker = q.state, q.tx.entry("worker", request.worker)
  if not worker then return { lost = true } end
  if request.reports then take_reports(q, worker.name, request.reports) end
  q.batch.do_chores()
  if state.next_due <= q.now then require("weir.jobs.rules.timers").promote_due(q) end
  if worker.suspect and require("weir.jobs.rules.lanes").review_suspect(q, worker) then
    q.tx.set_entry("worker", worker.name, worker)
  end
  -- A clock that has been set back must not stall the rate.
  local latest_start = q.now + state.last_cost / state.rate
  if state.next_start > latest_start + limits.CATCH_UP then
    state.next_start, q.is_changed = latest_start, true
  end
  local reply = { jobs = {}, now = q.now, held = list_held(q, worker, request.holding), given_up = state.given_up }
  if state.given_up then
    state.given_up, q.is_changed = nil, true
  end
  local due, is_dry = claim_jobs(q, worker, request.most, request.max_bytes or limits.MAX_BYTES, reply.jobs)
  if next(state.lanes) then
    require("weir.jobs.rules.lanes").list_unhandled(q, worker, reply)
    local is_idle = is_dry and state.running + state.delayed == 0 and q.tx.first_time "suspended" == math.huge
    reply.is_stuck = reply.unhandled and is_idle or nil
  elseif is_dry then
    q.has_news = nil
  end
  local wait = math.max(math.min(due, state.next_due) - q.now, 0)
  if not q.is_virtual then
    local lease_due = math.min(state.next_expiry, worker.suspect and worker.suspect.cleared_at or math.huge)
    wait = math.min(wait, math.max(lease_due - q.clock, 0) + limits.CATCH_UP)
  end
  if state.next_tick <= q.now then require("weir.jobs.rules.schedules").list_due(q, reply) end
  reply.next_tick = state.next_tick < math.huge and state.next_tick or nil
  reply.retry, reply.timeout = state.retry, state.timeout < math.huge and state.timeout or nil
  reply.wait, reply.unfinished = wait < math.huge and wait or nil, state.waiting + state.running
  return reply
end

return { claim = claim }
