-- Workflows that give up their slots to wait, and what wakes them.
local details = require "weir.jobs.rules.details"
local history = require "weir.jobs.rules.history"
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

---A job wakes at the first of these.
---@class weir.Suspension
---@field due? number
---@field names? table<string, true> of events
---@field children? weir.ChildWait[]
---@field description string for people

---@class weir.ChildWait
---@field from integer only children with numbers in this range count
---@field to integer
---@field left integer how many more children must end
---@field stops_early? true it is also over once one fails or is cancelled

-- If more children than this have ended unknown to a job, it is quicker to wake it than to look at them.
local MAX_UNSEEN_ENDS = 100

local suspension = {}

---Counts a child's end against the waits, and tells whether one of them is over.
---@param waits weir.ChildWait[]?
---@param entry weir.HistoryEntry
---@return boolean
function suspension.count_end(waits, entry)
  for _, wait in ipairs(entry.state ~= "waiting" and waits or {}) do
    if entry.child >= wait.from and entry.child <= wait.to then
      wait.left = wait.left - 1
      if wait.left <= 0 or wait.stops_early and entry.state ~= "done" then return true end
    end
  end
  return false
end

---Whether something that the job waits for has come since its worker last looked.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
---@param report weir.JobReport
---@return boolean
local function is_over(q, job, own, report)
  local wanted = report.suspension --[[@as weir.Suspension]]
  if wanted.due and wanted.due <= q.now then return true end
  for name in pairs(wanted.names or {}) do
    if history.mailbox(q, job, name).sent > 0 then return true end
  end
  if not wanted.children then return false end
  if own.open_children == 0 or own.ends - report.ends > MAX_UNSEEN_ENDS then return true end
  for _, entry in ipairs(history.page(q, job.id, "ends", report.ends, own.ends)) do
    if suspension.count_end(wanted.children, entry) then return true end
  end
  return false
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param report weir.JobReport
function suspension.suspend(q, job, report)
  local own = details.load(q, job)
  local misses_ends = report.suspension.children and own.open_children == 0 and own.ends <= report.ends
  local has_lost_data = own.steps < report.steps or misses_ends
  own.suspension, own.ran, own.mark = report.suspension, report.ran, report.mark
  if has_lost_data then own.mark = nil end
  job.continues, job.since, job.losses = true, q.now, 0
  if job.key and q.state.key_limit == 1 then job.key_rank = limits.HOLDER_RANK end
  local goes_on = has_lost_data or is_over(q, job, own, report)
  job.has_details = true
  details.save(q, job, own)
  if goes_on then return transitions.put_back(q, job) end
  job.worker, job.at, job.holds_key = nil, report.suspension.due, job.key_rank == limits.HOLDER_RANK or nil
  if job.at then
    q.state.next_due, q.change.work = math.min(q.state.next_due, job.at), true
  end
  transitions.move(q, job, "suspended")
  if job.key then transitions.unblock(q, job.key) end
end

---Tells a job that something has come for it. If it is running, one of its branches may be waiting.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param ends_wait boolean?
function suspension.notify(q, job, ends_wait)
  if job.worker then q.change.signal = true end
  if job.state ~= "suspended" or not ends_wait then return end
  job.since = q.now
  transitions.put_back(q, job)
end

---@class weir.SendRequest
---@field id? integer
---@field token? integer
---@field job? string its `unique`, in place of the id
---@field name string
---@field value string
---@field unique? string of the event
---@field tells_repeat? true

---Stores an event. False if the job has ended, or has had one with this `unique`; "lost" as for `get`. With
---`tells_repeat`, the second of those is "repeat".
---@param q weir.QueueContext
---@param request weir.SendRequest
---@return boolean|"lost"|"repeat"
function suspension.send(q, request)
  local name, token = request.name, request.token
  local job = request.job and q.tx.by_unique(request.job)
  if not job and request.id then job = q.tx.load({ request.id })[1] end
  if not job or job.token ~= (token or job.token) then
    local record = token and require("weir.jobs.rules.reads").get(q, { id = request.id, token = token })
    return record == "lost" and "lost"
  end
  local kind = details.kind("job", job.id)
  if request.unique and q.tx.entry(kind, "unique:" .. request.unique) then
    return request.tells_repeat and "repeat" or false
  end
  if transitions.has_ended(job) then return false end
  if request.unique then q.tx.set_entry(kind, "unique:" .. request.unique, {}) end
  local own, mailbox = details.load(q, job), history.mailbox(q, job, name)
  own.events, mailbox.sent = own.events + 1, mailbox.sent + 1
  q.tx.set_entry(kind, details.name("event:" .. name, mailbox.sent), { value = request.value, at = q.now })
  q.tx.set_entry(kind, "mailbox:" .. name, mailbox)
  details.save(q, job, own)
  local names = own.suspension and own.suspension.names
  suspension.notify(q, job, names and names[name])
  return true
end

---Forgets the steps, and has the handler begin again with the arguments in the report's `outcome`.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param report weir.JobReport
function suspension.restart(q, job, report)
  local own = details.load(q, job)
  q.tx.clear(details.kind("history", job.id))
  if own.undos > 0 then q.tx.clear(details.kind("undo", job.id)) end
  if own.children > 0 and own.open_children == 0 then
    q.tx.clear(details.kind("children", job.id))
    own.cleared_children = own.children -- their numbers stay taken, since one that has failed may be retried
  end
  own.steps, own.ends, own.undos, own.first_child, own.ran, own.mark = 0, 0, 0, own.children + 1, nil, nil
  own.restarts = (own.restarts or 0) + 1
  q.state.bytes = q.state.bytes + #report.outcome - job.size
  q.tx.set_step(job, job.head, report.outcome)
  job.continues, job.since, job.failures, job.losses = true, q.now, 0, 0
  if job.key and q.state.key_limit == 1 then job.key_rank = limits.HOLDER_RANK end
  details.save(q, job, own)
  transitions.send_to_back(q, job)
end

return suspension
