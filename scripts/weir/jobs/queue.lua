-- A stored queue, as scripts see it.
local State = require "weir.jobs.queue_state"
local Waitlist = require "weir.sync.waitlist"
local Worker = require "weir.jobs.worker"
local feeder = require "weir.flow.feeder"
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local plan = require "weir.jobs.plan"
local source = require "weir.flow.source"
local stored_task = require "weir.jobs.task"
local support = require "weir.support"
local weir = require "weir"

local DEFAULT_LEASE, SHORTEST_LEASE = 30, 0.1

-- Each method gets the queue's state in the place of its handle.
local Queue = { __name = "weir.stored_queue" }

---@async
---@param state weir.StoredQueueState
---@param job weir.StoredJob
---@param in_front boolean
---@return weir.StoredTask
local function push_one(state, job, in_front, ...)
  local maker = plan.maker(job, state.client)
  local new, size = maker.make(...)
  if in_front then
    new = plan.with_head(maker, new)
    new.front = true
  end
  support.note_effect "a push of a stored job"
  State.refuse_in_drain()
  local stored = state:store { jobs = { new }, maker = maker, size = size, past_capacity = in_front or state:is_own() }
  return stored_task.new(state, stored.id, stored.token)
end

---@async
---@param state weir.StoredQueueState
---@param job weir.StoredJob
---@return weir.StoredTask
function Queue.push(state, job, ...) return push_one(state, job, false, ...) end

---@async
---@param state weir.StoredQueueState
---@param job weir.StoredJob
---@return weir.StoredTask
function Queue.unshift(state, job, ...) return push_one(state, job, true, ...) end

---The source is read beside the storing, so what a slow one has given does not wait for a batch to fill.
---@async
---@param state weir.StoredQueueState
---@param items weir.Source
---@param job weir.StoredJob
---@return integer count
function Queue.push_all(state, items, job)
  local read, is_own, maker = source.reader(items), state:is_own(), plan.maker(job, state.client)
  support.note_effect "a push of a stored job"
  -- A request is held several times over on its way.
  local max_bytes = math.min(limits.MAX_BYTES, select(2, weir.memory()) // 32)
  local pending, bytes, count, ended = {}, 0, 0, false
  local function has_room(size)
    return ended or not pending[1] or #pending < limits.MAX_JOBS and bytes + size <= max_bytes
  end
  local reader = Waitlist.new("its job store", has_room)
  local sender = Waitlist.new("its source", function() return ended or pending[1] end)
  local function finish()
    ended = true
    reader:nudge()
    sender:nudge()
  end
  ---@async
  local function send()
    weir.defer(finish)
    repeat
      sender:wait()
      local push = { jobs = pending, maker = maker, size = bytes, past_capacity = is_own }
      pending, bytes, count = {}, 0, count + #pending
      reader:nudge()
      if push.jobs[1] then state:store(push) end
    until ended and not pending[1]
  end
  local group <close> = core.group()
  local sending = group:spawn(0, { send, name = "push_all" })
  ---@async
  local function add(index, item)
    local ok, made, size = xpcall(maker.make, core.note_error, item)
    if not ok then core.rethrow(type(made) == "string" and ("%s (in item %d)"):format(made, index) or made) end
    size = size + state.client.OVERHEAD
    reader:wait(size)
    if ended then sending:await() end
    pending[#pending + 1], bytes = made, bytes + size
    sender:nudge()
  end
  local _, problem = xpcall(read, core.note_error, add)
  finish()
  sending:await()
  if problem then core.rethrow(problem) end
  return count
end

---@param handlers any
---@return table<string, weir.Chain>
local function check_handlers(handlers)
  if type(handlers) ~= "table" then support.bad(handlers, "handlers", "a table of functions by name") end
  local chains = {}
  for name, handler in pairs(handlers) do
    if type(name) ~= "string" then support.bad(handlers, "handlers", "a table of functions by name") end
    if type(handler) ~= "table" and not support.is_callable(handler) then
      support.bad(handler, ("handler '%s'"):format(name), "a function")
    end
    chains[name] = type(handler) == "function" and handler or weir.chain(handler)
  end
  return chains
end

---@async
---@param state weir.StoredQueueState
---@param handlers table<string, weir.Job>
---@param options? weir.WorkOptions
function Queue.work(state, handlers, options)
  local given = support.options(options, { "limit", "lease", "until_empty" })
  local lease = given.lease == nil and DEFAULT_LEASE or support.duration(given.lease, "lease")
  if lease < SHORTEST_LEASE or lease == math.huge then support.bad(given.lease, "lease", "a duration from 100ms on") end
  local worker = Worker.new {
    queue = state,
    slots = weir.queue {
      name = "worker of " .. state.name,
      limit = given.limit,
      capacity = math.huge,
      max_bytes = math.huge,
    },
    handlers = check_handlers(handlers),
    has_fixed_limit = type(given.limit) ~= "table",
    lease = lease,
    until_empty = support.flag(given.until_empty, "until_empty") or false,
  }
  core.check_cancelled()
  local task = feeder.start("worker of " .. state.name, worker)
  local is_known, problem = pcall(state.set_worker, state, worker, task)
  if not is_known then task:cancel() end -- closing the store would not stop it
  feeder.wait(task)
  state:set_worker(worker, nil)
  if not is_known then error(problem, 0) end
  core.check_cancelled()
  if task.state == "cancelled" then error(state.client:closed_error()) end
  task:await()
end

---@async
---@param state weir.StoredQueueState
---@return weir.StoredStats
function Queue.stats(state) return state.client:call("stats", state.name) end

---@async
---@param state weir.StoredQueueState
function Queue.pause(state) state.client:call("pause", state.name, { paused = true }) end

---@async
---@param state weir.StoredQueueState
function Queue.resume(state) state.client:call("pause", state.name, { paused = false }) end

---@async
---@param state weir.StoredQueueState
---@param id integer
---@return weir.StoredTask?
function Queue.get(state, id)
  local number = math.tointeger(tonumber(id)) or support.bad(id, "id", "an integer")
  local record = state.client:call("get", state.name, { id = number })
  return record and stored_task.new(state, number, record.token) or nil
end

---@async
---@param state weir.StoredQueueState
---@param unique string|number
---@return weir.StoredTask?
function Queue.find(state, unique)
  local record = state.client:call("get", state.name, { unique = plan.check_text(unique, "unique") })
  return record and stored_task.new(state, record.id, record.token) or nil
end

---@async
---@param state weir.StoredQueueState
function Queue.cron(state, ...) require("weir.jobs.schedule").declare(state, ...) end

---@async
---@param state weir.StoredQueueState
---@return integer
function Queue.__len(state)
  local stats = Queue.stats(state)
  return stats.waiting + stats.running
end

---@param state weir.StoredQueueState
---@return string
function Queue.__tostring(state) return ("stored queue '%s'"):format(state.name) end

return support.facade(
  Queue,
  "a stored queue",
  { "push", "unshift", "push_all", "work", "stats", "pause", "resume", "get", "find", "cron" }
)
