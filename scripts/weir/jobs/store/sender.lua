-- Carries requests to a backend. Those that are made while one batch is under way go together in the next, and so share
-- a commit. A request that has got no answer goes again with the same serial number, so it acts once.
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local support = require "weir.support"
local weir = require "weir"

local stderr = io.stderr

-- Seconds: how long a cancellation waits for an answer, and the pauses of a store that is away.
local PROMPT, RETRY_PAUSE, CHECK_PAUSE = 0.2, 0.1, 5

-- A worker waits these out, since it must not lose what it has to report.
local PASSING = { ENOSPC = true, EDQUOT = true, EFBIG = true, EMFILE = true, ENFILE = true }

local LABEL = "its job store"

---@class weir.Call
---@field request weir.StoreRequest
---@field size number a large one goes alone
---@field is_patient boolean
---@field state "new"|"sent"|"answered"|"failed"|"abandoned"
---@field result any
---@field wake function|false
---@field is_withdrawn? true it is not to be sent again
---@field sender weir.Sender

---@class weir.Sender
---@field apply async fun(batch: weir.StoreBatch): weir.StoreAnswer?, string?
---@field on_answer fun(answer: weir.StoreAnswer)
---@field address string
---@field client string
---@field is_impatient? boolean a store that is away is an error
---@field package calls table<integer, weir.Call> by serial number, from `first` to `last`
---@field package open_count integer
---@field package task weir.Task|false
---@field private first integer
---@field private last integer
---@field private batch_count integer
---@field private is_away boolean
---@field private is_sending boolean
local Sender = {}
Sender.__index = Sender

---@param self table the public fields
---@return weir.Sender
function Sender.new(self)
  self.calls, self.first, self.last, self.open_count = {}, 1, 0, 0
  self.batch_count, self.task, self.is_away, self.is_sending = 0, false, false, false
  return setmetatable(self, Sender)
end

---Never allocates.
---@param call weir.Call
---@param state "answered"|"failed"|"abandoned"
---@param result any
local function settle(call, state, result)
  local self = call.sender
  if not self.calls[call.request.serial] then return end
  self.calls[call.request.serial], self.open_count = nil, self.open_count - 1
  call.state, call.result = state, result
  if call.wake then call.wake() end
end

---@private
---@return weir.Call[]
---@return weir.StoreBatch
function Sender:next_batch()
  while self.first <= self.last and not self.calls[self.first] do
    self.first = self.first + 1
  end
  self.batch_count = self.batch_count + 1
  local calls, size = {}, 0
  local batch = { requests = {}, client = self.client, number = self.batch_count }
  batch.now = core.virtual_time and weir.time() or nil
  for serial = self.first, self.last do
    local call = self.calls[serial]
    if call then
      size = size + call.size
      if calls[1] and (size > limits.MAX_BYTES or #calls == limits.MAX_JOBS) then break end
      if call.state == "sent" then batch.repeats = true end
      calls[#calls + 1], batch.requests[#calls + 1], call.state = call, call.request, "sent"
    end
  end
  return calls, batch
end

---@private
---@async
---@param reason? string
function Sender:wait_out(reason)
  if reason and not self.is_away then
    self.is_away = true
    stderr:write(support.mask(("weir: waiting for '%s': %s\n"):format(self.address, reason)))
  end
  weir.sleep(reason and RETRY_PAUSE or 0)
end

---@private
---@async
function Sender:send_batch()
  local calls, batch = self:next_batch()
  self.is_sending = true
  local ok, answer, away = pcall(self.apply, batch)
  self.is_sending = false
  if ok and answer then
    self.is_away = false
    for position, call in ipairs(calls) do
      settle(call, "answered", answer.replies[position])
    end
    return self.on_answer(answer)
  end
  core.check_cancelled()
  if ok and away and self.is_impatient then
    ok, answer = pcall(support.raise, "io", ("cannot open '%s': %s"):format(self.address, away))
  end
  for _, call in ipairs(calls) do
    if call.is_withdrawn then settle(call, "abandoned", false) end
  end
  if ok then return self:wait_out(away) end
  local is_passing, is_waiting = type(answer) == "table" and PASSING[answer.code], false
  for _, call in ipairs(calls) do
    if is_passing and call.is_patient then
      is_waiting = true
    else
      settle(call, "failed", answer)
    end
  end
  if is_waiting then self:wait_out(answer.message:match ".*': (.*)" or answer.message) end
end

---@private
---@async
function Sender:send_all()
  weir.yield() -- others that are ready may have requests too
  while self.open_count > 0 do
    self:send_batch()
    weir.yield()
  end
end

---A halt or a lack of memory may end the task. The callers then start another.
---@param self weir.Sender
function Sender:__close()
  self.task = false
  for _, call in pairs(self.calls) do
    if call.wake then call.wake() end
  end
end

---@async
---@param self weir.Sender
local function run(self)
  local _ <close> = self
  local ok, err = pcall(self.send_all, self) ---@diagnostic disable-line: invisible
  if ok or not pcall(core.check_cancelled) then return end
  for _, call in pairs(self.calls) do
    settle(call, "failed", err)
  end
end

---@async
---@param call weir.Call
---@param longest number
local function await(call, longest)
  local self = call.sender
  if not self.task or core.ending(self.task) then
    ---@async
    self.task = core.spawn_unwatched { function() run(self) end, name = "the requests to a job store" }
  end
  core.suspend(function(wake) call.wake = wake end, LABEL, "callback", longest)
end

---@async
---@param call weir.Call
local function await_answer(call)
  weir.shield(await, call, PROMPT)
  while call.state == "new" or call.state == "sent" do
    core.check_cancelled()
    await(call, CHECK_PAUSE)
  end
end

---@async
---@param call weir.Call
local function withdraw(call)
  call.is_withdrawn = true
  weir.shield(await, call, PROMPT)
end

---Cancellation waits a moment for the batch that is under way, so the caller learns what it has changed. Only if the
---store does not answer by then may the request take effect unseen.
---@async
---@param request weir.StoreRequest
---@param size number
---@param is_patient boolean
---@return any reply
function Sender:call(request, size, is_patient)
  local call = {
    request = request,
    size = size,
    is_patient = is_patient,
    state = "new",
    result = false,
    wake = false,
    sender = self,
  }
  request.serial = self.last + 1
  self.calls[request.serial] = call
  self.last, self.open_count = request.serial, self.open_count + 1
  -- Not <close>, which a script's coroutine skips when it dies.
  local ok, err = pcall(await_answer, call)
  if call.state == "sent" and self.is_sending then pcall(withdraw, call) end
  if call.state == "answered" then return call.result end
  settle(call, "abandoned", false)
  if self.open_count == 0 and self.task and not ok then self.task:cancel() end
  error(call.state == "failed" and call.result or err, 0)
end

---Fails the calls that are not answered promptly. Call it shielded.
---@async
---@param err any
function Sender:close(err)
  local task = self.task
  if task then pcall(weir.timeout, PROMPT, core.join, task) end
  for _, call in pairs(self.calls) do
    settle(call, "failed", err)
  end
  task = self.task
  if not task then return end
  task:cancel()
  core.join(task)
end

return Sender
