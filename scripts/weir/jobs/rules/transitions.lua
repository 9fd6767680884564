-- The moves of a job from state to state, with the counts that go with them.
--
-- Of the waiting jobs of a key only the first is ready, and only while the key may start one; the others are parked. So
-- a claim never has to pass over a blocked key's backlog.
local limits = require "weir.jobs.rules.limits"

local transitions = {}

local PUBLIC_STATES = {
  ready = "waiting",
  parked = "waiting",
  delayed = "waiting",
  blocked = "waiting",
  suspended = "waiting",
  running = "running",
  cancelling = "running",
  done = "done",
  failed = "failed",
  cancelled = "cancelled",
}
transitions.PUBLIC_STATES = PUBLIC_STATES

local ENDED = { done = true, failed = true, cancelled = true }

-- The waiting jobs that have counts of their own as well.
local COUNTED = { delayed = true, blocked = true, suspended = true }

---@param job weir.JobRow
---@return boolean
function transitions.has_ended(job) return ENDED[job.state] or false end

---@param state weir.QueueRow
---@return integer
function transitions.count_against_capacity(state) return state.waiting - state.suspended end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param change integer
local function count(q, job, change)
  local state, name = q.state, job.state
  local public = PUBLIC_STATES[name]
  state[public], q.is_changed = state[public] + change, true
  if COUNTED[name] then state[name] = state[name] + change end
  if name ~= "ready" then return end
  if change > 0 then q.has_news = true end
  if not job.lane then return end
  local in_lane = (state.lanes[job.lane] or 0) + change
  state.lanes[job.lane] = in_lane > 0 and in_lane or nil
end

---@param q weir.QueueContext
---@param job weir.JobRow that is counted only as waiting so far
function transitions.count_new(q, job)
  q.state.waiting = q.state.waiting - 1
  count(q, job, 1)
end

---Stores the job in its new state. Its other fields are set already, but for its lane.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param to weir.JobState
---@param lane? string
local function move(q, job, to, lane)
  count(q, job, -1)
  job.state, job.lane = to, lane
  count(q, job, 1)
  q.tx.update(job)
end
transitions.move = move

---Hands a ready job to a worker.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param worker string
function transitions.start(q, job, worker)
  count(q, job, -1)
  job.state, job.lane, job.worker, job.holds_key = "running", nil, worker, job.key and true
  if not job.continues then job.attempts = job.attempts + 1 end
  q.state.running = q.state.running + 1
  q.tx.start(job)
end

---A new job with no options. A store may keep a run of those in a compact form.
---@param new weir.NewJob|string
---@return boolean
function transitions.is_plain(new) return type(new) == "string" and #new <= limits.SMALL end

---Whether the job's key keeps it from starting.
---@param q weir.QueueContext
---@param job weir.JobRow
---@return boolean
function transitions.is_blocked(q, job)
  local state = q.state
  local key = job.key --[[@as string]]
  local holders = state.key_limit < math.huge and q.tx.count_holders(key) or 0
  if holders >= state.key_limit and job.key_rank then
    holders = require("weir.jobs.rules.keys").count_in_the_way(q, job, holders)
  end
  if holders >= state.key_limit then return true end
  if state.next_due == math.huge then return false end
  if q.tx.timer("hold", key) then return true end
  return state.key_rate < math.huge and not job.continues and q.tx.timer("rate", key) ~= nil
end

---Makes the first waiting job of the key ready, if the key may start it. Returns that job.
---@param q weir.QueueContext
---@param key string
---@return weir.JobRow?
local function unblock(q, key)
  local state, first = q.state, q.tx.first_of_key(key)
  if not first or first.state ~= "parked" or transitions.is_blocked(q, first) then return nil end
  if state.fair then
    state.last_turn = state.last_turn + 1
    first.fair_turn = state.last_turn
  end
  move(q, first, "ready", first.lane)
  return first
end
transitions.unblock = unblock

---@param q weir.QueueContext
---@param job weir.JobRow
---@param delay? number
---@return weir.JobState
function transitions.waiting_state(q, job, delay)
  job.at = nil
  if not delay or delay <= 0 then return job.key and "parked" or "ready" end
  job.at = q.now + delay
  q.state.next_due = math.min(q.state.next_due, job.at)
  q.change.work = true -- workers must know how long they may sleep
  return "delayed"
end

---Puts a job back in its old place.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param lane? string
---@param delay? number
---@param keeps_key? boolean during the delay, no later job of its key may start
local function put_back(q, job, lane, delay, keeps_key)
  local state = transitions.waiting_state(q, job, delay)
  job.holds_key = job.key_rank == limits.HOLDER_RANK or nil
  if keeps_key and state == "delayed" then job.holds_key = true end
  job.worker, job.fair_turn = nil, nil
  move(q, job, state, lane)
  if job.key then unblock(q, job.key) end
end
transitions.put_back = put_back

---Puts a job at the back of its priority's line. An unshifted one has its own priority again.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param lane? string
---@param delay? number
function transitions.send_to_back(q, job, lane, delay)
  q.state.last_turn = q.state.last_turn + 1
  job.rank, job.turn = 0 - job.priority, q.state.last_turn
  put_back(q, job, lane, delay)
end

---Files a job among the ended ones. No two end at the same time, so their times give their order.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param to "done"|"failed"|"cancelled"
function transitions.file(q, job, to)
  local state = q.state
  state.last_end = math.max(q.now, state.last_end + 1e-6)
  state.first_end = math.min(state.first_end, state.last_end)
  job.at, job.worker, job.holds_key, job.continues = state.last_end, nil, nil, nil
  if job.key_rank == limits.HOLDER_RANK then job.key_rank = nil end
  move(q, job, to)
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param to "done"|"failed"|"cancelled"
---@param outcome? string
---@param halts? boolean it fails without cancelling its children or undoing anything
function transitions.finish(q, job, to, outcome, halts)
  local state, ended = q.state, q.change.ended or {}
  if state.keep > 0 then
    transitions.file(q, job, to)
    q.tx.set_outcome(job, outcome)
  else
    count(q, job, -1)
    state[to] = state[to] + 1
    q.tx.remove(job)
  end
  state.bytes, state.ends, q.change.ended = state.bytes - job.size, state.ends + 1, ended
  ended[#ended + 1] = job.id
  -- Whoever awaits the job in the worker's process then need not ask for its result.
  local is_told = to == "done" and not ended[2] and state.keep > 0 and outcome and #outcome <= limits.SMALL_STEP
  q.change.result = is_told and { id = job.id, token = job.token, outcome = outcome } or nil
  if job.has_details then require("weir.jobs.rules.links").note_end(q, job, to, outcome, halts) end
  if job.key then unblock(q, job.key) end
end

return transitions
