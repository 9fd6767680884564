-- What the end of one job means for others: its parent, its children, those that need it, and its undo jobs.
--
-- Whatever may concern many jobs is left to chores.lua.
local details = require "weir.jobs.rules.details"
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

---@class weir.ChildEntry: weir.JobLink
---@field is_shared? true its `unique` led to a job that was there already
---@field has_ended? true it has failed or been cancelled; a child that is done has no entry
---@field is_stopped? true its parent's end has cancelled it
---@field wants_retry? true its parent was retried while it was still stopping
---@field is_counted? true it has ended only to be retried, and still counts as open

local links = {}

---@param q weir.QueueContext
---@param chore weir.Chore
function links.add_chore(q, chore)
  local state = q.state
  state.last_chore, q.is_changed = state.last_chore + 1, true
  q.tx.set_entry("chores", details.name("chore", state.last_chore), chore)
end

---@param q weir.QueueContext
---@param parent weir.JobRow
---@param entry weir.HistoryEntry whose state is "waiting" if the child has been retried
local function tell_parent(q, parent, entry)
  local number, state = assert(entry.child), entry.state
  local kind, name = details.kind("children", parent.id), details.name("child", number)
  local own, child, is_open = details.load(q, parent), q.tx.entry(kind, name), state == "waiting"
  if not child or is_open ~= (child.has_ended or false) then return end
  if child.wants_retry and state == "cancelled" then
    child.has_ended, child.wants_retry, child.is_counted = true, nil, true
    q.tx.set_entry(kind, name, child)
    local chore = { kind = "retry", id = parent.id, token = parent.token, from = number, to = number, is_late = true }
    return links.add_chore(q, chore)
  end
  if not is_open then
    own.open_children, child.has_ended = own.open_children - 1, true
  else
    if not child.is_counted then own.open_children = own.open_children + 1 end
    child.has_ended, child.is_stopped = nil, nil
  end
  child.is_counted = nil
  local is_current = number >= own.first_child
  local may_be_retried = is_current and state ~= "done"
  q.tx.set_entry(kind, name, may_be_retried and child or nil)
  local ends_wait = false
  if is_current then
    require("weir.jobs.rules.history").append(q, parent, own, "ends", entry)
    local waits = parent.state == "suspended" and own.suspension.children
    if waits then
      ends_wait = require("weir.jobs.rules.suspension").count_end(waits, entry) or own.open_children == 0
    end
  end
  details.save(q, parent, own)
  require("weir.jobs.rules.suspension").notify(q, parent, ends_wait)
end

