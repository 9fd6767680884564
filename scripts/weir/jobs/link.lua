-- The way to a store's thread. Requests that are made while one load is under way go together in the next, and so
-- share a commit. The first task to join a load carries it.
local core = require "weir.core"
local open_links = require "weir.jobs.open_links"
local pool = require "weir.threads.pool"
local support = require "weir.support"
local weir = require "weir"

local RETRY_PAUSE = 0.1

-- The thread holds only copies of a load, so it may have as much as its caller, and little is charged for it.
local THREAD_CHARGE = 1 << 20

---@class weir.RequestLoad
---@field requests weir.StoreRequest[]
---@field wakes function[]
---@field arrived boolean
---@field ok boolean
---@field replies any a list, false while the store is away, or the error

---@class weir.Link
---@field address string
---@field closed boolean
---@field private thread weir.DriverPool
---@field private boarding weir.RequestLoad|false
---@field private latest weir.RequestLoad|false
---@field private away boolean
local Link = {}
Link.__index = Link

local opened_count = 0

---@async
---@param address string
---@param create boolean
---@return weir.Link
function Link.open(address, create)
  support.path(address, "store")
  local scheme = address:match "^(%a[%w+.-]*)://"
  if scheme then support.misuse(("bad store: weir has no store for %s:// addresses"):format(scheme)) end
  require "weir.driver.sqlite" -- if it is missing, that is said at the caller's line
  local _, cap = weir.memory()
  local thread = pool.start("weir.jobs.keeper", { size = 1, memory = cap, charged = THREAD_CHARGE, is_private = true })
  local options = { create = create, full_sync = core.full_sync }
  local opened, err = pcall(pool.call, thread, nil, "open", "weir.jobs.sqlite", address, options)
  if not opened then
    thread:close(true)
    error(err, 0)
  end
  local self = { address = address, thread = thread, closed = false, boarding = false, latest = false, away = false }
  opened_count = opened_count + 1
  open_links[self] = opened_count
  return setmetatable(self, Link)
end

---@async
---@param load weir.RequestLoad
local function await_arrival(load)
  if not load.arrived then core.suspend(function(wake) table.insert(load.wakes, wake) end, "its job store") end
end

---@private
---@async
---@param load weir.RequestLoad
---@param previous weir.RequestLoad|false
---@return any[]|false
function Link:carry(load, previous)
  if previous then await_arrival(previous) end
  weir.yield()
  if self.boarding == load then self.boarding = false end
  local replies, reason = pool.call(self.thread, nil, "apply", load.requests, core.virtual_time and weir.time() or nil)
  if reason and not self.away then io.stderr:write(("weir: waiting for '%s': %s\n"):format(self.address, reason)) end
  self.away = reason ~= nil
  return replies or false
end

---@private
---@async
---@param request weir.StoreRequest
---@param alone boolean
---@return weir.RequestLoad
---@return integer position
function Link:ride(request, alone)
  local load = not alone and self.boarding
  if load then
    table.insert(load.requests, request)
    local position = #load.requests
    await_arrival(load)
    return load, position
  end
  local previous = self.latest
  load = { requests = { request }, wakes = {}, arrived = false, ok = false, replies = false }
  self.boarding, self.latest = not alone and load, load
  load.ok, load.replies = pcall(self.carry, self, load, previous)
  load.arrived = true
  if self.boarding == load then self.boarding = false end
  if self.latest == load then self.latest = false end
  for _, wake in ipairs(load.wakes) do
    wake()
  end
  return load, 1
end

function Link:raise_closed() support.raise("closed", ("the job store '%s' is closed"):format(self.address)) end

---Runs one of weir.StoreOperations. Cancellation ends a wait for a store that is away, but not a request that is on
---its way: the caller always learns what it has changed.
---@async
---@param operation string
---@param queue? string
---@return any
function Link:call(operation, queue, ...)
  local request = { operation, queue, ... }
  local alone = operation == "get" and request[4] == true
  while true do
    core.check_cancelled()
    if self.closed then self:raise_closed() end
    local load, position = weir.shield(self.ride, self, request, alone)
    if not load.ok then error(load.replies, 0) end
    if load.replies then return load.replies[position] end
    weir.sleep(RETRY_PAUSE)
  end
end

---The job with all its values, or false if it has gone meanwhile.
---@async
---@param queue string
---@param job weir.ClaimedJob
---@return weir.JobRecord|false
function Link:complete(queue, job) return job.arguments and job or self:call("get", queue, job.id, true) end

---Call it shielded.
---@async
function Link:close()
  self.closed, open_links[self] = true, nil
  if self.latest then await_arrival(self.latest) end
  self.thread:close()
end

Link.__close = function(self) weir.shield(self.close, self) end

return Link
