-- New jobs.
local transitions = require "weir.jobs.rules.transitions"

-- Below that of any priority.
local FRONT_RANK = -4294967296

local is_plain = transitions.is_plain

---The job that has this name. One that has been cancelled gives it up.
---@param q weir.QueueContext
---@param unique string
---@return weir.JobRow?
local function find_unique(q, unique)
  local job = q.tx.by_unique(unique)
  if not job or job.state ~= "cancelled" and job.state ~= "cancelling" then return job end
  job.unique = nil
  q.tx.update(job)
  return nil
end

---@param q weir.QueueContext
---@param job weir.JobRow
---@param new weir.NewJob
local function take_options(q, job, new)
  job.head, job.priority, job.key, job.unique = new.head or job.head, new.priority or 0, new.key, new.unique
  job.rank = new.front and FRONT_RANK - job.turn or 0 - job.priority
  job.state = transitions.waiting_state(q, job, new.delay)
end

---Stores as many of the jobs as there is room for. Gives their count, and the id and token of the last.
---@param q weir.QueueContext
---@param request { jobs: (weir.NewJob|string)[], head: string, token: integer, past_capacity: true?, drains: true? }
---@return { count: integer, id: integer?, token: integer?, is_full: true? }
local function push(q, request)
  local state, tx, now, head, token = q.state, q.tx, q.now, request.head, request.token
  -- What a handler pushes is part of finishing its own job, which is how a full store gets room again.
  local is_full = q.is_full and not request.drains or nil
  local room = is_full and 0 or request.past_capacity and math.huge or state.capacity - state.waiting
  local first_id, turn, bytes, run, count, last = tx.last_id(), state.last_turn, 0, {}, 0, nil
  local id = first_id
  for _, new in ipairs(request.jobs) do
    local has_options = type(new) == "table"
    local job = has_options and new.unique and find_unique(q, new.unique)
    if not job then
      if id - first_id >= room then break end
      local arguments = has_options and new.arguments or new --[[@as string]]
      id, turn, bytes = id + 1, turn + 1, bytes + #arguments
      -- stylua: ignore
      job = {
        id = id, token = token, state = "ready", head = head, arguments = arguments, size = #arguments, priority = 0,
        rank = 0, turn = turn, pushed = now, since = now, attempts = 0, failures = 0, losses = 0,
      }
      if is_plain(new) then
        run[#run + 1] = job
      else
        if run[1] then tx.insert(run, true) end
        if has_options then take_options(q, job, new) end
        run = {}
        tx.insert { job }
        if job.key then transitions.unblock(q, job.key) end
      end
      q.has_news = q.has_news or job.state == "ready"
    end
    count, last = count + 1, job
  end
  if run[1] then tx.insert(run, true) end
  if id > first_id then
    tx.set_last_id(id)
    state.last_turn, state.waiting, state.bytes = turn, state.waiting + (id - first_id), state.bytes + bytes
    q.is_changed = true
  end
  return { count = count, id = last and last.id, token = last and last.token, is_full = is_full }
end

return { push = push }
