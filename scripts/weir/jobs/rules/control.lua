-- What scripts and operators change from outside: settings, and the fate of single jobs.
local transitions = require "weir.jobs.rules.transitions"

local control = {}

---Changes the settings that are given.
---@param q weir.QueueContext
---@param request { settings: weir.StoredSettings }
---@return true
function control.define(q, request)
  local state, former_key_limit, former_key_rate = q.state, q.state.key_limit, q.state.key_rate
  for name, value in pairs(request.settings) do
    if state[name] ~= value then
      state[name], q.is_changed, q.change.work, q.change.room = value, true, true, true
    end
  end
  for _, key in ipairs(state.key_limit > former_key_limit and q.tx.held_keys() or {}) do
    transitions.unblock(q, key)
  end
  for _, key in ipairs(state.key_rate > former_key_rate and q.tx.due("rate", math.huge, math.huge) or {}) do
    local ends = q.tx.timer("rate", key) --[[@as number]]
    q.tx.set_timer("rate", key, math.min(ends, q.now + 1 / state.key_rate))
    state.next_due = 0
  end
  return true
end

---Resuming also ends all holds.
---@param q weir.QueueContext
---@param request { paused: boolean }
---@return true
function control.pause(q, request)
  local state = q.state
  state.paused, q.is_changed = request.paused, true
  if state.paused then return true end
  state.held_until, state.next_due, q.change.work = 0, 0, true
  for _, key in ipairs(q.tx.due("hold", math.huge, math.huge)) do
    q.tx.set_timer("hold", key, 0)
  end
  return true
end

---@param q weir.QueueContext
---@param request { id: integer, token: integer? }
---@return weir.JobRow?
---@return weir.StoredState?
local function find(q, request)
  local job = q.tx.load({ request.id })[1]
  if not job or job.token ~= (request.token or job.token) then return nil, nil end
  return job, transitions.PUBLIC_STATES[job.state]
end

---A running job ends when its worker lets go of it.
---@param q weir.QueueContext
---@param request { id: integer, token: integer?, even_failed: true? }
---@return boolean
function control.cancel(q, request)
  local job, state = find(q, request)
  local details = require "weir.jobs.rules.details"
  local own = job and state == "failed" and details.load(q, job)
  if job and own and (request.even_failed or own.is_halted) then
    transitions.move(q, job, "cancelled") -- it has ended when it failed
    if own.is_halted then
      require("weir.jobs.rules.links").undo(q, job, own)
      details.save(q, job, own)
    end
  elseif job and state == "waiting" then
    transitions.finish(q, job, "cancelled")
  elseif job and state == "running" then
    local worker = q.tx.entry("worker", job.worker)
    transitions.move(q, job, "cancelling")
    q.change.stop = true
    if worker then
      worker.has_stops = true
      q.tx.set_entry("worker", job.worker, worker)
    end
  else
    return false
  end
  return true
end

---Takes back the first undo job, unless it has begun or is gone.
---@param q weir.QueueContext
---@param id integer
---@return boolean
local function withdraw_undo(q, id)
  local details, job = require "weir.jobs.rules.details", q.tx.load({ id })[1]
  if not job or details.has_begun(q, job) or transitions.has_ended(job) then return false end
  local own = details.load(q, job)
  own.undoes = nil
  details.save(q, job, own)
  transitions.finish(q, job, "cancelled")
  return true
end

---Has a job wait until its failed children, or its needs, have been retried. Returns whether there are any.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
---@return boolean
local function retry_linked(q, job, own)
  local links, id, token = require "weir.jobs.rules.links", job.id, job.token
  if own.unmet > 0 then
    links.add_chore(q, { kind = "retry_needs", id = id, token = token, from = 1, to = own.needs })
  elseif own.children >= own.first_child then
    links.add_chore(q, { kind = "retry", id = id, token = token, from = own.first_child, to = own.children })
    links.add_chore(q, { kind = "release", id = id, from = 1, to = 1 })
  else
    return false
  end
  job.at = nil
  transitions.move(q, job, "blocked")
  return true
end

---Puts a failed or cancelled job back, at the step where it was. "undone" if its undo jobs have begun.
---@param q weir.QueueContext
---@param request { id: integer, token: integer? }
---@return boolean|"undone"
function control.retry(q, request)
  local job, state = find(q, request)
  if not job or state ~= "failed" and state ~= "cancelled" then return false end
  local details = require "weir.jobs.rules.details"
  local own = details.load(q, job)
  if own.undo_job and not withdraw_undo(q, own.undo_job) then return "undone" end
  job.failures, job.losses, job.since, q.state.bytes = 0, 0, q.now, q.state.bytes + job.size
  own.undo_job, own.is_halted, own.due = nil, nil, nil
  if job.has_details then details.save(q, job, own) end
  if not retry_linked(q, job, own) then transitions.send_to_back(q, job) end
  if own.parent then require("weir.jobs.rules.links").tell(q, own.parent, "waiting") end
  return true
end

---Removes ended jobs, and gives their count.
---@param q weir.QueueContext
---@param request { state: weir.StoredState, most: integer }
---@return integer
function control.purge(q, request)
  local removed = require("weir.jobs.rules.timers").remove_ended(q, request.state, math.huge, request.most)
  q.state[request.state], q.is_changed = removed < request.most and 0 or q.state[request.state] - removed, true
  return removed
end

---Removes some of the queue's jobs, and the queue itself once none is left. Waiting jobs are cancelled first, so that
---their parents and dependents hear of it. It refuses while the queue has a worker.
---@param q weir.QueueContext
---@return { removed: integer, is_gone: true?, has_workers: true? }
function control.drop(q)
  local tx, state, most = q.tx, q.state, require("weir.jobs.rules.limits").MAX_JOBS
  if tx.first_timer "lease" < math.huge then return { removed = 0, has_workers = true } end
  local waiting = tx.list("waiting", most)
  for _, job in ipairs(waiting) do
    control.cancel(q, job)
  end
  local removed = state.keep == 0 and #waiting or 0
  for _, ended in ipairs { "done", "failed", "cancelled" } do
    removed = removed + control.purge(q, { state = ended, most = most })
  end
  if removed > 0 or state.waiting > 0 or state.done_chores < state.last_chore then return { removed = removed } end
  for _, kind in ipairs { "hold", "rate", "schedule" } do
    for _, name in ipairs(tx.due(kind, math.huge, math.huge)) do
      tx.set_timer(kind, name, nil)
    end
  end
  tx.clear "schedule"
  tx.clear "quota"
  q.is_dropped = true
  return { removed = 0, is_gone = true }
end

local MAX_LOST_RANGES = 20

---A client knows of more than the store does, so the store has lost data. It gets its settings back if it has none, and
---gives out none of the lost ids again.
---@param q weir.QueueContext
---@param memo weir.QueueMemo
---@param is_new boolean
function control.restore(q, memo, is_new)
  if is_new then control.define(q, memo) end
  local last_id, ranges = q.tx.last_id(), q.state.lost_ids or {}
  if memo.last_id <= last_id then return end
  table.insert(ranges, { from = last_id + 1, to = memo.last_id })
  if #ranges > MAX_LOST_RANGES then table.remove(ranges, 1) end
  q.state.lost_ids, q.state.ends, q.is_changed = ranges, q.state.ends + 1, true
  q.tx.set_last_id(memo.last_id)
end

return control
