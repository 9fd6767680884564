-- Ready jobs that not every worker may take wait in lanes of their own, so that a claim never has to pass over them.
--
-- A lane's name is a mark, and then the handlers that a worker has found its jobs to need, each before a line break.
local limits = require "weir.jobs.rules.limits"

local lanes = {}

-- A suspect has lost its worker often enough to be kept apart, and a prime suspect again since.
local PLAIN, SUSPECT, PRIME_SUSPECT = "-", "?", "!"

---@param job weir.JobRow
---@param handlers? string
---@return string?
function lanes.of(job, handlers)
  if job.losses < limits.SUSPECT_LOSSES then return handlers and PLAIN .. handlers end
  return (job.losses == limits.SUSPECT_LOSSES and SUSPECT or PRIME_SUSPECT) .. (handlers or "")
end

---@param lane string
---@param worker weir.WorkerEntry
---@return boolean
function lanes.is_handled(lane, worker)
  for handler in lane:sub(2):gmatch "[^\n]*\n" do
    if not ("\n" .. worker.handlers):find("\n" .. handler, 1, true) then return false end
  end
  return true
end

---Whether the worker may take a job of the lane only if it has no other like it.
---@param lane string
---@param worker weir.WorkerEntry
---@return boolean
function lanes.is_apart(lane, worker)
  local mark = lane:sub(1, 1)
  return mark == PRIME_SUSPECT or mark == SUSPECT and not worker.has_cleared
end

---@param lane string
---@param worker weir.WorkerEntry
---@return boolean
function lanes.is_open(lane, worker)
  return lanes.is_handled(lane, worker) and not (worker.suspect and lanes.is_apart(lane, worker))
end

---One suspect that has turned out harmless speaks for those that were lost with it.
---@param q weir.QueueContext
---@param worker weir.WorkerEntry
---@return boolean changed
function lanes.review_suspect(q, worker)
  local suspect = worker.suspect
  if not suspect then return false end
  local job = q.tx.load({ suspect.id })[1]
  local is_held = job and job.worker == worker.name and job.losses >= limits.SUSPECT_LOSSES
  if is_held and q.clock < suspect.cleared_at then return false end
  if job and is_held then
    job.losses, worker.has_cleared = 0, true
    q.tx.update(job)
  end
  worker.suspect = nil
  return true
end

---@param q weir.QueueContext
---@param worker weir.WorkerEntry
---@param reply weir.Claim
function lanes.list_unhandled(q, worker, reply)
  for lane in pairs(q.state.lanes) do
    if not lanes.is_handled(lane, worker) then
      reply.unhandled = reply.unhandled or {}
      table.insert(reply.unhandled, lane:sub(2))
    end
  end
  if reply.unhandled then table.sort(reply.unhandled) end
end

return lanes
