-- The handle of a stored job. It holds only the id and the token: all else is read from the store when it is asked for.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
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

---@type table<table, integer>
local tokens = setmetatable({}, { __mode = "k" })

---@param self any
local function check_self(self)
  if not queues[self] then support.bad(self, "self", "a stored task (call its methods with ':')") end
end

local FIELDS = { state = true, name = true, key = true, attempts = true, traceback = true }

---@async
---@param self weir.StoredTask
---@param is_whole? boolean
---@return weir.JobRecord|false
local function fetch(self, is_whole)
  local queue = queues[self]
  local record = queue.client:call("get", queue.name, { id = self.id, token = tokens[self], is_whole = is_whole })
  if record ~= "lost" then return record end
  return support.raise("closed", ("%s is gone: the store '%s' has lost data"):format(self, queue.client.address))
end

---@async
---@param key any
---@return any
function Task:__index(key)
  if not FIELDS[key] then return methods[key] end
  local record = fetch(self)
  if record and key == "name" then return head.unpack(record.head).name end
  if not record or key ~= "traceback" then return record and record[key] or nil end
  record = record.state == "failed" and (record.arguments and record or fetch(self, true))
  return record and select(2, outcome.decode_failure(record)) or nil
end

---@return string
function Task:__tostring() return ("job %d of '%s'"):format(self.id, queues[self].name) end

---@param other any
---@return boolean
function Task:__eq(other) return queues[self] == queues[other] and self.id == other.id and tokens[self] == tokens[other] end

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
---@param self weir.StoredTask
---@param awaited weir.AwaitedJob
---@return weir.JobRecord|false
local function await_end(self, awaited)
  local queue, began = queues[self], weir.now()
  while true do
    local heard = awaited.notifier:count()
    local record = fetch(self)
    if not record or record.state ~= "waiting" and record.state ~= "running" then return record end
    if record.state == "waiting" then mind_long_wait(self, queue, weir.now() - began) end
    -- In a drain, a job that goes back to waiting ends main's wait.
    local must_look = weir.stopping() and core.acts_for_main() or not queue.warned and queue:is_own()
    queue.awaited:wait(awaited, heard, must_look and 1 or nil)
  end
end

---@async
---@return boolean ok
---@return any ...
function methods:result()
  check_self(self)
  local all = queues[self].awaited
  local awaited = all:join(self.id, tokens[self])
  -- Not <close>, which a script's coroutine skips when it dies.
  local ok, record = pcall(await_end, self, awaited)
  all:leave(self.id, awaited)
  if not ok then error(record, 0) end
  if record and record.state ~= "cancelled" and not record.arguments then record = fetch(self, true) end
  if not record then
    return support.raise("closed", ("%s has ended and is no longer kept; see the queue's `keep`"):format(self))
  end
  if record.state == "done" then return true, codec.decode(record.outcome) end
  if record.state == "failed" then return false, (outcome.decode_failure(record)) end
  if record.state ~= "cancelled" then return methods.result(self) end -- it has been retried meanwhile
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
  queue.client:call("cancel", queue.name, { id = self.id, token = tokens[self] })
end

---@param queue weir.StoredQueueState
---@param id integer
---@param token integer
---@return weir.StoredTask
local function new(queue, id, token)
  local self = setmetatable({ id = id }, Task)
  queues[self], tokens[self] = queue, token
  return self
end

return new
