-- The way to a store's thread. Requests that are made while one load is under way go together in the next, and so
-- share a commit. The first task to join a load carries it.
local core = require "weir.core"
local open_links = require "weir.jobs.open_links"
local pool = require "weir.threads.pool"
local support = require "weir.support"
local weir = require "weir"

local RETRY_PAUSE, LONG_SILENCE = 0.1, 3

-- The thread holds only copies of a load, so it may have as much as its caller, and little is charged for it.
local THREAD_CHARGE = 1 << 20

---@class weir.RequestLoad
---@field requests weir.StoreRequest[]
---@field wakes function[]
---@field arrived boolean
---@field ok boolean
---@field answers any a list of weir.Answer, with false for what is to be asked again; or the error
---@field away? string

---@class weir.Link
---@field address string
---@field closed boolean
---@field news? weir.News
---@field private thread weir.DriverPool
---@field private boarding weir.RequestLoad|false
---@field private latest weir.RequestLoad|false
---@field private away boolean
---@field private silent_since? number
---@field private serial integer
---@field private repeating table<weir.StoreRequest, true> those that may come again
---@field private is_impatient? boolean
---@field private read_trade? fun(reply: any): weir.Trade
local Link = {}
Link.__index = Link

local opened_count = 0

---The backend's module, the address for it, and the address for messages.
---@param address string
---@return string
---@return any
---@return string
local function choose_backend(address)
  support.path(address, "store")
  if address:lower():find "^rediss?:" then
    local place = require "weir.jobs.redis.url"(address)
    return "weir.jobs.redis", place, place.shown
  end
  local scheme = address:match "^(%a[%w+.-]*)://"
  if scheme then support.misuse(("bad store: weir has no store for %s:// addresses"):format(scheme)) end
  require "weir.driver.sqlite" -- if it is missing, that is said at the caller's line
  return "weir.jobs.sqlite", address, address
end

---@private
---@async
---@param module string
---@param place any
---@param create boolean
function Link:connect(module, place, create)
  pool.call(self.thread, nil, "open", module, place, { create = create, full_sync = core.full_sync })
  if module ~= "weir.jobs.redis" then return end
  self.read_trade, self.is_impatient = require("weir.jobs.redis.wire").read_trade, not create
  self:call "queues"
  self.is_impatient = false
  -- Listening is I/O, which would stop a virtual clock.
  if not core.virtual_time then self.news = require("weir.jobs.redis.news").new(place) end
end

---@async
---@param address string
---@param create boolean else a store that is not there, or is away, is an error
---@return weir.Link
function Link.open(address, create)
  local module, place, shown = choose_backend(address)
  local _, cap = weir.memory()
  local self = setmetatable({ address = shown, closed = false, boarding = false, latest = false, away = false }, Link)
  self.serial, self.repeating = 0, setmetatable({}, { __mode = "k" })
  self.thread = pool.start("weir.jobs.keeper", { size = 1, memory = cap, charged = THREAD_CHARGE, is_private = true })
  local opened, err = pcall(self.connect, self, module, place, create)
  if not opened then
    self.thread:close(true)
    error(err, 0)
  end
  opened_count = opened_count + 1
  open_links[self] = opened_count
  return self
end

---@async
---@param load weir.RequestLoad
local function await_arrival(load)
  if not load.arrived then core.suspend(function(wake) table.insert(load.wakes, wake) end, "its job store") end
end

---Says once that the store is away, and returns why.
---@private
---@param unanswered_since number|false if a load has got no answer at all
---@param reason? string
---@return string?
function Link:note_absence(unanswered_since, reason)
  if not unanswered_since then
    self.silent_since, self.away = nil, false
    return nil
  end
  self.silent_since = self.silent_since or unanswered_since
  reason = reason or weir.now() - self.silent_since > LONG_SILENCE and "it does not answer" or nil
  if not reason then return nil end
  if self.is_impatient then support.raise("io", ("cannot open '%s': %s"):format(self.address, reason)) end
  if not self.away then io.stderr:write(support.mask(("weir: waiting for '%s': %s\n"):format(self.address, reason))) end
  self.away = true
  return reason
end

---@private
---@async
---@param load weir.RequestLoad
---@param previous weir.RequestLoad|false
---@return (weir.Answer|false)[]
function Link:carry(load, previous)
  if previous then await_arrival(previous) end
  weir.yield() -- others that are ready may have requests too
  if self.boarding == load then self.boarding = false end
  local floor, began = load.requests[1].serial or 0, weir.now()
  for request in pairs(self.repeating) do
    floor = math.min(floor, request.serial)
  end
  local now = core.virtual_time and weir.time() or nil
  local answers, away = pool.call(self.thread, nil, "apply", load.requests, now, floor)
  local is_silent = true
  for position, answer in ipairs(answers) do
    is_silent, self.repeating[load.requests[position]] = is_silent and not answer, not answer or nil
  end
  load.away = self:note_absence(is_silent and began, away)
  return answers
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
  load = { requests = { request }, wakes = {}, arrived = false, ok = false, answers = false }
  self.boarding, self.latest = not alone and load, load
  load.ok, load.answers = pcall(self.carry, self, load, previous)
  load.arrived = true
  if self.boarding == load then self.boarding = false end
  if self.latest == load then self.latest = false end
  for _, wake in ipairs(load.wakes) do
    wake()
  end
  return load, 1
end

function Link:raise_closed() support.raise("closed", ("the job store '%s' is closed"):format(self.address)) end

---Runs one of weir.StoreOperations. Cancellation does not cut a request short that is answered promptly, so the caller
---learns what it has changed. If the store is slow or away it does, and the request may or may not take effect.
---@async
---@param operation string
---@param queue? string
---@return any
function Link:call(operation, queue, ...)
  self.serial = self.serial + 1
  local request = { serial = self.serial, operation, queue, ... }
  local alone = operation == "get" and request[4] == true
  while true do
    core.check_cancelled()
    if self.closed then self:raise_closed() end
    local load, position = weir.shield(self.ride, self, request, alone)
    local answer = load.ok and load.answers[position] or not load.ok and { error = load.answers }
    if answer and answer.error then error(answer.error, 0) end
    if answer and operation == "trade" and self.read_trade then return self.read_trade(answer.reply) end
    if answer then return answer.reply end
    weir.sleep(load.away and RETRY_PAUSE or 0)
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
  if self.news then self.news:close() end
  self.thread:close()
end

Link.__close = function(self) weir.shield(self.close, self) end

return Link
