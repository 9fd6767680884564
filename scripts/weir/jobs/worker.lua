-- sq:work. One task trades with the store: the jobs that have ended, for as many new ones as it has slots free.
-- Each job is a task of an ordinary queue.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local present = require "weir.common.present"
local retry = require "weir.flow.retry"
local rules = require "weir.jobs.rules"
local weir = require "weir"

-- Seconds that a worker which is being stopped waits for a store that is away.
local LEAVING_PATIENCE = 3

---@class weir.HeldJob: weir.ClaimedJob
---@field worker integer under whose lease
---@field task weir.Task
---@field retry? number|weir.RetryPolicy
---@field pause? number before its retry, once it has failed
---@field hold? number for its key or queue, likewise

---@class weir.Worker
---@field queue weir.StoredQueueState
---@field slots weir.Queue
---@field handlers table<string, weir.Chain>
---@field lease number
---@field until_empty boolean
---@field private id? integer
---@field private plans table<string, weir.BoundPlan>
---@field private held table<integer, weir.HeldJob> by tag
---@field private last_tag integer
---@field private reports weir.JobReport[] not yet in the store
---@field private ring function
---@field private is_unsure boolean a lack of memory may have lost it jobs that the store has given it
local Worker = {}
Worker.__index = Worker

---@param settings table the public fields
---@return weir.Worker
function Worker.new(settings)
  local self = setmetatable(settings, Worker)
  self.plans, self.held, self.last_tag, self.reports = setmetatable({}, { __mode = "v" }), {}, 0, {}
  self.ring, self.is_unsure = function() self.queue.work:ring() end, false
  self.slots:on("failed", function() return true end) -- the store keeps it
  return self
end

---Another attempt would only end the same way.
---@param job weir.HeldJob
---@return string
local function encode_results(job, ...)
  local policy = job.retry
  job.retry = nil
  local bytes = codec.store("result", ...)
  job.retry = policy
  return bytes
end

---@private
---@async
---@param job weir.HeldJob
---@param steps weir.BoundPlan
---@return string results
function Worker:run_steps(job, steps)
  local bytes = (self.queue.link:complete(self.queue.name, job) or job).arguments
  for step = job.step, #steps do
    if step > job.step then
      local next_step =
        { id = job.id, name = job.name, plan = job.plan, pushed = job.pushed, step = step, arguments = bytes }
      if not self.queue.link:call("advance", self.queue.name, job.worker, next_step) then job.task:cancel() end
    end
    core.check_cancelled()
    bytes = encode_results(job, steps[step](codec.decode(bytes)))
  end
  return bytes
end

---@private
---@async
---@param job weir.HeldJob
---@return string results
function Worker:attempt(job)
  local steps = self.plans[job.plan] or plan.bind(job.plan, self.handlers)
  self.plans[job.plan], job.retry = steps, steps.retry
  if steps.timeout then return weir.timeout(steps.timeout, self.run_steps, self, job, steps) end
  return self:run_steps(job, steps)
end

---@async
---@param job weir.HeldJob
---@param err any
local function weigh_failure(job, err)
  local hold = type(err) == "table" and err.retry_after
  job.hold = type(hold) == "number" and hold > 0 and hold or nil
  job.pause = job.retry and retry.pause(job.retry, err, job.failures + 1)
end

---The body of a job's task.
---@private
---@async
---@param job weir.HeldJob
---@return string results
function Worker:perform(job)
  weir.defer(self.ring)
  local ok, result = xpcall(self.attempt, core.note_error, self, job)
  if ok then return result end
  -- An error is the script's own value, and even looking at it may raise.
  xpcall(weigh_failure, function() end, job, result)
  if job.pause then core.count_as_retry(result, job.pause) end
  return core.rethrow(result)
end

---A task that has run out of memory may not have got as far as its job's retry policy.
---@private
---@async
---@param job weir.HeldJob
---@param err any
function Worker:weigh_again(job, err)
  job.retry = (self.plans[job.plan] or plan.bind(job.plan, self.handlers)).retry
  weigh_failure(job, err)
end

---@private
---@async
---@param job weir.HeldJob
---@return weir.JobReport
function Worker:report_failure(job)
  local _, err = job.task:result()
  if not job.pause and type(err) == "table" and rawget(err, "kind") == "memory" then
    local _, problem = pcall(self.weigh_again, self, job, err)
    if problem == "not enough memory" then error(problem, 0) end
  end
  local traceback, attempt = job.task.traceback or "", job.failures + 1
  if not job.pause then
    local heading = ("weir: job %d (%s) of '%s' failed"):format(job.id, job.name, self.queue.name)
    local attempts = attempt > 1 and (" after %d attempts"):format(attempt) or ""
    local text = ("%s%s: %s\n%s"):format(
      heading,
      attempts,
      core.error_text(err),
      traceback:find "\n" and traceback or ""
    )
    io.stderr:write(present.lines(text:gsub("\n?$", "\n", 1)))
  end
  return {
    id = job.id,
    state = "failed",
    outcome = outcome.encode_failure(err, traceback),
    pause = job.pause,
    hold = job.hold,
  }
