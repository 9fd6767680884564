-- Requests that change nothing.
local limits = require "weir.jobs.rules.limits"
local transitions = require "weir.jobs.rules.transitions"

local reads = {}

---@param q weir.QueueContext
---@return weir.StoredStats
function reads.stats(q)
  local state = q.state
  local stats = { limit = state.limit, paused = state.paused, held = math.max(state.held_until - q.now, 0) }
  for _, name in ipairs { "waiting", "running", "done", "failed", "cancelled", "retried", "bytes" } do
    stats[name] = state[name]
  end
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
---@param request { id: integer, token: integer?, is_whole: true? }
---@return weir.JobRecord|false|"lost"
function reads.get(q, request)
  local job, token = q.tx.load({ request.id })[1], request.token
  if job and job.token == (token or job.token) then return describe(q, job, request.is_whole) end
  return token ~= nil and (job or was_lost(q, request.id)) and "lost" or false
end

---Unfinished jobs come oldest first, and ended ones latest first.
---@param q weir.QueueContext
---@param request { state: weir.StoredState, most: integer, cursor: table? }
---@return { jobs: weir.JobRecord[], cursor: table? }
function reads.list(q, request)
  local jobs = q.tx.list(request.state, request.most, request.cursor)
  local last = jobs[request.most]
  for position, job in ipairs(jobs) do
    jobs[position] = describe(q, job)
  end
  return { jobs = jobs, cursor = last and { id = last.id, at = last.at } }
end

---Gives how many jobs have ever ended, and those of the `ids` that are not unfinished jobs with these `tokens`.
---@param q weir.QueueContext
---@param request { ids: integer[]?, tokens: integer[]? }
---@return { ends: integer, ended: integer[] }
function reads.poll(q, request)
  local ended = {}
  for position, job in ipairs(request.ids and q.tx.load(request.ids) or {}) do
    local state = job and job.token == request.tokens[position] and transitions.PUBLIC_STATES[job.state]
    if state ~= "waiting" and state ~= "running" then ended[#ended + 1] = request.ids[position] end
  end
  return { ends = q.state.ends, ended = ended }
end

return reads
