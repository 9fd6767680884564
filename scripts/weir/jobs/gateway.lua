-- A store as other programs use it, through the shell or HTTP: jobs are named by queue and id, and values are JSON. It
-- creates no queue. Its refusals are errors of the kinds "invalid", "absent", "lost", "ended" and "full".
local State = require "weir.jobs.queue_state"
local codec = require "weir.driver.codec"
local core = require "weir.core"
local from_json = require "weir.jobs.from_json"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local present = require "weir.common.present"
local stored_task = require "weir.jobs.task"
local support = require "weir.support"
local view = require "weir.jobs.view"
local weir = require "weir"

local NO_VALUES = codec.seal "value"

---@class weir.Gateway
---@field private client weir.StoreClient
---@field private queues table<string, weir.StoredQueueState>
local Gateway = {}
Gateway.__index = Gateway

---@param client weir.StoreClient
---@return weir.Gateway
function Gateway.new(client) return setmetatable({ client = client, queues = {} }, Gateway) end

---@param kind string
---@param format string
---@return any never
local function refuse(kind, format, ...) error(outcome.error(kind, support.mask(format:format(...)))) end

---Calls a function that checks the caller's input, so that what it raises is a refusal.
---@param fn function
---@return any
---@return any
function Gateway.checked(fn, ...)
  local ok, result, more = pcall(fn, ...)
  if ok then return result, more end
  local is_bad_input = type(result) == "string" and result ~= "not enough memory" or result.kind == "parse"
  return is_bad_input and refuse("invalid", "%s", core.error_text(result)) or error(result, 0)
end

---@private
---@param name string
---@return weir.StoredQueueState
function Gateway:state_of(name)
  self.queues[name] = self.queues[name] or State.new(self.client, name)
  return self.queues[name]
end

---@async
---@param name string
function Gateway:check_queue(name)
  for _, known in ipairs(self.client:call "queues") do
    if known == name then return end
  end
  refuse("absent", "there is no queue '%s'; a script creates one with store:queue", name)
end

---@param job { queue: string, id: integer }
---@param reply any
---@return weir.JobRecord
local function found(job, reply)
  if reply == "lost" then refuse("lost", "job %d of '%s' is gone: the store has lost data", job.id, job.queue) end
  return reply or refuse("absent", "there is no job %d in '%s', or it is no longer kept", job.id, job.queue)
end

