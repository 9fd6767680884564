-- Suspended handlers that a worker keeps in memory for a short while, because replaying them would cost much. Their
-- jobs are suspended in the store like any other, and the worker's slots are free. If this worker is the next to claim
-- one, it goes on where it was, and replays only what other workers have added. So a long loop of steps and sleeps
-- takes time in proportion to its length.
--
-- A suspended job's `mark` has a line for each worker that may have its handler, and each run passes it on. The store
-- drops it when the history changes in any other way than by growing.
local activity = require "weir.jobs.workflow.activity"
local core = require "weir.core"
local head = require "weir.jobs.head"

-- A handler with fewer steps and children than this is quick to replay.
local MIN_HISTORY = 64

local MAX_PARKED = 32
local MAX_MARKS = 32 -- of one job
local MAX_WAIT = 10 -- real seconds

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

---@param job weir.HeldJob
---@param line string
local function renew_mark(job, line)
  local lines = { line }
  for other in (job.mark or ""):gmatch "[^\n]*\n" do
    if other ~= job.own_mark and #lines < MAX_MARKS then table.insert(lines, other) end
  end
  job.mark, job.own_mark = table.concat(lines), line
end

---Whether going on would only replay what another worker does meanwhile. The rest of a step that has a wait in it
---would run twice, and so would the pushes of a `job:map` whose source waits.
---@param run weir.Run
---@return boolean
local function can_catch_up(run)
  for _, wait in pairs(run.waits) do
    if wait.branch.owner ~= run.root then return false end
  end
  return run.open_maps == 0 and not run.root.pending[1]
end

---@param job weir.HeldJob that is parked
---@param claimed weir.ClaimedJob
---@return boolean
local function can_go_on(job, claimed)
  if core.ending(job.task) or head.unpack(claimed.head).step ~= job.step then return false end
  if not (claimed.mark and claimed.mark:find(job.own_mark, 1, true)) then return false end
  return claimed.steps == job.steps or can_catch_up(job.run)
end

---Reports the job as suspended, unless its handler is not worth keeping.
---@param job weir.HeldJob
---@param report weir.JobReport
---@return boolean
function Parked:add(job, report)
  local run, worker = assert(job.run), self.worker
  if not self.is_allowed or self.count == MAX_PARKED or job.worker ~= worker.id then return false end
  if run.history.steps + run.child_count < MIN_HISTORY then return false end
  local has_slots, holds_up_others = activity.weigh_slots(run)
  if holds_up_others then return false end
  job.has_slots, self.last_mark = has_slots, self.last_mark + 1
  job.steps, job.parked_at = run.history.steps + #(report.entries or {}), core.real_clock()
  renew_mark(job, ("%s %d\n"):format(worker.id, self.last_mark))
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
  if not can_go_on(job, claimed) then return self:evict(job) end
  self:remove(job)
  if claimed.steps ~= job.steps then job.run.history.is_complete = false end
  job.is_parked, job.mark, job.ran = nil, claimed.mark, claimed.ran
  return job
end

---Ends the handlers that have waited long, and those whose branches have slots that others are waiting for.
---@param all boolean ends every one
function Parked:evict_some(all)
  for _, job in pairs(self.jobs) do
    local is_in_the_way = job.has_slots and select(2, activity.weigh_slots(job.run))
    if all or is_in_the_way or core.real_clock() - job.parked_at > MAX_WAIT then self:evict(job) end
  end
end

---Whether `evict_some` must be called often, since nothing tells when a task begins to wait for a slot.
---@return boolean
function Parked:needs_watching()
  for _, job in pairs(self.jobs) do
    if job.has_slots then return true end
  end
  return false
end

return Parked
