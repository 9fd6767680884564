-- One open job store: the way to its backend, the renewal of leases, and news of what changes in it.
local Sender = require "weir.jobs.store.sender"
local core = require "weir.core"
local fs_driver = require "weir.driver.fs"
local open_clients = require "weir.jobs.store.open_clients"
local outcome = require "weir.jobs.outcome"
local pool = require "weir.threads.pool"
local support = require "weir.support"
local weir = require "weir"

-- The thread holds only copies of a batch, so it may have as much as its caller, and little is charged for it.
local THREAD_CHARGE = 1 << 20

-- What a request takes beside its values, at most, and so does each job or report in it.
local OVERHEAD = 128

local WORKERS_OPS = { register = true, claim = true, advance = true, deregister = true }
for op in ("record receive history large_value push_children progress tick"):gmatch "%S+" do
  WORKERS_OPS[op] = true
end

---@class weir.StoreClient
---@field address string for messages
---@field id string
---@field closed boolean
---@field subscriber? weir.Subscriber
---@field listeners table<string, fun(change: weir.QueueChange?)> by queue
---@field private module string of the backend
---@field private place any
---@field private options weir.StoreOptions
---@field private sender weir.Sender
---@field private backend? weir.RedisStore if it runs here, and not on the thread
---@field private thread? weir.DriverPool
---@field private chores table<string, true> the queues that have some left
---@field private memos table<string, weir.QueueMemo>
local Client = { OVERHEAD = OVERHEAD }
Client.__index = Client

local opened_count = 0

---The backend's module, the address for it, and the address for messages.
---@param address string
---@return string
---@return any
---@return string
local function choose_backend(address)
  support.path(address, "store")
  if address:lower():find "^rediss?:" or address:lower():find "^rediss?%+sentinel:" then
    local place = require "weir.jobs.redis.url"(address)
    return "weir.jobs.redis", place, place.shown
  end
  if address:find "^postgres://" or address:find "^postgresql://" then
    return "weir.jobs.postgres", address, require("weir.sql.postgres.url").check(address)
  end
  local scheme = address:match "^(%a[%w+.-]*)://"
  if scheme then support.misuse(("bad store: weir has no store for %s:// addresses"):format(scheme)) end
  require "weir.driver.sqlite" -- if it is missing, that is said at the caller's line
  return "weir.jobs.sqlite", address, address
end

---@private
---@async
---@param method string
---@return any ...
function Client:on_thread(method, ...)
  if not self.thread then
    local settings = { size = 1, memory = select(2, weir.memory()), charged = THREAD_CHARGE, is_private = true }
    self.thread = pool.start("weir.jobs.store.thread", settings)
    local options = { create = self.options.create, sync = self.options.sync, is_quiet = self.backend ~= nil }
    weir.shield(pool.call, self.thread, nil, "open", self.module, self.place, options)
  end
  return pool.call(self.thread, nil, method, ...)
end

---@package
---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
---@return string? away
function Client:apply(batch)
  batch.memos, batch.makes_no_queue = {}, not self.options.create or nil
  for _, request in ipairs(batch.requests) do
    if request.queue then batch.memos[request.queue] = self.memos[request.queue] end
  end
  if self.backend then return self.backend:apply(batch) end
  return self:on_thread("apply", batch)
end

---@private
---@async
function Client:connect()
  if self.module == "weir.jobs.sqlite" then return self:on_thread("stop_renewing", "") end
  if self.module == "weir.jobs.redis" then self.backend = require(self.module).open(self.place, self.options) end
  self.sender.is_impatient = not self.options.create
  self:call "queues"
  self.sender.is_impatient = false
  -- Listening is I/O, which would stop a virtual clock.
  if core.virtual_time then return end
  self.subscriber = require("weir.jobs.store.subscriber").new(require(self.module .. ".feed").new(self.place), self.id)
end

---@param other weir.StoreClient
---@return boolean
function Client:is_same_store(other) return self.address == other.address end

---Tells this process what a batch has changed. A client with a subscriber hears of others' changes from the store.
---@package
---@param changes table<string, weir.QueueChange>
function Client:spread(changes)
  for queue, change in pairs(changes) do
    self.chores[queue] = change.chores or self.chores[queue]
    for client in pairs(open_clients) do
      local is_told = client == self or not client.subscriber and client:is_same_store(self)
      if is_told and client.listeners[queue] then client.listeners[queue](change) end
    end
  end
