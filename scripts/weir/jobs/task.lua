-- The handle of a stored job. It holds only the id: all else is read from the store when it is asked for.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"
local support = require "weir.support"
local weir = require "weir"

local WARN_AFTER = 5 -- seconds

local Task = { __name = "weir.stored_task", __metatable = "weir.stored_task" }
local methods = {}

-- Out of the handle's fields, which are public.
---@type table<table, weir.StoredQueueState>
local queues = setmetatable({}, { __mode = "k" })

---@param self any
local function check_self(self)
  if not queues[self] then support.bad(self, "self", "a stored task (call its methods with ':')") end
end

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
  record = record.state == "failed" and queues[self].link:complete(queues[self].name, record)
  return record and select(2, outcome.decode_failure(record)) or nil
end

---@return string
function Task:__tostring() return ("job %d of '%s'"):format(self.id, queues[self].name) end

---@param other any
---@return boolean
function Task:__eq(other) return queues[self] == queues[other] and self.id == other.id end

---@param self weir.StoredTask
---@param queue weir.StoredQueueState
---@param seconds number
local function mind_long_wait(self, queue, seconds)
  if weir.stopping() and core.acts_for_main() then core.raise_drained() end
  if seconds < WARN_AFTER or queue.warned or not queue:is_own() then return end
  queue.warned = true
  local warning = "weir: warning: a handler waits for %s, its own queue, and keeps its slot meanwhile; "
    .. "if all handlers do so, that job never starts\n"
  io.stderr:write(present.lines(warning:format(self)))
end

---@async
---@return boolean ok
---@return any ...
function methods:result()
  check_self(self)
  local queue, began = queues[self], weir.now()
  local bell = queue:bell_of(self.id)
  for misses = 0, math.maxinteger do
    local heard = bell:count()
    local record = fetch(self)
    if record and (record.state == "done" or record.state == "failed") then
      record = queue.link:complete(queue.name, record)
    end
    if not record then
      return support.raise("closed", ("%s has ended and is no longer kept; see the queue's `keep`"):format(self))
    end
    if record.state == "done" then return true, codec.decode(record.outcome) end
    if record.state == "failed" then return false, (outcome.decode_failure(record)) end
    if record.state == "cancelled" then break end
    if record.state == "waiting" then mind_long_wait(self, queue, weir.now() - began) end
    queue:await_change(bell, heard, misses, record.state == "running")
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
