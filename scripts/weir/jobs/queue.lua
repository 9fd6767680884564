-- A stored queue, as scripts see it.
local State = require "weir.jobs.queue_state"
local Waitlist = require "weir.sync.waitlist"
local Worker = require "weir.jobs.worker"
local core = require "weir.core"
local new_task = require "weir.jobs.task"
local plan = require "weir.jobs.plan"
local rules = require "weir.jobs.rules"
local source = require "weir.flow.source"
local support = require "weir.support"
local weir = require "weir"

local DEFAULT_LEASE, SHORTEST_LEASE = 30, 0.1

---@class weir.StoredQueueHandle
---@field state weir.StoredQueueState
local Queue = { __name = "weir.stored_queue" }
Queue.__index = Queue

local check_self = support.self_check(Queue, "a stored queue")

---@param self weir.StoredQueueHandle
---@return weir.StoredQueueState
local function state_of(self)
  check_self(self)
  return self.state
end

---@async
---@param job weir.StoredJob
---@return weir.StoredTask
function Queue:push(job, ...)
  local state = state_of(self)
  State.refuse_in_drain()
  return new_task(state, state:store({ plan.maker(job)(...) }, state:is_own()))
end

---@async
---@param job weir.StoredJob
---@return weir.StoredTask
function Queue:unshift(job, ...)
  local state = state_of(self)
  local made = plan.maker(job)(...)
  made.front = true
  State.refuse_in_drain()
  return new_task(state, state:store({ made }, true))
end

---The source is read beside the storing, so what a slow one has given does not wait for a batch to fill.
---@async
---@param items weir.Source
---@param job weir.StoredJob
---@return integer count
function Queue:push_all(items, job)
  local state = state_of(self)
  local read, make, is_own = source.reader(items), plan.maker(job), state:is_own()
  local pending, bytes, count, ended = {}, 0, 0, false
  local function has_room() return ended or #pending < rules.MOST_AT_ONCE and bytes < rules.MOST_BYTES_AT_ONCE end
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
      local load = pending
      pending, bytes, count = {}, 0, count + #load
      reader:nudge()
      if load[1] then state:store(load, is_own) end
    until ended and not pending[1]
  end
  local group <close> = core.group()
  local sending = group:spawn(0, { send, name = "push_all" })
  ---@async
  local function add(index, item)
    local ok, made = xpcall(make, core.note_error, item)
    if not ok then core.rethrow(type(made) == "string" and ("%s (in item %d)"):format(made, index) or made) end
    reader:wait()
    if ended then sending:await() end
    pending[#pending + 1], bytes = made, bytes + #made.arguments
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
---@param handlers table<string, weir.Job>
---@param options? weir.WorkOptions
function Queue:work(handlers, options)
  local state, given = state_of(self), support.options(options, { "limit", "lease", "until_empty" })
  local lease = given.lease == nil and DEFAULT_LEASE or support.duration(given.lease, "lease")
  if lease < SHORTEST_LEASE or lease == math.huge then support.bad(given.lease, "lease", "a duration from 100ms on") end
  if given.until_empty ~= nil and type(given.until_empty) ~= "boolean" then
    support.bad(given.until_empty, "until_empty", "true or false")
  end
  local worker = Worker.new {
    queue = state,
    slots = weir.queue {
      name = "worker of " .. state.name,
      limit = given.limit,
      capacity = math.huge,
      max_bytes = math.huge,
    },
    handlers = check_handlers(handlers),
    lease = lease,
    until_empty = given.until_empty or false,
  }
  core.check_cancelled()
  -- A task of its own, since a drain would refuse what main pushes.
  ---@async
  local function run() worker:run() end
  local task = weir.spawn { run, name = "worker of " .. state.name }
  state.workers[worker] = task
  pcall(core.join, task)
  task:cancel()
  weir.shield(core.join, task)
  state.workers[worker] = nil
  core.check_cancelled()
  if task.state == "cancelled" then state.link:raise_closed() end
  task:await()
end

---@async
---@return weir.StoredStats
function Queue:stats() return state_of(self).link:call("stats", self.state.name) end

---@async
function Queue:pause() state_of(self).link:call("pause", self.state.name, true) end

---@async
function Queue:resume()
  state_of(self).link:call("pause", self.state.name, false)
  self.state.work:ring()
end

---@async
---@param id integer
---@return weir.StoredTask?
function Queue:get(id)
  local state = state_of(self)
  local number = math.tointeger(tonumber(id)) or support.bad(id, "id", "an integer")
  return state.link:call("get", state.name, number) and new_task(state, number) or nil
end

---@async
---@return integer
function Queue:__len()
  local stats = self:stats()
  return stats.waiting + stats.running
end

---@return string
function Queue:__tostring() return ("stored queue '%s'"):format(self.state.name) end

---@param state weir.StoredQueueState
---@return weir.StoredQueueHandle
local function new(state) return setmetatable({ state = state }, Queue) end

return new