end

---@private
---@async
---@param job weir.HeldJob
---@param state weir.MemberState
function Worker:note_end(job, state)
  if job.worker ~= self.id then return end
  local report = state == "failed" and self:report_failure(job)
    or { id = job.id, state = state, outcome = state == "done" and job.task:await() or nil }
  table.insert(self.reports, report)
end

---@private
---@async
---@param most integer
---@return weir.Trade
function Worker:trade(most)
  local queue = self.queue
  local trade = queue.link:call("trade", queue.name, self.id, self.reports, most)
  for _, report in ipairs(self.reports) do
    queue:announce_end(report.id)
  end
  self.reports = {}
  return trade
end

---@private
function Worker:give_up_lease()
  local warning =
    "weir: a worker of '%s' has outlived its lease; its jobs went to others, and its results are refused\n"
  io.stderr:write(warning:format(present.line(self.queue.name)))
  for _, job in pairs(self.held) do
    job.task:cancel()
  end
  self.id = nil
end

---@private
---@async
---@param group weir.Group
---@param trade weir.Trade
function Worker:take_on(group, trade)
  local cancelled = {}
  for _, id in ipairs(trade.cancelled) do
    cancelled[id] = true
  end
  for _, job in pairs(trade.cancelled[1] and self.held or {}) do
    if cancelled[job.id] and job.task.state == "waiting" then self.ring() end -- it has no cleanup yet to do that
    if cancelled[job.id] then job.task:cancel() end
  end
  for _, job in ipairs(trade.jobs) do
    ---@cast job weir.HeldJob
    self.last_tag, job.worker = self.last_tag + 1, self.id
    ---@async
    local function body() return self:perform(job) end
    -- Both fields are made first, so that no task runs that is not in `held`.
    job.task = false ---@diagnostic disable-line: assign-type-mismatch
    self.held[self.last_tag] = job
    job.task = group:push(self.last_tag, { body, name = job.name, key = job.key }, job.id)
  end
  if trade.jobs[1] then self.queue.room:ring() end
end

---Hands in what has ended by itself, and gives the rest back. If the store cannot be told, the lease runs out.
---@private
---@async
function Worker:leave()
  if not self.id then return end
  for _, job in pairs(self.held) do
    if job.task and job.task.state ~= "cancelled" then pcall(self.note_end, self, job, job.task.state) end
  end
  if self.reports[1] then pcall(weir.timeout, LEAVING_PATIENCE, self.trade, self, 0) end
  pcall(weir.timeout, LEAVING_PATIENCE, self.queue.link.call, self.queue.link, "resign", self.queue.name, self.id)
  self.ring()
end

---Puts `held` right after a lack of memory. An answer of the store may have been lost too, so the worker takes no more
---jobs until those that it knows of have ended. It then resigns, which gives any others back, and enlists again.
---@private
---@async
function Worker:recover()
  self.is_unsure = true
  for tag, job in pairs(self.held) do
    local state = job.task and core.ending(job.task)
    if state then self:note_end(job, state) end
    if state or not job.task then self.held[tag] = nil end
  end
end

---@private
---@async
---@param group weir.Group
---@param topic? weir.Topic
function Worker:serve(group, topic)
  local queue, misses = self.queue, 0
  while true do
    core.check_cancelled() -- or the jobs that were cancelled with it would be reported as such
    local heard = queue.work:count()
    for _, tag, state in group.poll, group do
      if self.held[tag] then self:note_end(self.held[tag], state) end
      self.held[tag] = nil
    end
    if weir.stopping() and not next(self.held) then return end
    if self.is_unsure and not next(self.held) then
      if self.id and not self:trade(0).lost then queue.link:call("resign", queue.name, self.id) end
      self.id, self.is_unsure = nil, false
    end
    self.id = self.id or queue.link:call("enlist", queue.name, self.lease)
    local free = (weir.stopping() or self.is_unsure) and 0 or self.slots:limit() - #self.slots
    misses = self.reports[1] and 0 or misses + 1
    local wanted = math.max(math.min(free, rules.MOST_AT_ONCE), 0)
    local trade = self:trade(wanted)
    if trade.lost then
      self:give_up_lease()
    else
      self:take_on(group, trade)
      if self.until_empty and trade.unfinished == 0 then return end
      if trade.jobs[1] then misses = 0 end
      local longest = #trade.jobs < wanted and trade.wait or #trade.jobs == wanted and wanted < free and 0 or nil
      if longest ~= 0 then queue.work:wait(heard, misses, topic, longest) end
    end
  end
end

---@async
function Worker:run()
  weir.defer(function() self:leave() end)
  local group <close> = core.group(self.slots)
  group:promise(nil)
  local topic, interest = self.queue:follow "work"
  local _ <close> = interest
  local has_begun = false
  ---@async
  local function serve()
    if has_begun then self:recover() end
    has_begun = true
    self:serve(group, topic)
  end
  core.persist(serve)
end

return Worker
