-- The pushes of a workflow. The children, and the step that says so, are stored in one transaction.
local details = require "weir.jobs.rules.details"
local history = require "weir.jobs.rules.history"
local links = require "weir.jobs.rules.links"
local push = require "weir.jobs.rules.push"

---@class weir.ChildrenRequest: weir.PushRequest
---@field parent weir.ParentRequest
---@field entry weir.HistoryEntry

---@class weir.ParentRequest: weir.WorkflowRequest
---@field queue string

local FINGERPRINT_SIZE = 8

---As `push`, with the step's `entry` in the reply; or false if the parent is not to go on. The request's `entry` has
---the key and the fingerprints of all the jobs.
---@param q weir.QueueContext of the children
---@param request weir.ChildrenRequest
---@return weir.PushReply|false
local function push_children(q, request)
  local home, id, token = q.batch.open(request.parent.queue), request.parent.id, request.parent.token
  local parent, own = history.held(home, request.parent)
  if not parent then return false end
  local first, lineage, shared = own.children + 1, links.lineage_below(home, parent, own), {}
  local function details_of(position)
    local new = details.load(q, {} --[[@as any]])
    new.parent, new.lineage = { queue = home.name, id = id, token = token, child = first + position - 1 }, lineage
    return new
  end
  local reply, jobs = push.add_each(q, request, details_of)
  if reply.count == 0 then return reply end
  for position, job in ipairs(jobs) do
    local child = { queue = q.name, id = job.id, token = job.token, is_shared = job.was_there }
    home.tx.set_entry(details.kind("children", id), details.name("child", first + position - 1), child)
    if job.was_there then shared[#shared + 1] = position end
  end
  local fingerprint = request.entry.fingerprint:sub(1, FINGERPRINT_SIZE * reply.count)
  local entry = { key = request.entry.key, fingerprint = fingerprint, child = first }
  reply.entry, entry.id, entry.token = entry, reply.id, reply.token
  if reply.count == #request.jobs then entry.is_last = request.entry.is_last end
  own.children, own.open_children = own.children + reply.count, own.open_children + reply.count
  history.add_steps(home, home.tx.load({ id })[1], own, { reply.entry })
  reply.steps = own.steps
  for _, position in ipairs(shared) do
    links.watch(q, q.tx.load({ jobs[position].id })[1], details_of(position).parent)
  end
  push.watch_needs(q, request, jobs)
  return reply
end

return { push_children = push_children }