---Lets a job that has been blocked join the line, after what is left of its delay.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
function links.release(q, job, own)
  job.since = q.now
  transitions.send_to_back(q, job, nil, own.due and own.due - q.now)
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param number integer
---@param state weir.StoredState
---@param outcome? string
local function tell_dependent(q, job, number, state, outcome)
  local kind, name = details.kind("job", job.id), details.name("need", number)
  if job.state ~= "blocked" or not q.tx.entry(kind, name) then return end
  if state == "cancelled" then return transitions.finish(q, job, "cancelled") end
  if state == "failed" then
    local cause = outcome or ""
    local is_skipped = cause:sub(1, #limits.SKIPPED) == limits.SKIPPED
    return transitions.finish(q, job, "failed", is_skipped and cause or limits.SKIPPED .. cause)
  end
  local own = details.load(q, job)
  own.unmet = own.unmet - 1
  q.tx.set_entry(kind, name, nil)
  details.save(q, job, own)
  if own.unmet == 0 then links.release(q, job, own) end
end

---Tells the linked job how one of the queue `q` has ended.
---@param q weir.QueueContext
---@param link weir.JobLink
---@param state "done"|"failed"|"cancelled"|"waiting" the last if it has been retried
---@param outcome? string
---@param attempts? integer
function links.tell(q, link, state, outcome, attempts)
  local other, job = details.follow(q, link)
  if not job then return end
  if link.need then return tell_dependent(other, job, link.need, state, outcome) end
  if job.state ~= "done" then
    tell_parent(other, job, { child = link.child, state = state, value = outcome, attempts = attempts })
  end
end

---Has the linked job told of this one's end: now, if it has ended.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param link weir.JobLink
function links.watch(q, job, link)
  if transitions.has_ended(job) then
    return links.tell(q, link, job.state --[[@as "done"|"failed"|"cancelled"]], q.tx.outcome(job, math.huge) or nil)
  end
  local own = details.load(q, job)
  own.watchers = own.watchers + 1
  q.tx.set_entry(details.kind("watchers", job.id), details.name("watcher", own.watchers), link)
  details.save(q, job, own)
end

---The lineage that the job's children and undo jobs get.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
---@return table?
function links.lineage_below(q, job, own)
  if not job.key or q.state.key_limit ~= 1 then return own.lineage end
  local lineage = { { queue = q.name, key = job.key, id = job.id } }
  for position, ancestor in ipairs(own.lineage or {}) do
    lineage[position + 1] = ancestor
  end
  return lineage
end

---Pushes the last undo job that has not been pushed, and gives its id.
---@param q weir.QueueContext
---@param undoes { id: integer, left: integer, lineage: table? }
---@return integer?
local function push_undo(q, undoes)
  local kind = details.kind("undo", undoes.id)
  if undoes.left == 0 then return q.tx.clear(kind) end
  local new = q.tx.entry(kind, details.name("undo", undoes.left))
  local own = details.load(q, {} --[[@as any]])
  own.lineage, own.undoes = undoes.lineage, { id = undoes.id, left = undoes.left - 1, lineage = undoes.lineage }
  return require("weir.jobs.rules.push").add(q, new, new.token, own).id
end

---Cancels the children, and begins the undo jobs. It leaves it to the caller to save the details.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
function links.undo(q, job, own)
  own.is_halted = nil
  if own.open_children > 0 then
    local from = (own.cleared_children or 0) + 1
    links.add_chore(q, { kind = "cancel", id = job.id, token = job.token, from = from, to = own.children })
  end
  if own.undos == 0 then return end
  own.undo_job = push_undo(q, { id = job.id, left = own.undos, lineage = links.lineage_below(q, job, own) })
end

---@param q weir.QueueContext
---@param job weir.JobRow that has details, and has just been filed or removed
---@param to "done"|"failed"|"cancelled"
---@param outcome? string
---@param halts? boolean
function links.note_end(q, job, to, outcome, halts)
  local own = details.load(q, job)
  local undoes = own.undoes
  own.suspension, own.mark, own.ran, own.undoes = nil, nil, nil, nil
  if halts and q.state.keep > 0 then
    own.is_halted = true
  elseif to ~= "done" then
    links.undo(q, job, own)
  end
  if undoes then push_undo(q, undoes) end
  if own.watchers > own.told then
    local chore = { kind = "tell", id = job.id, from = own.told + 1, to = own.watchers, state = to, outcome = outcome }
    own.told = own.watchers
    links.add_chore(q, chore)
  end
  if q.state.keep > 0 then
    details.save(q, job, own)
  else
    links.clear(q, job, own)
  end
  if own.parent then links.tell(q, own.parent, to, outcome, job.attempts) end
end

---Removes the entries of a job that is gone, but for those that chores and undo jobs still need.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param own weir.JobDetails
function links.clear(q, job, own)
  q.tx.clear(details.kind("job", job.id))
  if own.steps + own.ends > 0 then q.tx.clear(details.kind("history", job.id)) end
  if own.undos > 0 and not own.undo_job then q.tx.clear(details.kind("undo", job.id)) end
  if own.children > 0 then links.add_chore(q, { kind = "clear", id = job.id, from = 1, to = 1 }) end
end

return links
