-- The job store on SQLite: a weir.Backend. Its calls block, so it lives on the store's thread.
local core = require "weir.core"
local driver = require "weir.driver.sqlite"
local limits = require "weir.jobs.rules.limits"
local open_queue = require "weir.jobs.sqlite.queue"
local rules = require "weir.jobs.rules.batch"
local schema = require "weir.jobs.sqlite.schema"
local support = require "weir.support"
local weir = require "weir"

-- Seconds. Until then a lock is just another process at work, and nothing to speak of.
local LONG_LOCK = 1

-- To lose one of these to a loss of power only makes a job run again, as the loss of its worker does anyway.
local REPEATABLE = { claim = true, advance = true, register = true, renew = true, deregister = true, progress = true }

---@class weir.StoreOptions
---@field create boolean
---@field sync "normal"|"pushes"|"full"

---@class weir.SqliteStore: weir.Backend
---@field private path string
---@field private db weir.Connection
---@field private sync "normal"|"pushes"|"full"
---@field private is_syncing boolean
---@field private last_batch { number: integer?, replies: table? } of its one client
---@field private failing_since? number
---@field private stall? { from: number, to: number }
local Store = {}
Store.__index = Store

---@param path string
---@param options weir.StoreOptions
---@return weir.Backend
function Store.open(path, options)
  ---@type table<string, any>
  local settings = { path = path, create = options.create, full_sync = options.sync == "full" }
  for name, value in pairs(schema) do
    settings[name] = value
  end
  local self = { path = path, db = driver.connect(settings), sync = options.sync, is_syncing = false, last_batch = {} }
  return setmetatable(self, Store)
end

---@private
---@param batch weir.StoreBatch
function Store:choose_sync(batch)
  local must_sync = false
  for _, request in ipairs(batch.requests) do
    if request.queue and not (REPEATABLE[request.op] or rules.READS[request.op]) then must_sync = true end
  end
  if self.sync ~= "pushes" or must_sync == self.is_syncing then return end
  self.db:change(must_sync and "PRAGMA synchronous = FULL" or "PRAGMA synchronous = NORMAL")
  self.is_syncing = must_sync
end

---Leases go by the machine's monotonic clock, which all its processes share and nobody sets.
---@private
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
function Store:transact(batch)
  local db, last_batch = self.db, self.last_batch
  local storage = { clock = core.real_clock(), now = weir.time() }
  function storage.open(name) return open_queue(db, name) end
  function storage.recall(_, whole) return last_batch.number, whole and last_batch.replies or nil end
  function storage.remember(_, number, replies) last_batch = { number = number, replies = replies } end
  function storage.names()
    local names = db:rows "SELECT name FROM queue_states ORDER BY name"
    for position, row in ipairs(names) do
      names[position] = row.name
    end
    return names
  end
  local answer = rules.apply(storage, batch)
  db:commit()
  self.last_batch = last_batch
  return answer
end

---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
---@return string? away
function Store:apply(batch)
  self.failing_since = self.failing_since or core.real_clock()
  batch.asked_at, batch.stall = self.failing_since, self.stall
  self:choose_sync(batch)
  local begun, reason = self.db:begin()
  if not begun then return nil, core.real_clock() - self.failing_since > LONG_LOCK and reason or nil end
  -- A batch is remembered once it is committed, and a cancellation must not come between the two.
  local ok, answer = pcall(weir.shield, self.transact, self, batch)
  if ok and answer then
    -- While this process holds the lock, perhaps frozen, no other can renew a lease.
    local ended = core.real_clock()
    self.stall = ended - answer.clock > limits.STALL and { from = self.failing_since, to = ended } or answer.stall
    self.failing_since = nil
  end
  if ok then return answer, nil end
  self.db:roll_back()
  if type(answer) == "table" or answer == "not enough memory" then error(answer, 0) end
  -- SQLite lets any column hold anything.
  return support.raise("parse", ("cannot use '%s': it is damaged (%s)"):format(self.path, answer), { path = self.path })
end

return Store
