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
  running = "running",
  cancelling = "running",
  done = "done",
  failed = "failed",
  cancelled = "cancelled",
}
transitions.PUBLIC_STATES = PUBLIC_STATES

---@param q weir.QueueContext
---@param lane string
---@param change integer
local function count_lane(q, lane, change)
  local count = (q.state.lanes[lane] or 0) + change
  q.state.lanes[lane] = count > 0 and count or nil
end

---Stores the job in its new state. Its other fields are set already, but for its lane.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param to weir.JobState
---@param lane? string
local function move(q, job, to, lane)
  local state, left, entered = q.state, PUBLIC_STATES[job.state], PUBLIC_STATES[to]
  if job.lane and job.state == "ready" then count_lane(q, job.lane, -1) end
  if lane and to == "ready" then count_lane(q, lane, 1) end
  state[left] = state[left] - 1
  state[entered], job.state, job.lane, q.is_changed = state[entered] + 1, to, lane, true
  if to == "ready" then q.has_news = true end
  q.tx.update(job)
end
transitions.move = move

---A new job with no options. A store may keep a run of those in a compact form.
---@param new weir.NewJob|string
---@return boolean
function transitions.is_plain(new) return type(new) == "string" and #new <= limits.SMALL end

---@param q weir.QueueContext
---@param key string
---@return boolean
function transitions.is_blocked(q, key)
  local state = q.state
  if state.key_limit < math.huge and q.tx.count_holders(key) >= state.key_limit then return true end
  return state.next_due < math.huge and q.tx.timer("hold", key) ~= nil
end

---Makes the first waiting job of the key ready, if the key may start one. Returns that job.
---@param q weir.QueueContext
---@param key string
---@return weir.JobRow?
local function unblock(q, key)
  local first = not transitions.is_blocked(q, key) and q.tx.first_of_key(key)
  if not first or first.state ~= "parked" then return nil end
  move(q, first, "ready", first.lane)
  return first
end
transitions.unblock = unblock

---@param q weir.QueueContext
---@param job weir.JobRow
---@param delay? number
---@return weir.JobState
function transitions.waiting_state(q, job, delay)
  job.at = delay and delay > 0 and q.now + delay or nil
  if not job.at then return job.key and "parked" or "ready" end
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
  job.worker, job.holds_key = nil, keeps_key and state == "delayed" or nil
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
  job.at, job.worker, job.holds_key = state.last_end, nil, nil
  move(q, job, to)
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param to "done"|"failed"|"cancelled"
---@param outcome? string
function transitions.finish(q, job, to, outcome)
  local state, ended = q.state, q.change.ended or {}
  if state.keep > 0 then
    transitions.file(q, job, to)
    q.tx.set_outcome(job, outcome)
  else
    local left = PUBLIC_STATES[job.state]
    if job.lane and job.state == "ready" then count_lane(q, job.lane, -1) end
    state[left], state[to], q.is_changed = state[left] - 1, state[to] + 1, true
    q.tx.remove(job)
  end
  state.bytes, state.ends, q.change.ended = state.bytes - job.size, state.ends + 1, ended
  ended[#ended + 1] = job.id
  if job.key then unblock(q, job.key) end
end

return transitions