end

---Any request to a queue does some of its chores. Whoever causes them sees them through, since nobody else may come.
---@private
---@async
function Client:finish_chores()
  while true do
    local queue = next(self.chores)
    if not queue then return end
    self.chores[queue] = nil
    self.sender:call({ op = "poll", queue = queue }, OVERHEAD, false)
  end
end

---@async
---@param address string
---@param create boolean else a store that is not there, or is away, is an error, and only a push creates a queue
---@return weir.StoreClient
function Client.open(address, create)
  local self =
    setmetatable({ id = fs_driver.unique_word(), closed = false, listeners = {}, memos = {}, chores = {} }, Client)
  self.module, self.place, self.address = choose_backend(address)
  self.options = { create = create, sync = core.syncs_files and "pushes" or "normal" }
  if core.full_sync then self.options.sync = "full" end
  self.sender = Sender.new {
    address = self.address,
    client = self.id,
    apply = function(batch) return self:apply(batch) end, ---@diagnostic disable-line: await-in-sync
    on_answer = function(answer) self:spread(answer.changes) end,
  }
  local opened, err = pcall(self.connect, self)
  if not opened then
    weir.shield(self.close, self)
    error(err, 0)
  end
  opened_count = opened_count + 1
  open_clients[self] = opened_count
  return self
end

---@return table
function Client:closed_error() return outcome.error("closed", ("the job store '%s' is closed"):format(self.address)) end

---What a store that has lost data needs to be told again.
---@private
---@param request weir.StoreRequest
---@param reply any
function Client:remember(request, reply)
  local memo = self.memos[request.queue] or { settings = {}, last_id = 0 }
  self.memos[request.queue] = memo
  for name, value in pairs(request.settings or {}) do
    memo.settings[name] = value
  end
  if request.op == "push" and reply.id then memo.last_id = math.max(memo.last_id, reply.id) end
end

---Runs one of the operations in scripts/weir/jobs/rules.
---@async
---@param op string
---@param queue? string
---@param request? table its fields
---@param size? number the bytes of its values
---@return any reply
function Client:call(op, queue, request, size)
  core.check_cancelled()
  if self.module == "weir.jobs.sqlite" then require("weir.sql.writers").check_outside(self.address) end
  if self.closed then error(self:closed_error()) end
  request = request or {}
  request.op, request.queue = op, queue
  if request.is_whole then size = math.huge end
  local reply = self.sender:call(request, OVERHEAD + (size or 0), WORKERS_OPS[op] or false)
  if op == "define" or op == "push" then self:remember(request, reply) end
  if next(self.chores) then pcall(self.finish_chores, self) end
  return reply
end

---The job with all its values, or as `get` answers if it has gone meanwhile.
---@async
---@param queue string
---@param job weir.JobRecord|weir.ClaimedJob
---@return any
function Client:complete(queue, job)
  return job.arguments and job or self:call("get", queue, { id = job.id, token = job.token, is_whole = true })
end

---Gives a worker a lease, which is renewed until `deregister`.
---@async
---@param queue string
---@param worker string
---@param lease number
---@param handlers string
function Client:register(queue, worker, lease, handlers)
  self:on_thread("stop_renewing", worker) -- the thread is there before the lease begins to run out
  self:call("register", queue, { worker = worker, lease = lease, handlers = handlers }, #handlers)
  self:on_thread("start_renewing", { op = "renew", queue = queue, worker = worker, lease = lease })
end

---The renewals stop first, so that the lease runs out if the store cannot be told.
---@async
---@param queue string
---@param worker string
function Client:deregister(queue, worker)
  self:on_thread("stop_renewing", worker)
  self:call("deregister", queue, { worker = worker })
end

---Call it shielded.
---@async
function Client:close()
  self.closed, open_clients[self] = true, nil
  self.sender:close(self:closed_error())
  if self.subscriber then self.subscriber:close() end
  if self.backend then self.backend:hang_up() end
  if self.thread then self.thread:close(true) end
end

Client.__close = function(self) weir.shield(self.close, self) end

return Client
