-- The requests of a running workflow: its kept steps, its events and its undo jobs.
--
-- A history is two lists that only grow: one of steps, where a later entry replaces an earlier one with its key, and
-- one of the ends of children. A worker reads on from where it was.
local details = require "weir.jobs.rules.details"
local limits = require "weir.jobs.rules.limits"

---@class weir.HistoryEntry
---@field key? string of a step
---@field state? "failed"|"cancelled"|"forgotten"|"done"|"waiting" none for a step that is done
---@field value? string its results or its error
---@field is_large? true the value is stored apart, and travels only when it is asked for
---@field is_uncaught? true a suspension has stored this failure before the handler went past it
---@field position? integer in its list, as a worker knows it
---@field fingerprint? string of its arguments; for children, of each one's
---@field delay? number until `due`, in a request
---@field due? number when its wait ends
---@field child? integer the number of the child that has ended, or of the first that it has pushed
---@field is_last? true of the pages of a map
---@field attempts? integer of a child that has ended
---@field id? integer of the last child that it has pushed
---@field token? integer of the last child that it has pushed

---@class weir.WorkflowRequest
---@field worker string
---@field id integer
---@field token integer
---@field steps integer how many entries the worker knows to be there

---@class weir.HistoryPages
---@field pages table<string, weir.HistoryEntry[]> by list
---@field steps integer entries in that list
---@field ends integer entries in that list
---@field events integer that the job has been sent
---@field now number

local history = {}

---Adds to a list, and leaves it to the caller to save the details.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
---@param list "steps"|"ends"
---@param entry weir.HistoryEntry
function history.append(q, job, own, list, entry)
  local kind, position, stored = details.kind("history", job.id), own[list] + 1, {}
  for field, value in pairs(entry) do
    stored[field] = value
  end
  if entry.value and #entry.value > limits.SMALL_STEP then
    q.tx.set_entry(kind, details.name(list .. " value", position), { value = entry.value })
    stored.value, stored.is_large = nil, true
  end
  q.tx.set_entry(kind, details.name(list, position), stored)
  own[list] = position
end

---Nothing if the worker is not to go on: the job is not its own, or the store has lost steps.
---@param q weir.QueueContext
---@param request weir.WorkflowRequest
---@return weir.JobRow?
---@return weir.JobDetails
function history.held(q, request)
  local job = q.tx.load({ request.id })[1]
  local is_held = job and job.worker == request.worker and job.token == request.token
  local own = details.load(q, job or {})
  if not (job and is_held) or own.steps < request.steps then return nil, own end
  own.mark = nil
  return job, own
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
---@param entries weir.HistoryEntry[]
function history.add_steps(q, job, own, entries)
  for _, entry in ipairs(entries) do
    if entry.delay then
      entry.due, entry.delay = q.now + entry.delay, nil
    end
    history.append(q, job, own, "steps", entry)
  end
  details.save(q, job, own)
  if job.losses == 0 or not entries[1] then return end
  job.losses = 0
  q.tx.update(job)
end

---Adds entries, and perhaps an undo job.
---@param q weir.QueueContext
---@param request weir.WorkflowRequest|{ entries: weir.HistoryEntry[], undo: weir.NewJob? }
---@return { steps: integer, now: number }|false
function history.record(q, request)
  local job, own = history.held(q, request)
  if not job then return false end
  if request.undo then
    own.undos = own.undos + 1
    q.tx.set_entry(details.kind("undo", job.id), details.name("undo", own.undos), request.undo)
  end
  history.add_steps(q, job, own, request.entries)
  return { steps = own.steps, now = q.now }
end

---@param q weir.QueueContext
---@param request weir.WorkflowRequest|{ progress: string }
---@return boolean
function history.progress(q, request)
  local job, own = history.held(q, request)
  if not job then return false end
  q.tx.set_entry(details.kind("job", job.id), "progress", { value = request.progress })
  if not job.has_details then details.save(q, job, own) end
  return true
end

---Stores what a run has left for its report.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param report weir.JobReport
function history.take_report(q, job, report)
  if report.progress then q.tx.set_entry(details.kind("job", job.id), "progress", { value = report.progress }) end
  history.add_steps(q, job, details.load(q, job), report.entries or {})
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param name string
---@return { taken: integer, sent: integer }
function history.mailbox(q, job, name)
  return q.tx.entry(details.kind("job", job.id), "mailbox:" .. name) or { taken = 0, sent = 0 }
end

---Moves the next event of that name into the history, if it has come by `due`; or notes that none has.
---@param q weir.QueueContext
---@param request weir.WorkflowRequest|{ key: string, name: string, due: number? }
---@return { steps: integer, now: number, events: integer, entry: weir.HistoryEntry? }|false
function history.receive(q, request)
  local job, own = history.held(q, request)
  if not job then return false end
  local kind, mailbox, due =
    details.kind("job", job.id), history.mailbox(q, job, request.name), request.due or math.huge
  local event_name = details.name("event:" .. request.name, mailbox.taken + 1)
  local event = mailbox.sent > 0 and q.tx.entry(kind, event_name)
  local entry
  if event and event.at <= due then
    entry, mailbox.taken = { key = request.key, value = event.value }, mailbox.taken + 1
    q.tx.set_entry(kind, event_name, nil)
    q.tx.set_entry(kind, "mailbox:" .. request.name, mailbox.taken < mailbox.sent and mailbox or nil)
  elseif due <= q.now then
    entry = { key = request.key }
  end
  if entry then history.add_steps(q, job, own, { entry }) end
  return { steps = own.steps, now = q.now, events = own.events, entry = entry }
end

---@param q weir.QueueContext
---@param id integer
---@param list string
---@param after integer
---@param count integer
---@return weir.HistoryEntry[]
function history.page(q, id, list, after, count)
  local last = math.min(count, after + limits.MAX_BYTES / limits.SMALL_STEP)
  return details.range(q, details.kind("history", id), list, after + 1, math.floor(last))
end

---Gives the next page of each list, after the positions that the worker has read.
---@param q weir.QueueContext
---@param request weir.WorkflowRequest|{ after: { steps: integer, ends: integer } }
---@return weir.HistoryPages|false
function history.history(q, request)
  local job, own = history.held(q, request)
  if not job then return false end
  local pages = {}
  for list, after in pairs(request.after) do
    pages[list] = history.page(q, job.id, list, after, own[list])
  end
  return { steps = own.steps, ends = own.ends, events = own.events, now = q.now, pages = pages }
end

---@param q weir.QueueContext
---@param request weir.WorkflowRequest|{ list: string, position: integer }
---@return string|false
function history.large_value(q, request)
  local job = history.held(q, request)
  local entry = job
    and q.tx.entry(details.kind("history", job.id), details.name(request.list .. " value", request.position))
  return entry and entry.value or false
end

return history
