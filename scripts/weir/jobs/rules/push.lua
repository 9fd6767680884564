-- New jobs.
local transitions = require "weir.jobs.rules.transitions"

---@class weir.PushRequest
---@field jobs (weir.NewJob|string)[]
---@field head string of the jobs that have none
---@field token integer
---@field needs? weir.JobLink[] of each
---@field past_capacity? true
---@field drains? true it is part of finishing a job, which is how a full store gets room again

---@class weir.PushReply
---@field count integer how many of the jobs are stored
---@field id? integer of the last job that is stored
---@field token? integer of the last job that is stored
---@field is_full? true
---@field bad_cost? string why the next job is refused
---@field gone_need? integer the position of a need that is no longer kept
---@field entry? weir.HistoryEntry
---@field steps? integer

-- The rank of an unshifted job is below that of any priority.
local FRONT_RANK = -4294967296

local push = {}

---@param q weir.QueueContext
---@param head string
---@param arguments string
---@param token integer
---@param id integer
---@return weir.JobRow
local function new_row(q, head, arguments, token, id)
  local state, now = q.state, q.now
  state.last_turn, state.waiting, state.bytes = state.last_turn + 1, state.waiting + 1, state.bytes + #arguments
  q.is_changed = true
  -- stylua: ignore
  return {
    id = id, token = token, state = "ready", head = head, arguments = arguments, size = #arguments, priority = 0,
    rank = 0, turn = state.last_turn, pushed = now, since = now, attempts = 0, failures = 0, losses = 0,
  }
end

---Gives a job that has not begun the new arguments and delay.
---@param q weir.QueueContext
---@param job weir.JobRow
---@param new weir.NewJob
local function replace(q, job, new)
  q.state.bytes, job.since = q.state.bytes + #new.arguments - job.size, q.now
  q.tx.set_step(job, new.head, new.arguments)
  if job.state ~= "blocked" then return transitions.put_back(q, job, nil, new.delay) end
  local details = require "weir.jobs.rules.details"
  local own = details.load(q, job)
  own.due = new.delay and q.now + new.delay
  details.save(q, job, own)
  transitions.move(q, job, "blocked")
end

---The job that stands for the new one, since it has its `unique`. One that has been cancelled gives the name up.
---@param q weir.QueueContext
---@param new weir.NewJob
---@return weir.JobRow?
local function find_unique(q, new)
  local job = new.unique and q.tx.by_unique(new.unique)
  if not job then return nil end
  if new.replace and not (transitions.has_ended(job) or require("weir.jobs.rules.details").has_begun(q, job)) then
    replace(q, job, new)
  elseif new.replace or job.state == "cancelled" or job.state == "cancelling" then
    job.unique = nil
    q.tx.update(job)
    return nil
  end
  job.was_there = true
  return job
end

---@param q weir.QueueContext
---@param new weir.NewJob with its head
---@param token integer
---@param own? weir.JobDetails
---@param needs? weir.JobLink[]
---@return weir.JobRow
local function insert(q, new, token, own, needs)
  local tx = q.tx
  local job = new_row(q, new.head, new.arguments, token, new.id or tx.new_ids(1)[1])
  job.priority, job.key, job.unique = new.priority or 0, new.key, new.unique
  job.rank = new.front and FRONT_RANK - job.turn or 0 - job.priority
  job.state = needs and "blocked" or transitions.waiting_state(q, job, new.delay)
  if own or needs or new.cost then
    local details = require "weir.jobs.rules.details"
    own = own or details.load(q, job)
    own.cost, job.has_details = new.cost, true
    if needs then
      own.needs, own.unmet, own.due = #needs, #needs, new.delay and q.now + new.delay
    end
    job.key_rank = job.key and require("weir.jobs.rules.keys").rank_of_descendant(q, job.key, own.lineage)
    details.save(q, job, own)
  end
  tx.insert { job }
  transitions.count_new(q, job)
  if job.key then transitions.unblock(q, job.key) end
  return job
end

---Stores one job, whatever the capacity.
---@param q weir.QueueContext
---@param new weir.NewJob with its head
---@param token integer
---@param own? weir.JobDetails
---@return weir.JobRow
function push.add(q, new, token, own) return find_unique(q, new) or insert(q, new, token, own) end

---@param q weir.QueueContext
---@param request weir.PushRequest
---@return number
local function room_for(q, request)
  if q.is_full and not request.drains then return 0 end
  if request.past_capacity then return math.huge end
  return q.state.capacity - transitions.count_against_capacity(q.state)
end

---Stores the plain jobs from that position on as one run.
---@param q weir.QueueContext
---@param request weir.PushRequest
---@param from integer
---@param room number
---@param rows weir.JobRow[] gets their rows
local function add_run(q, request, from, room, rows)
  local count, jobs, is_plain = 0, request.jobs, transitions.is_plain
  while count < room and is_plain(jobs[from + count]) do
    count = count + 1
  end
  local run = q.tx.new_ids(count) ---@type any[]
  for offset = 1, count do
    run[offset] = new_row(q, request.head, jobs[from + offset - 1] --[[@as string]], request.token, run[offset])
    rows[from + offset - 1] = run[offset]
  end
  q.tx.insert(run, true)
  q.has_news = true
end

---Stores as many of the jobs as there is room for. Those with needs stay blocked until `watch_needs`.
---@param q weir.QueueContext
---@param request weir.PushRequest
---@param details_of? fun(position: integer): weir.JobDetails
---@return weir.PushReply
---@return weir.JobRow[]
function push.add_each(q, request, details_of)
  local rows, reply, needs = {}, { count = 0 }, request.needs
  for position, need in ipairs(needs or {}) do
    if not select(2, require("weir.jobs.rules.details").follow(q, need)) then
      return { count = 0, gone_need = position }, rows
    end
  end
  while #rows < #request.jobs do
    local position, room = #rows + 1, room_for(q, request)
    local new = request.jobs[position]
    if room > 0 and not (needs or details_of) and transitions.is_plain(new) then
      add_run(q, request, position, room, rows)
    else
      new = type(new) == "string" and { arguments = new } or new --[[@as weir.NewJob]]
      new.head = new.head or request.head
      reply.bad_cost = new.cost and require("weir.jobs.rules.quotas").refuse(q, new.cost)
      if reply.bad_cost then break end
      rows[position] = find_unique(q, new)
      if not rows[position] and room <= 0 then break end
      rows[position] = rows[position] or insert(q, new, request.token, details_of and details_of(position), needs)
    end
  end
  local last = rows[#rows]
  reply.count, reply.id, reply.token = #rows, last and last.id, last and last.token
  if q.is_full and not request.drains then reply.is_full = true end
  return reply, rows
end

---@param q weir.QueueContext
---@param request weir.PushRequest
---@param rows weir.JobRow[]
function push.watch_needs(q, request, rows)
  local all_needs = request.needs
  if not all_needs then return end
  local details, links = require "weir.jobs.rules.details", require "weir.jobs.rules.links"
  for _, job in ipairs(rows) do
    local needs = job.was_there and {} or all_needs
    for position, need in ipairs(needs) do
      q.tx.set_entry(details.kind("job", job.id), details.name("need", position), need)
    end
    for position, need in ipairs(needs) do
      local other, needed = details.follow(q, need)
      if needed then links.watch(other, needed, { queue = q.name, id = job.id, token = job.token, need = position }) end
    end
  end
end

---@param q weir.QueueContext
---@param request weir.PushRequest
---@return weir.PushReply
function push.push(q, request)
  local reply, rows = push.add_each(q, request)
  push.watch_needs(q, request, rows)
  return reply
end

return push
