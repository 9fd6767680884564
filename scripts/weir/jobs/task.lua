-- The handle of a stored job. It holds only the id: all else is read from the store when it is asked for.
local codec = require "weir.driver.codec"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"

local Task = { __name = "weir.stored_task" }
local methods = {}

local check_self = support.self_check(Task, "a stored task")

-- Out of the handle's fields, which are public.
---@type table<table, weir.StoredQueueState>
local queues = setmetatable({}, { __mode = "k" })

local FIELDS = { state = true, name = true, key = true, attempts = true, traceback = true }

---@async
---@param self weir.StoredTask
---@return weir.JobRecord|false
local function fetch(self) return queues[self].link:call("get", queues[self].name, self.id) end

---@async
---@param key any
---@return any
function Task:__index(key)
  if not FIELDS[key] then return methods[key] end
  local record = fetch(self)
  if not record or key ~= "traceback" then return record and record[key] or nil end
  return record.state == "failed" and select(2, outcome.decode_failure(record)) or nil
end

---@return string
function Task:__tostring() return ("job %d of '%s'"):format(self.id, queues[self].name) end

---@param other any
---@return boolean
function Task:__eq(other) return queues[self] == queues[other] and self.id == other.id end

---@async
---@return boolean ok
---@return any ...
function methods:result()
  check_self(self)
  local bell = queues[self]:bell_of(self.id)
  for misses = 0, math.maxinteger do
    local heard = bell.rings
    local record = fetch(self)
    if not record then
      return support.raise("closed", ("%s has ended and is no longer kept; see the queue's `keep`"):format(self))
    end
    if record.state == "done" then return true, codec.decode(record.outcome) end
    if record.state == "failed" then return false, (outcome.decode_failure(record)) end
    if record.state == "cancelled" then break end
    bell:wait(heard, misses)
  end
  return false, outcome.error("cancelled", "cancelled")
end

---@param ok boolean
---@return any ...
local function deliver(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

---@async
---@return any ...
function methods:await() return deliver(methods.result(self)) end

---@async
function methods:cancel()
  check_self(self)
  local queue = queues[self]
  if not queue.link:call("cancel", queue.name, self.id) then return end
  queue:announce_end(self.id)
  queue.work:ring()
  queue.room:ring()
end

---@param queue weir.StoredQueueState
---@param id integer
---@return weir.StoredTask
local function new(queue, id)
  local self = setmetatable({ id = id }, Task)
  queues[self] = queue
  return self
end

return new
