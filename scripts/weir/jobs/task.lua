-- The handle of a stored job. It holds only the id and the token: all else is read from the store when it is asked for.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local hooks = require "weir.flow.workflow_hooks"
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"
local support = require "weir.support"
local weir = require "weir"

local WARN_AFTER = 5 -- seconds

local Task = { __name = "weir.stored_task", __metatable = "weir.stored_task" }
local methods = {}

-- These tables keep what is private out of the handle's fields.
---@type table<table, weir.StoredQueueState>
local queues = setmetatable({}, { __mode = "k" })

---@type table<table, integer>
local tokens = setmetatable({}, { __mode = "k" })

-- For a child: gives its outcome by a durable wait, or nil outside its parent's handler.
---@type table<table, async fun(): boolean?, ...>
local durable_waits = setmetatable({}, { __mode = "k" })

local stored_task = {}

---@param self any
local function check_self(self)
  if not queues[self] then support.bad(self, "self", "a stored task (call its methods with ':')") end
end

local FIELDS = { state = true, name = true, key = true, attempts = true, traceback = true, progress = true }

---@async
---@param self weir.StoredTask
---@param op string
---@param request table
---@param size? integer
---@return any reply
local function ask(self, op, request, size)
  local queue = queues[self]
  request.id, request.token = self.id, tokens[self]
  local reply = queue.client:call(op, queue.name, request, size)
  if reply ~= "lost" then return reply end
  return support.raise("closed", ("%s is gone: the store '%s' has lost data"):format(self, queue.client.address))
end

---@async
---@param self weir.StoredTask
---@param is_whole? boolean
---@return weir.JobRecord|false
local function fetch(self, is_whole) return ask(self, "get", { is_whole = is_whole }) end

---@async
---@param key any
---@return any
function Task:__index(key)
  if not FIELDS[key] then return methods[key] end
  local record = ask(self, "get", { with_progress = key == "progress" or nil })
  if not record then return nil end
  if record.progress then return (codec.decode(record.progress)) end
  if key == "name" then return head.unpack(record.head).name end
  if key ~= "traceback" then return record[key] end
  if record.state ~= "failed" then return nil end
  if not record.arguments then record = fetch(self, true) end
  if not record then return nil end
  return (select(2, outcome.decode_failure(record)))
end

---@return string
function Task:__tostring() return ("job %d of '%s'"):format(self.id, queues[self].name) end

---@param other any
---@return boolean
function Task:__eq(other)
  if queues[self] ~= queues[other] then return false end
  return self.id == other.id and tokens[self] == tokens[other]
end

---@param self weir.StoredTask
---@param queue weir.StoredQueueState
---@param seconds number
local function mind_long_wait(self, queue, seconds)
  if weir.stopping() and core.acts_for_main() then core.raise_drained() end
  if seconds < WARN_AFTER or queue.warned or not queue:is_own() then return end
  queue.warned = true
  local warning = "weir: warning: a handler waits for %s, its own queue, and keeps its slot meanwhile; "
    .. "if all handlers do so, that job never starts. Push it with weir.jobs.current():push\n"
  io.stderr:write(present.lines(warning:format(self)))
end

---@async
---@param self weir.StoredTask
---@param awaited weir.AwaitedJob
---@return weir.JobRecord|false|nil nil if `awaited` has its outcome
local function await_end(self, awaited)
  local queue, began = queues[self], weir.now()
  while not awaited.outcome do
    local heard = awaited.notifier:count()
    local record = fetch(self)
    if not record or record.state ~= "waiting" and record.state ~= "running" then return record end
    if record.state == "waiting" then mind_long_wait(self, queue, weir.now() - began) end
    -- In a drain, a job that goes back to waiting ends main's wait.
    local is_draining, may_warn = weir.stopping() and core.acts_for_main(), not queue.warned and queue:is_own()
    local must_look = is_draining or may_warn
    queue.awaited:wait(awaited, heard, must_look and 1 or nil)
  end
end

---@async
---@param self weir.StoredTask
---@param ok? boolean
---@return boolean ok
---@return any ...
local function result_unless_given(self, ok, ...)
  if ok ~= nil then return ok, ... end
  local all = queues[self].awaited
  local awaited = all:join(self.id, tokens[self])
  -- Not <close>, which a script's coroutine skips when it dies.
  local has_ended, record = pcall(await_end, self, awaited)
  all:leave(self.id, awaited)
  if not has_ended then error(record, 0) end
  if awaited.outcome then return true, codec.decode(awaited.outcome) end
  if record and record.state ~= "cancelled" and not record.arguments then record = fetch(self, true) end
  if not record then
    return support.raise("closed", ("%s has ended and is no longer kept; see the queue's `keep`"):format(self))
  end
  if record.state == "done" then return true, codec.decode(record.outcome) end
  if record.state == "failed" then return false, (outcome.decode_failure(record)) end
  if record.state ~= "cancelled" then return result_unless_given(self) end -- it has been retried meanwhile
  return false, outcome.error("cancelled", "cancelled")
end

---@async
---@return boolean ok
---@return any ...
function methods:result()
  check_self(self)
  if durable_waits[self] then return result_unless_given(self, durable_waits[self]()) end
  return result_unless_given(self)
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
  ask(self, "cancel", {})
end

---@param name any
function stored_task.check_event_name(name)
  if type(name) ~= "string" or not name:find "^[^%c]+$" or #name > 200 then
    support.bad(name, "event name", "a string of 1 to 200 bytes, with no control character")
  end
end

---@async
---@param name string
---@param value any
---@param options? { unique: string|number? }
---@return boolean
function methods:send(name, value, options)
  check_self(self)
  stored_task.check_event_name(name)
  if value == nil then support.misuse "bad event value: nil is what `receive` gives after its timeout; send true" end
  local unique, bytes = support.options(options, { "unique" }).unique, codec.seal("value", value)
  unique = unique ~= nil and require("weir.jobs.plan").check_text(unique, "unique") or nil
  ---@async
  local function send(once)
    local request = { name = name, value = bytes, unique = unique or once }
    return ask(self, "send", request, #bytes)
  end
  if hooks.send_once then return hooks.send_once(name, send) end
  return send()
end

---@param value any
---@return weir.JobLink? link if the value is a stored task
---@return weir.StoredQueueState
function stored_task.link_to(value)
  local queue = queues[value]
  return queue and { queue = queue.name, id = value.id, token = tokens[value] }, queue
end

---@param queue weir.StoredQueueState
---@param id integer
---@param token integer
---@param durable_wait? async fun(): boolean?, ...
---@return weir.StoredTask
function stored_task.new(queue, id, token, durable_wait)
  local self = setmetatable({ id = id }, Task)
  queues[self], tokens[self], durable_waits[self] = queue, token, durable_wait
  return self
end

return stored_task
