-- A stored queue, as scripts see it.
local Bell = require "weir.jobs.bell"
local Waitlist = require "weir.waitlist"
local Worker = require "weir.jobs.worker"
local core = require "weir.core"
local new_task = require "weir.jobs.task"
local plan = require "weir.jobs.plan"
local rules = require "weir.jobs.rules"
local source = require "weir.source"
local support = require "weir.support"
local weir = require "weir"

local DEFAULT_LEASE, SHORTEST_LEASE = 30, 0.1

---What this process knows of one queue.
---@class weir.StoredQueueState
---@field link weir.Link
---@field name string
---@field workers table<weir.Worker, weir.Task>
---@field work weir.Bell for workers
---@field room weir.Bell for producers
---@field warned? boolean
---@field private ends table<integer, weir.Bell> for those who await a job
local State = {}
State.__index = State

---@param id integer
---@return weir.Bell
function State:bell_of(id)
  local bell = self.ends[id] or Bell.new()
  self.ends[id] = bell
  return bell
end

---@param id integer
function State:announce_end(id)
  if self.ends[id] then self.ends[id]:ring() end
end

---Follows other processes' changes until the second result is closed. Nothing if the store has no news.
---@param subject "work"|"ends"
---@return weir.Topic?
---@return table?
function State:follow(subject)
  if not self.link.news then return nil, nil end
  local function hear_of_work(message)
    for worker in pairs(self.workers) do
      if message ~= "" or #worker.slots < worker.slots:limit() then return self.work:ring() end
    end
  end
  local function hear_of_ends(message)
    self.room:ring()
    for id in (message or ""):gmatch "%d+" do
      self:announce_end(tonumber(id) --[[@as integer]])
    end
    for _, bell in pairs(message and {} or self.ends) do
      bell:ring()
    end
  end
  return self.link.news:follow(self.name, subject, subject == "work" and hear_of_work or hear_of_ends)
end

---Waits until a job may have ended, or left the line.
---@async
---@param bell weir.Bell
---@param heard integer
---@param misses integer
---@param may_go_unannounced boolean as when a worker dies, or Redis has memory again
function State:await_change(bell, heard, misses, may_go_unannounced)
  local topic, interest = self:follow "ends"
  local _ <close> = interest
  bell:wait(heard, misses, topic, topic and may_go_unannounced and 1 or nil)
end

---A queue's own jobs never wait for room in it.
---@return boolean
function State:is_own()
  for worker in pairs(self.workers) do
    if core.is_inside(worker.slots) then return true end
  end
  return false
end

local function refuse_in_drain()
  if weir.stopping() and core.acts_for_main() then core.raise_drained() end
end

---Stores the jobs in order, waiting for room. Returns the id of the last.
---@async
---@param jobs weir.NewJob[]
---@param past_capacity boolean
---@return integer
function State:store(jobs, past_capacity)
  local stored, offered, misses = 0, #jobs, 0
  while true do
    local heard = self.room.rings
    local offer = table.move(jobs, stored + 1, math.min(stored + offered, #jobs), 1, {})
    local ids = self.link:call("push", self.name, offer, past_capacity)
    if ids[1] then self.work:ring() end
    stored, offered, misses = stored + #ids, 2 * #ids + 1, ids[1] and 0 or misses + 1
    if stored == #jobs then return ids[#ids] end
    if #ids < #offer then
      refuse_in_drain()
      self:await_change(self.room, heard, misses, true)
    end
  end
end

---@class weir.StoredQueueHandle
---@field package state weir.StoredQueueState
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
  refuse_in_drain()
  return new_task(state, state:store({ plan.maker(job)(...) }, state:is_own()))
end

---@async
---@param job weir.StoredJob
---@return weir.StoredTask
function Queue:unshift(job, ...)
  local state = state_of(self)
  local made = plan.maker(job)(...)
  made.front = true
  refuse_in_drain()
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

---@param link weir.Link
---@param name string
---@return weir.StoredQueueHandle
---@return weir.StoredQueueState
local function new(link, name)
  local ends = setmetatable({}, { __mode = "v" })
  local state = { link = link, name = name, workers = {}, work = Bell.new(), room = Bell.new(), ends = ends }
  return setmetatable({ state = setmetatable(state, State) }, Queue), state
end

return new
