-- Workers, and the jobs that they hold.
local lanes = require "weir.jobs.rules.lanes"
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

---@class weir.WorkerEntry
---@field name string chosen by the worker, at random
---@field lease number
---@field handlers string each before a line break
---@field suspect? { id: integer, cleared_at: number } the one that it holds
---@field has_cleared? true a suspect
---@field has_stops? true one of its jobs has been cancelled

local MAX_UNPRINTED = 100

local leases = {}

---@param q weir.QueueContext
---@param name string
---@param lease number
local function extend(q, name, lease)
  q.tx.set_timer("lease", name, q.clock + lease)
  q.state.next_expiry, q.is_changed = q.tx.first_timer "lease", true
end

---@param q weir.QueueContext
---@param request { worker: string, lease: number, handlers: string }
---@return true
function leases.register(q, request)
  q.tx.set_entry(
    "worker",
    request.worker,
    { name = request.worker, lease = request.lease, handlers = request.handlers }
  )
  extend(q, request.worker, request.lease)
  q.change.work = true -- the others must know when to look for its jobs
  return true
end

---False once its jobs have gone to others.
---@param q weir.QueueContext
---@param request { worker: string, lease: number }
---@return boolean
function leases.renew(q, request)
  if not q.tx.timer("lease", request.worker) then return false end
  extend(q, request.worker, request.lease)
  return true
end

---Takes a job from its worker. One that is not lost has had no attempt, and its turn of the rate goes to another.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param is_lost boolean
---@param handlers? string that it has been found to need
function leases.take_back(q, job, is_lost, handlers)
  local state = q.state
  if is_lost then
    job.losses, job.continues = job.losses + 1, nil
  elseif not job.continues then
    job.attempts = job.attempts - 1
  end
  if handlers and not job.continues and state.rate < math.huge then
    state.next_start = state.next_start - 1 / state.rate
  end
  if job.state == "cancelling" then return transitions.finish(q, job, "cancelled") end
  if job.losses < limits.MAX_LOSSES then return transitions.put_back(q, job, lanes.of(job, handlers)) end
  state.given_up, q.change.stop = state.given_up or {}, true
  if #state.given_up < MAX_UNPRINTED then table.insert(state.given_up, { id = job.id, head = job.head }) end
  transitions.finish(q, job, "failed")
end

---@param q weir.QueueContext
---@param name string
---@param is_lost boolean
function leases.dismiss(q, name, is_lost)
  for _, job in ipairs(q.tx.held_by(name)) do
    leases.take_back(q, job, is_lost)
  end
  q.tx.set_timer("lease", name, nil)
  q.tx.set_entry("worker", name, nil)
  if is_lost then q.change.stop = true end -- if it is only cut off, it is to hear of this when it is back
end

---@param q weir.QueueContext
---@param request { worker: string }
---@return true
function leases.deregister(q, request)
  leases.dismiss(q, request.worker, false)
  return true
end

---Stores a job's next step. False if it is not to go on.
---@param q weir.QueueContext
---@param request { worker: string, id: integer, token: integer, head: string, arguments: string }
---@return boolean
function leases.advance(q, request)
  local job = q.tx.load({ request.id })[1]
  if not job or job.worker ~= request.worker or job.token ~= request.token then return false end
  q.state.bytes, q.is_changed, job.losses = q.state.bytes + #request.arguments - job.size, true, 0
  q.tx.set_step(job, request.head, request.arguments)
  q.tx.update(job)
  return job.state == "running"
end

return leases
