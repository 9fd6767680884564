-- Work that one request causes for any number of jobs, such as cancelling a parent's children. It is stored, and done
-- in order, a bounded amount in each transaction, by whoever uses the queue next.
local details = require "weir.jobs.rules.details"
local links = require "weir.jobs.rules.links"
local transitions = require "weir.jobs.rules.transitions"

---@class weir.Chore
---@field kind "tell"|"cancel"|"retry"|"retry_needs"|"release"|"clear"
---@field id integer of the job that it comes from
---@field token? integer
---@field from integer the next of that job's watchers, children or needs
---@field to integer
---@field state? "done"|"failed"|"cancelled"
---@field outcome? string
---@field is_late? true it retries a child that was still stopping when its parent was retried

---@type table<string, fun(q: weir.QueueContext, chore: weir.Chore, position: integer)>
local STEPS = {}

function STEPS.tell(q, chore, position)
  local kind, name = details.kind("watchers", chore.id), details.name("watcher", position)
  local link = q.tx.entry(kind, name)
  q.tx.set_entry(kind, name, nil)
  links.tell(q, link, chore.state, chore.outcome)
end

function STEPS.cancel(q, chore, position)
  local kind, name = details.kind("children", chore.id), details.name("child", position)
  local child = q.tx.entry(kind, name)
  if not child or child.has_ended or child.is_shared then return end
  child.is_stopped, child.wants_retry = true, nil
  q.tx.set_entry(kind, name, child)
  require("weir.jobs.rules.control").cancel(q.batch.open(child.queue), child)
end

function STEPS.retry(q, chore, position)
  local kind, name = details.kind("children", chore.id), details.name("child", position)
  local child = q.tx.entry(kind, name)
  if not child or child.is_shared then return end
  local other, job = details.follow(q, child)
  if job and job.state == "cancelling" and child.is_stopped then
    child.wants_retry = true
    return q.tx.set_entry(kind, name, child)
  end
  local is_wanted = job and child.has_ended and (job.state == "failed" or child.is_stopped)
  if is_wanted and require("weir.jobs.rules.control").retry(other, child) == true then return end
  if not chore.is_late then return end
  -- Its end was kept from its parent, for a retry that is not possible after all.
  child.has_ended = nil
  q.tx.set_entry(kind, name, child)
  links.tell(q, { queue = q.name, id = chore.id, token = chore.token, child = position }, "cancelled")
end

function STEPS.retry_needs(q, chore, position)
  local need = q.tx.entry(details.kind("job", chore.id), details.name("need", position))
  if not need then return end
  require("weir.jobs.rules.control").retry(q.batch.open(need.queue), need)
  local other, job = details.follow(q, need)
  local link = { queue = q.name, id = chore.id, token = chore.token, need = position }
  if job then return links.watch(other, job, link) end
  links.tell(q, link, "done") -- it has been purged, and whoever retries this job wants it to run
end

function STEPS.release(q, chore)
  local job = q.tx.load({ chore.id })[1]
  if job and job.state == "blocked" then transitions.send_to_back(q, job) end
end

function STEPS.clear(q, chore) q.tx.clear(details.kind("children", chore.id)) end

---@param q weir.QueueContext
return function(q)
  local state, batch = q.state, q.batch
  while state.done_chores < state.last_chore and batch.chores_left > 0 do
    local name = details.name("chore", state.done_chores + 1)
    local chore = q.tx.entry("chores", name)
    while chore.from <= chore.to and batch.chores_left > 0 do
      STEPS[chore.kind](q, chore, chore.from)
      chore.from, batch.chores_left = chore.from + 1, batch.chores_left - 1 - #(chore.outcome or "") / 512
    end
    local is_done = chore.from > chore.to
    q.tx.set_entry("chores", name, not is_done and chore or nil)
    state.done_chores, q.is_changed, q.change.empty = state.done_chores + (is_done and 1 or 0), true, true
  end
end
