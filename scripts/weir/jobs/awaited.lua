-- The jobs of one stored queue that tasks here are waiting for. One task looks for their ends on behalf of all, and
-- asks for them one by one only if some job has ended.
local Notifier = require "weir.jobs.store.notifier"
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local weir = require "weir"

-- Seconds. A worker that dies publishes nothing, and a store notices that only when it is asked something.
local LONGEST_PAUSE = not core.virtual_time and 1 or nil

-- Looking takes at most this share of the time, however many jobs are awaited.
local MAX_SHARE = 0.05

---@class weir.AwaitedJob
---@field notifier weir.Notifier
---@field token integer
---@field users integer
---@field outcome? string if it is known to be done

---@class weir.Awaited
---@field private queue weir.StoredQueueState
---@field private jobs table<integer, table<integer, weir.AwaitedJob>> by id and token
---@field private doubts weir.Notifier anything may have changed
---@field private poller? weir.Task
local Awaited = {}
Awaited.__index = Awaited

---@param queue weir.StoredQueueState
---@return weir.Awaited
function Awaited.new(queue) return setmetatable({ queue = queue, jobs = {}, doubts = Notifier.new() }, Awaited) end

---@param id integer
function Awaited:announce_end(id)
  for _, job in pairs(self.jobs[id] or {}) do
    job.notifier:notify()
  end
end

---@param result { id: integer, token: integer, outcome: string }
function Awaited:note_result(result)
  local job = self.jobs[result.id] and self.jobs[result.id][result.token]
  if job then job.outcome = result.outcome end
end

---@return boolean
function Awaited:is_empty() return next(self.jobs) == nil end

function Awaited:doubt() self.doubts:notify() end

---@private
---@async
function Awaited:look_at_each()
  local pages, page = {}, nil
  for id, by_token in pairs(self.jobs) do
    for token in pairs(by_token) do
      if not page or #page.ids == limits.MAX_JOBS then
        page = { ids = {}, tokens = {} }
        table.insert(pages, page)
      end
      page.ids[#page.ids + 1], page.tokens[#page.ids + 1] = id, token
    end
  end
  for _, request in ipairs(pages) do
    for _, id in ipairs(self.queue.client:call("poll", self.queue.name, request, 18 * #request.ids).ended) do
      self:announce_end(id)
    end
  end
end

---@private
---@async
function Awaited:poll()
  local topic, interest = self.queue:follow "ends"
  local _ <close> = interest
  local ends, misses, cost, heard = nil, 0, 0, self.doubts:count()
  while true do
    self.doubts:wait(heard, math.max(Notifier.pause(misses, topic, LONGEST_PAUSE), cost / MAX_SHARE))
    local is_doubted, began = self.doubts:count() ~= heard, weir.now()
    heard = self.doubts:count()
    local latest = self.queue.client:call("poll", self.queue.name)
    -- A queue that has been dropped counts its ends from 0 again.
    if latest.ends ~= ends or latest.is_empty or is_doubted then self:look_at_each() end
    ends, misses, cost = latest.ends, misses + 1, math.min(weir.now() - began, 1)
  end
end

---@private
---@async
function Awaited:keep_polling()
  pcall(self.poll, self)
  if self.poller == weir.current() then self.poller = nil end
  if not pcall(core.check_cancelled) then return end
  -- Each of them meets the error itself.
  for id in pairs(self.jobs) do
    self:announce_end(id)
  end
end

---Returns when the job may have ended.
---@async
---@param job weir.AwaitedJob
---@param heard integer
---@param longest? number
function Awaited:wait(job, heard, longest)
  if not self.poller or core.ending(self.poller) then
    ---@async
    self.poller = core.spawn_unwatched { function() self:keep_polling() end, name = "the watch on stored jobs" }
  end
  job.notifier:wait(heard, longest)
end

---@param id integer
---@param token integer
---@return weir.AwaitedJob to be passed to `leave`
function Awaited:join(id, token)
  local by_token = self.jobs[id] or {}
  local job = by_token[token] or { notifier = Notifier.new(), token = token, users = 0 }
  by_token[token], self.jobs[id], job.users = job, by_token, job.users + 1
  return job
end

---@param id integer
---@param job weir.AwaitedJob
function Awaited:leave(id, job)
  job.users = job.users - 1
  if job.users > 0 then return end
  self.jobs[id][job.token] = nil
  if not next(self.jobs[id]) then self.jobs[id] = nil end
  if next(self.jobs) or not self.poller then return end
  self.poller:cancel()
  self.poller = nil
end

return Awaited
