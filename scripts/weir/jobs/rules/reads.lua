-- Requests that change nothing.
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

local WAITS = { suspended = "suspended", blocked = "blocked" }

local reads = {}

---@param q weir.QueueContext
---@param request { with_bound: true? }
---@return weir.StoredStats
function reads.stats(q, request)
  local state = q.state
  local stats = { limit = state.limit, paused = state.paused, held = math.max(state.held_until - q.now, 0) }
  for _, name in ipairs { "waiting", "running", "done", "failed", "cancelled", "retried", "bytes" } do
    stats[name] = state[name]
  end
  stats.delayed, stats.blocked, stats.suspended = state.delayed, state.blocked, state.suspended
  local ready_since = math.min(q.tx.first_since(), q.tx.first_time "delayed", q.tx.first_time "suspended")
  stats.oldest = math.max(q.now - ready_since, 0)
  if request.with_bound then stats.bound = require("weir.jobs.rules.bounds").find(q) end
  return stats
end

---A job whose values are not small together comes without them, unless it is asked for whole.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param is_whole? boolean
---@return weir.JobRecord
local function describe(q, job, is_whole)
  local state, arguments, outcome = transitions.PUBLIC_STATES[job.state], job.arguments, nil
  if is_whole and not arguments then arguments = q.tx.arguments(job) end
  if arguments and (job.at or job.attempts > 0) then
    outcome = q.tx.outcome(job, is_whole and math.huge or limits.SMALL - job.size)
  end
  -- stylua: ignore
  return {
    id = job.id, token = job.token, state = state, head = job.head, key = job.key, unique = job.unique,
    attempts = job.attempts, failures = job.failures, pushed = job.pushed, at = job.at,
    waits = WAITS[job.state],
    arguments = outcome ~= false and arguments or nil, outcome = outcome or nil,
  }
end

---@param q weir.QueueContext
---@param id integer
---@return boolean
local function was_lost(q, id)
  for _, range in ipairs(q.state.lost_ids or {}) do
    if id >= range.from and id <= range.to then return true end
  end
  return id > q.tx.last_id()
end

---False if the job is not kept. With a token, "lost" if the store has lost it.
---@param q weir.QueueContext
---@param request { id: integer?, unique: string?, token: integer?, is_whole: true?, with_progress: true? }
---@return weir.JobRecord|false|"lost"
function reads.get(q, request)
  local job, token = request.id and q.tx.load({ request.id })[1], request.token
  if request.unique then job = q.tx.by_unique(request.unique) end
  if job and job.token == (token or job.token) then
    local record = describe(q, job, request.is_whole)
    local progress = request.with_progress
      and q.tx.entry(require("weir.jobs.rules.details").kind("job", job.id), "progress")
    record.progress = progress and progress.value or nil
    return record
  end
  if token and (job or was_lost(q, request.id)) then return "lost" end
  return false
end

local MAX_SHOWN = 200

---What `get` leaves out: the latest steps, the wait, the first children that are not done, and earlier errors.
---@param q weir.QueueContext
---@param request { id: integer }
---@return weir.JobInspection|false
function reads.inspect(q, request)
  local job, details = q.tx.load({ request.id })[1], require "weir.jobs.rules.details"
  if not job or not job.has_details then return false end
  local own, children = details.load(q, job), {}
  local last_child = math.min(own.children, own.first_child + limits.MAX_JOBS - 1)
  for _, child in ipairs(details.range(q, details.kind("children", job.id), "child", own.first_child, last_child)) do
    local row = child and #children < MAX_SHOWN and select(2, details.follow(q, child))
    if child and row then
      children[#children + 1] = { queue = child.queue, id = row.id, state = transitions.PUBLIC_STATES[row.state] }
    end
  end
  local history = require "weir.jobs.rules.history"
  local steps = history.page(q, job.id, "steps", math.max(own.steps - MAX_SHOWN, 0), own.steps)
  local waits_for = job.state == "suspended" and own.suspension.description or nil
  -- stylua: ignore
  return {
    steps = steps, children = children, child_count = own.children - own.first_child + 1,
    open_children = own.open_children, waits_for = waits_for, unmet = own.unmet, errors = own.errors,
    parent = own.parent, undos = own.undos,
  }
end

---Unfinished jobs come oldest first, and ended ones latest first. With a `span`, a store that has to pass over other
---jobs stops after that many ids, so a page may be short and still have a cursor.
---@param q weir.QueueContext
---@param request { state: weir.StoredState, most: integer, cursor: table?, span: integer? }
---@return { jobs: weir.JobRecord[], cursor: table? }
function reads.list(q, request)
  local jobs, reached = q.tx.list(request.state, request.most, request.cursor, request.span)
  local last = jobs[request.most] ---@type { id: integer, at: number? }?
  if not last and reached and q.state.waiting > 0 then last = { id = reached } end
  for position, job in ipairs(jobs) do
    jobs[position] = describe(q, job)
  end
  return { jobs = jobs, cursor = last and { id = last.id, at = last.at } }
end

---Gives how many jobs have ever ended, and those of the `ids` that are not unfinished jobs with these `tokens`.
---@param q weir.QueueContext
---@param request { ids: integer[]?, tokens: integer[]? }
---@return { ends: integer, ended: integer[], is_empty: true? }
function reads.poll(q, request)
  local ended = {}
  for position, job in ipairs(request.ids and q.tx.load(request.ids) or {}) do
    local state = job and job.token == request.tokens[position] and transitions.PUBLIC_STATES[job.state]
    if state ~= "waiting" and state ~= "running" then ended[#ended + 1] = request.ids[position] end
  end
  return { ends = q.state.ends, ended = ended, is_empty = q.state.waiting + q.state.running == 0 or nil }
end

return reads
