-- What scripts and operators change from outside: settings, and the fate of single jobs.
local transitions = require "weir.jobs.rules.transitions"

local control = {}

---Changes the settings that are given.
---@param q weir.QueueContext
---@param request { settings: weir.StoredSettings }
---@return true
function control.define(q, request)
  local state, former_key_limit = q.state, q.state.key_limit
  for name, value in pairs(request.settings) do
    if state[name] ~= value then
      state[name], q.is_changed, q.change.work, q.change.room = value, true, true, true
    end
  end
  for _, key in ipairs(state.key_limit > former_key_limit and q.tx.held_keys() or {}) do
    transitions.unblock(q, key)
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
  if job and state == "failed" and request.even_failed then
    transitions.move(q, job, "cancelled") -- it has ended when it failed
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

---Puts a failed or cancelled job back, at the step where it was.
---@param q weir.QueueContext
---@param request { id: integer, token: integer? }
---@return boolean
function control.retry(q, request)
  local job, state = find(q, request)
  if not job or state ~= "failed" and state ~= "cancelled" then return false end
  job.failures, job.losses, job.since, q.state.bytes = 0, 0, q.now, q.state.bytes + job.size
  transitions.send_to_back(q, job)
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