---Without its token, an id may name a later job if the store has lost data.
---@async
---@param queue string
---@param id integer
---@param token? string
---@return weir.JobLink
function Gateway:find(queue, id, token)
  local digits = token and token:match(("^(%%x+)%%-%d$"):format(id))
  if token and (not digits or #digits > 14) then refuse("invalid", "bad job token: it is not one of job %d", id) end
  self:check_queue(queue)
  local job = { queue = queue, id = id, token = digits and tonumber(digits, 16) }
  job.token = found(job, self.client:call("get", queue, { id = id, token = job.token })).token
  return job
end

---@private
---@async
---@param queue string
---@param needs { queue: string?, id: integer }[]
---@return weir.JobLink[]?
function Gateway:find_needs(queue, needs)
  if not needs[1] then return nil end
  local lookups <close> = weir.queue { limit = 100 }
  ---@async
  local function look_up(need)
    local link = { queue = need.queue or queue, id = need.id }
    local record = self.client:call("get", link.queue, { id = need.id })
    link.token = record and record.token
    return link
  end
  local links = lookups:map(needs, look_up)
  for _, link in ipairs(links) do
    if not link.token then refuse("invalid", "bad needs: there is no job %d in '%s'", link.id, link.queue) end
  end
  return links
end

---Stores a job if the queue has room.
---@async
---@param queue string
---@param request any `job`, `arguments` and the options, as JSON gives them
---@return weir.JobLink
---@return boolean is_new else it is the job that already had the `unique`
function Gateway:push(queue, request)
  local push = Gateway.checked(from_json.push, request)
  local maker = Gateway.checked(plan.maker, push.job, self.client)
  local new, size = Gateway.checked(maker.make, table.unpack(push.arguments))
  self:check_queue(queue)
  local needs, token = self:find_needs(queue, push.needs), State.new_token()
  size = size + #maker.head + self.client.OVERHEAD * #push.needs
  local reply =
    self.client:call("push", queue, { jobs = { new }, head = maker.head, token = token, needs = needs }, size)
  if reply.bad_cost then refuse("invalid", "bad cost: %s in queue '%s'", reply.bad_cost, queue) end
  if reply.gone_need then refuse("invalid", "bad needs: job %d is no longer kept", push.needs[reply.gone_need].id) end
  if reply.count == 0 then
    refuse("full", reply.is_full and "the store of '%s' is full" or "queue '%s' is full", queue)
  end
  return { queue = queue, id = reply.id, token = reply.token }, reply.token == token
end

---@param job { state: string }
---@return boolean
function Gateway.has_ended(job) return job.state ~= "waiting" and job.state ~= "running" end

---Returns once the job has ended or is gone, or a drain has begun.
---@async
---@param job weir.JobLink
function Gateway:wait(job)
  local all = self:state_of(job.queue).awaited
  local awaited = all:join(job.id, job.token)
  local _ <close> = setmetatable({}, { __close = function() all:leave(job.id, awaited) end })
  while not weir.stopping() do
    local heard = awaited.notifier:count()
    if self.client:call("poll", job.queue, { ids = { job.id }, tokens = { job.token } }).ended[1] then return end
    all:wait(awaited, heard)
  end
end

---@async
---@param job weir.JobLink
---@return weir.JobRecord
function Gateway:read(job)
  local record = self.client:call("get", job.queue, { id = job.id, token = job.token, with_progress = true })
  if found(job, record).arguments then return record end
  local whole = found(job, self.client:complete(job.queue, record))
  whole.progress = record.progress
  return whole
end

---@param bytes string
---@return any[] values with null for nil
function Gateway.values(bytes)
  local list = table.pack(codec.decode(bytes))
  for position = 1, list.n do
    if list[position] == nil then list[position] = weir.json.null end
  end
  list.n = nil
  return weir.json.array(list)
end

---@param shown table
---@param field string
---@param read fun(stored: string): any
---@param stored? string|false
local function set_exactly(shown, field, read, stored)
  if not stored then return end
  local ok, problem = pcall(function()
    shown[field] = read(stored)
    if shown[field] ~= nil then weir.json.encode(shown[field]) end
  end)
  if ok then return end
  if problem == "not enough memory" then error(problem, 0) end
  shown.omitted = shown.omitted or {}
  shown[field], shown.omitted[field] = nil, present.plain(core.error_text(problem))
end

---The job as `weir jobs show` has it, but with its own values as they are. One that JSON cannot hold is left out, and
---`omitted` says why.
---@async
---@param job weir.JobLink
---@return table
function Gateway:describe(job)
  local record = self:read(job)
  local arguments, progress, results = record.arguments, record.progress, record.state == "done" and record.outcome
  record.arguments, record.progress, record.outcome = NO_VALUES, nil, results and NO_VALUES or record.outcome
  local shown = view.of(job.queue, record, self.client:call("inspect", job.queue, { id = job.id }))
  shown.token = view.token_of(job)
  set_exactly(shown, "arguments", Gateway.values, arguments)
  set_exactly(shown, "results", Gateway.values, results)
  set_exactly(shown, "progress", codec.decode, progress)
  set_exactly(shown, "queue", tostring, job.queue)
  set_exactly(shown, "key", tostring, record.key)
  set_exactly(shown, "unique", tostring, record.unique)
  return shown
end

---Stores an event.
---@async
---@param job weir.JobLink
---@param name string
---@param value any
---@param unique? string
---@return boolean is_new else the job has had an event with that `unique`
function Gateway:send(job, name, value, unique)
  Gateway.checked(stored_task.check_event_name, name)
  if unique == "" then refuse("invalid", "bad unique: it is empty") end
  local bytes = Gateway.checked(codec.seal, "value", value)
  local request = { id = job.id, token = job.token, name = name, value = bytes, unique = unique, tells_repeat = true }
  local reply = self.client:call("send", job.queue, request, #bytes)
  if not reply then refuse("ended", "job %d of '%s' has ended, so it takes no event", job.id, job.queue) end
  return found(job, reply) == true
end

---A job that is cancelled already stays so. A running one ends when its worker lets go of it.
---@async
---@param job weir.JobLink
function Gateway:cancel(job)
  if self.client:call("cancel", job.queue, { id = job.id, token = job.token }) then return end
  local state = found(job, self.client:call("get", job.queue, { id = job.id, token = job.token })).state
  if state == "done" or state == "failed" then
    refuse("ended", "job %d of '%s' cannot be cancelled: it is %s", job.id, job.queue, state)
  end
end

return Gateway
