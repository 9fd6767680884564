-- Suspended handlers that a worker keeps in memory for a short while, because replaying them would cost much. Their jobs
-- are suspended in the store like any other, and their slots are free. If this worker is the next to claim one, it goes
-- on where it was. So a long loop of steps and sleeps takes time in proportion to its length.
local core = require "weir.core"

-- Entries of a history, handlers, and real seconds.
local MIN_HISTORY, MAX_PARKED, MAX_WAIT = 64, 32, 10

---@class weir.ParkedJobs
---@field private worker weir.Worker
---@field private is_allowed boolean an adaptive limit cannot be raised for them
---@field private jobs table<integer, weir.HeldJob> by id
---@field private count integer
---@field private last_mark integer
local Parked = {}
Parked.__index = Parked

---@param worker weir.Worker
---@param is_allowed boolean
---@return weir.ParkedJobs
function Parked.new(worker, is_allowed)
  return setmetatable({ worker = worker, is_allowed = is_allowed, jobs = {}, count = 0, last_mark = 0 }, Parked)
end

---@private
---@param change integer
function Parked:count_slot(change)
  local slots = self.worker.slots
  self.count = self.count + change
  slots:limit(math.max(slots:limit() + change, 1))
end

---Reports the job as suspended, unless its handler is not worth keeping.
---@param job weir.HeldJob
---@param report weir.JobReport
---@return boolean
function Parked:add(job, report)
  local run, worker = job.run, self.worker
  if not self.is_allowed or self.count == MAX_PARKED or job.worker ~= worker.id then return false end
  if run.history.steps + run.child_count < MIN_HISTORY then return false end
  self.last_mark = self.last_mark + 1
  job.mark, job.parked_at = ("%s %d"):format(worker.id, self.last_mark), core.real_clock()
  report.mark = job.mark
  worker:report_early(job, report)
  self.jobs[job.id], job.is_parked = job, true
  self:count_slot(1)
  return true
end

---@param job weir.HeldJob
function Parked:remove(job)
  if self.jobs[job.id] ~= job then return end
  self.jobs[job.id] = nil
  self:count_slot(-1)
end

---@private
---@param job weir.HeldJob
function Parked:evict(job)
  self:remove(job)
  job.run:stop { state = "suspended" }
end

---The parked job that may go on in place of one that has been claimed.
---@param claimed weir.ClaimedJob
---@return weir.HeldJob?
function Parked:take(claimed)
  local job = self.jobs[claimed.id]
  if not job then return nil end
  if job.mark ~= claimed.mark or core.ending(job.task) then return self:evict(job) end
  self:remove(job)
  job.is_parked = nil
  return job
end

---@param all boolean or only those that have waited long
function Parked:evict_old(all)
  for _, job in pairs(self.jobs) do
    if all or core.real_clock() - job.parked_at > MAX_WAIT then self:evict(job) end
  end
end

return Parked
