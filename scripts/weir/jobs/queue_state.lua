-- What this process knows of one stored queue: its workers here, and who waits for which change.
local Awaited = require "weir.jobs.awaited"
local Notifier = require "weir.jobs.store.notifier"
local core = require "weir.core"
local fs_driver = require "weir.driver.fs"
local limits = require "weir.jobs.rules.limits"
local support = require "weir.support"
local weir = require "weir"

---@class weir.StoredQueueState
---@field client weir.StoreClient
---@field name string
---@field workers table<weir.Worker, weir.Task>
---@field awaited weir.Awaited
---@field handle? weir.StoredQueue
---@field warned? boolean
---@field private room weir.Notifier
---@field private producers weir.Semaphore only the first of those who wait for room looks for it
local State = {}
State.__index = State

-- The workers of all stores. A handler may push to another store that lies on the same full server.
local all_workers = setmetatable({}, { __mode = "k" })

-- Each push has the next token. Tokens begin at random, within what Redis's numbers hold exactly.
local last_token = tonumber(fs_driver.unique_word():sub(1, 13), 16)

---@return integer
function State.new_token()
  last_token = last_token + 1
  return last_token
end

---@type table<weir.StoredQueue, weir.StoredQueueState>
local by_handle = setmetatable({}, { __mode = "k" })

---@param handle weir.StoredQueue
---@return weir.StoredQueue
function State:expose(handle)
  by_handle[handle] = self
  return handle
end

---@param value any
---@return weir.StoredQueueState? state if the value is a stored queue
function State.of(value) return by_handle[value] end

---@param change? weir.QueueChange none if anything may have changed
function State:hear(change)
  for worker in pairs(self.workers) do
    worker:hear(change)
  end
  if not change or change.room then self.room:notify() end
  if not change then return self.awaited:doubt() end
  if self.awaited:is_empty() then return end
  if change.result then self.awaited:note_result(change.result) end
  for _, id in ipairs(change.ended or {}) do
    self.awaited:announce_end(id)
  end
end

---@param client weir.StoreClient
---@param name string
---@return weir.StoredQueueState
function State.new(client, name)
  local self = { client = client, name = name, workers = {}, room = Notifier.new(), producers = weir.semaphore(1) }
  self.awaited = Awaited.new(self)
  client.listeners[name] = function(change) self:hear(change) end
  return setmetatable(self, State)
end

---@param worker weir.Worker
---@param task? weir.Task none once it has ended
function State:set_worker(worker, task)
  self.workers[worker], all_workers[worker] = task, task and true
end

---Follows other processes' changes until the second result is closed. Nothing if the store publishes none.
---@param subject "work"|"ends"
---@return weir.Topic?
---@return table?
function State:follow(subject)
  if not self.client.subscriber then return nil, nil end
  return self.client.subscriber:follow(self.name, subject, self.client.listeners[self.name])
end

---@param workers table<weir.Worker, any>
---@return boolean
local function is_handler_of(workers)
  for worker in pairs(workers) do
    if core.is_inside(worker.slots) then return true end
  end
  return false
end

---A queue's own jobs never wait for room in it.
---@return boolean
function State:is_own() return is_handler_of(self.workers) end

function State.refuse_in_drain()
  if weir.stopping() and core.acts_for_main() then core.raise_drained() end
end

---@class weir.Push
---@field jobs (weir.NewJob|string)[]
---@field maker weir.JobMaker
---@field send? async fun(request: weir.PushRequest, size: integer, stored: integer): weir.PushReply for children
---@field size integer bytes
---@field past_capacity boolean

---@private
---@async
---@param push weir.Push
---@param jobs (weir.NewJob|string)[]
---@param stored integer how many of the push's jobs are stored already
---@return weir.PushReply
function State:offer(push, jobs, stored)
  local maker = push.maker
  local request = { jobs = jobs, head = maker.head, token = State.new_token(), needs = maker.needs }
  request.past_capacity, request.drains = push.past_capacity or nil, is_handler_of(all_workers) or nil
  local size = #maker.head + push.size + self.client.OVERHEAD * #(maker.needs or "")
  local reply
  if push.send then
    reply = push.send(request, size, stored)
  else
    reply = self.client:call("push", self.name, request, size)
  end
  if reply.bad_cost then support.misuse(("bad cost: %s in queue '%s'"):format(reply.bad_cost, self.name)) end
  if not reply.gone_need then return reply end
  local need = request.needs[reply.gone_need]
  return support.raise(
    "closed",
    ("job %d of '%s' is needed, but is no longer kept; see the queue's `keep`"):format(need.id, need.queue)
  )
end

---@private
---@async
---@param push weir.Push
---@param stored integer
---@return { id: integer, token: integer }
function State:store_in_turn(push, stored)
  State.refuse_in_drain()
  local _ <close> = self.producers:acquire()
  local topic, interest = self:follow "ends"
  local _ <close> = interest
  local jobs, offered, misses = push.jobs, 1, 0
  while true do
    State.refuse_in_drain()
    local heard = self.room:count()
    local offer = table.move(jobs, stored + 1, math.min(stored + offered, #jobs), 1, {})
    local reply = self:offer(push, offer, stored)
    stored, offered, misses = stored + reply.count, 2 * reply.count + 1, reply.count > 0 and 0 or misses + 1
    if stored == #jobs then return reply end
    -- Nothing is published when Redis has memory again.
    if reply.count < #offer then self.room:wait(heard, Notifier.pause(misses, topic, topic and 1)) end
  end
end

---Stores the jobs in order, waiting for room. Returns the id and the token of the last.
---@async
---@param push weir.Push
---@return { id: integer, token: integer }
function State:store(push)
  -- Each job is linked to each need, and one request should not make many more links than it may have jobs.
  local page_size, jobs = math.max(limits.MAX_JOBS // #(push.maker.needs or "1"), 1), push.jobs
  local stored = 0
  local reply ---@type any
  while stored < #jobs do
    local page = #jobs <= page_size and jobs or table.move(jobs, stored + 1, math.min(stored + page_size, #jobs), 1, {})
    reply = self:offer(push, page, stored)
    stored = stored + reply.count
    if reply.count < #page then return self:store_in_turn(push, stored) end
  end
  return reply
end

return State
