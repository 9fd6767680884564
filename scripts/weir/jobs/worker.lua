-- sq:work. One task reports the jobs that have ended, and claims as many new ones as it has slots free. Each job is a
-- task of an ordinary queue.
local Notifier = require "weir.jobs.store.notifier"
local Parked = require "weir.jobs.workflow.parked"
local attempt = require "weir.jobs.attempt"
local core = require "weir.core"
local fs_driver = require "weir.driver.fs"
local head = require "weir.jobs.head"
local limits = require "weir.jobs.rules.limits"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local present = require "weir.common.present"
local support = require "weir.support"
local weir = require "weir"

local stderr = io.stderr

-- Seconds that a worker which is being stopped waits for a store that is away.
local LEAVING_PATIENCE = 3

-- A report that has run out of memory this often in a row will never fit.
local MAX_TRIES = 20

local NONE = {}

---@class weir.HeldJob: weir.ClaimedJob
---@field worker string under whose lease
---@field owner weir.Worker
---@field claim weir.Claim|{ received: number }
---@field name string
---@field step integer of its plan
---@field run? weir.Run
---@field is_parked? true see workflow/parked.lua
---@field parked_at? number
---@field own_mark? string this worker's line of `mark`
---@field has_slots? boolean while it is parked, the branches of its `map` have slots of a queue
---@field timeout? number
---@field began number
---@field set_time_left? fun(seconds: number)
---@field task weir.Task
---@field retry? number|weir.RetryPolicy
---@field pause? number before its retry, once it has failed
---@field hold? number for which its failure holds back its key or queue
---@field handlers? string that its next step needs, if this worker lacks one

---@class weir.Worker
---@field queue weir.StoredQueueState
---@field slots weir.Queue
---@field handlers table<string, weir.Chain>
---@field lease number
---@field until_empty boolean
---@field plans table<string, weir.BoundPlan>
---@field notify function
---@field has_fixed_limit boolean
---@field parked weir.ParkedJobs
---@field id? string
---@field private topic? weir.Topic
---@field private complaints table<string, true> the schedules that it has failed to fire
---@field package news weir.Notifier
---@field private held table<integer, weir.HeldJob> by tag
---@field private holding integer how many jobs of `held` are under the present lease
---@field private last_tag integer
---@field private reports weir.JobReport[] not yet in the store
---@field private tries integer how often the first report has failed to be sent
---@field private lacking table<string, true> the handlers that it has said it lacks
local Worker = {}
Worker.__index = Worker

---@param settings table the public fields
---@return weir.Worker
function Worker.new(settings)
  local self = setmetatable(settings, Worker)
  self.plans, self.held, self.reports, self.lacking = setmetatable({}, { __mode = "v" }), {}, {}, {}
  self.news, self.last_tag, self.holding, self.tries = Notifier.new(), 0, 0, 0
  self.parked, self.complaints = Parked.new(self, self.has_fixed_limit), {}
  self.notify = function() self.news:notify() end
  self.slots:on("failed", function() return true end) -- the store keeps it
  return self
end

---@param change? weir.QueueChange
function Worker:hear(change)
  change = change or { signal = true, stop = true }
  for _, job in pairs(change.signal and self.held or {}) do
    if job.run then
      job.run.is_signalled = true
      job.run.news:notify()
    end
  end
  local may_return = change.empty and self.until_empty
  local may_claim = change.work and #self.slots < self.slots:limit()
  if change.stop or may_return or may_claim then self.news:notify() end
end

---Whether it hears of changes without looking.
---@return boolean
function Worker:is_listening() return self.topic ~= nil and self.topic.live end

---Reports a job whose task goes on.
---@param job weir.HeldJob
---@param report weir.JobReport
function Worker:report_early(job, report)
  table.insert(self.reports, attempt.complete_report(job, report))
  job.worker, self.holding = "", self.holding - 1
  self.news:notify()
end

---@param id integer
---@param name string
---@param text string
function Worker:print_failure(id, name, text)
  local message = ("weir: job %d (%s) of '%s' failed%s"):format(id, name, self.queue.name, text)
  stderr:write(present.lines(message:gsub("\n?$", "\n", 1)))
end

---@private
---@async
---@param tag integer
---@param state? weir.MemberState none if it is to be given back
function Worker:let_go(tag, state)
  local job = self.held[tag]
  if job.worker == self.id then
    table.insert(self.reports, attempt.report(self, job, state))
    self.holding = self.holding - 1
  end
  self.parked:remove(job)
  attempt.release(job)
  self.held[tag] = nil
end

---@private
---@return weir.JobReport[]
---@return integer size
function Worker:first_reports()
  local reports, size = {}, 0
  for position, report in ipairs(self.reports) do
    local own = self.queue.client.OVERHEAD + #(report.outcome or report.handlers or "") + #(report.progress or "")
    for _, entry in ipairs(report.entries or NONE) do
      own = own + #entry.key + #(entry.value or "")
    end
    if position > 1 and (size + own > limits.MAX_BYTES or position > limits.MAX_JOBS) then break end
    reports[position], size = report, size + own
  end
  return reports, size
end

---A result that the store cannot take fails its job, or the job would run again and again.
---@private
---@param report weir.JobReport
---@param err any
function Worker:give_up_report(report, err)
  report.state, report.outcome = "failed", nil
  report.outcome = outcome.encode_failure(err)
  self:print_failure(report.id, "its result", ": " .. core.error_text(err))
end

---Sends as many reports as one request may have. If those are all, it claims up to `most` jobs.
---@private
---@async
---@param most integer
---@return weir.Claim?
function Worker:report_and_claim(most)
  local reports, size = self:first_reports()
  local left, client = #self.reports - #reports, self.queue.client
  local request = { worker = self.id, reports = reports[1] and reports, holding = self.holding + left }
  request.most, request.max_bytes = left == 0 and most or 0, math.min(limits.MAX_BYTES, select(2, weir.memory()) // 32)
  local ok, claim = pcall(client.call, client, "claim", self.queue.name, request, size)
  self.tries = ok and 0 or self.tries + 1
  if ok then
    self.reports = table.move(self.reports, #reports + 1, #self.reports, 1, {})
    return claim
  end
  local is_hopeless = type(claim) == "table" and claim.code == "E2BIG" or self.tries > MAX_TRIES
  if not is_hopeless or size <= limits.SMALL or reports[2] then error(claim, 0) end
  self:give_up_report(reports[1], claim)
  return nil
end

---@private
function Worker:give_up_lease()
  local warning =
    "weir: a worker of '%s' has outlived its lease; its jobs went to others, and its results are refused\n"
  stderr:write(warning:format(present.line(self.queue.name)))
  self.id, self.reports, self.holding = nil, {}, 0
  for _, job in pairs(self.held) do
    job.task:cancel()
  end
end

---Stops the jobs that have been cancelled, and gives back those that the store alone thinks it has.
---@private
---@param held { id: integer, token: integer, is_cancelled: true? }[]
function Worker:reconcile(held)
  local known = {}
  for _, report in ipairs(self.reports) do
    known[report.id .. " " .. report.token] = report
  end
  for _, job in pairs(self.held) do
    if job.worker == self.id then known[job.id .. " " .. job.token] = job end
  end
  for _, job in ipairs(held) do
    local own = known[job.id .. " " .. job.token]
    if not own then table.insert(self.reports, { id = job.id, token = job.token, state = "returned" }) end
    if own and own.task and job.is_cancelled then
      if own.task.state == "waiting" then self.news:notify() end -- it has no cleanup yet to do that
      own.task:cancel()
    end
  end
end

---@private
---@async
---@param group weir.Group
---@param job weir.HeldJob
---@param claim table
function Worker:start(group, job, claim)
  local tag = self.last_tag + 1
  ---@async
  local function body() return attempt.perform(self, job) end
  -- The fields are made first, so that no task runs that is not in `held`.
  job.owner, job.claim = self, claim
  job.worker, job.name, job.task = self.id, head.unpack(job.head).name, false ---@diagnostic disable-line
  self.held[tag] = job
  self.last_tag, self.holding = tag, self.holding + 1
  job.task = group:push(tag, { body, name = job.name, key = job.key }, job.id)
  core.backdate(job.task, (job.attempts or 1) - 1, claim.now - job.since)
end

---@private
---@param job weir.HeldJob that was parked
---@param now number
function Worker:resume(job, now)
  job.worker, self.holding, job.run.is_signalled = self.id, self.holding + 1, true
  job.run:set_clock(now)
  job.run.news:notify()
  attempt.start_clock(job)
end

---@private
---@async
---@param group weir.Group
---@param claim weir.Claim
function Worker:take_on(group, claim)
  if claim.held then self:reconcile(claim.held) end
  for _, job in ipairs(claim.given_up or {}) do
    self:print_failure(job.id, head.unpack(job.head).name, ": " .. outcome.lost_too_often().message)
  end
  local shared = { now = claim.now, received = weir.now(), retry = claim.retry, timeout = claim.timeout }
  for _, job in ipairs(claim.jobs) do
    local parked = self.parked:take(job)
    if parked then
      self:resume(parked, claim.now)
    else
      self:start(group, job --[[@as weir.HeldJob]], shared)
    end
  end
end

---Returns whether it has moved any schedule on.
---@private
---@async
---@param claim weir.Claim
---@return boolean
function Worker:fire_schedules(claim)
  local has_fired = false
  for _, due in ipairs(claim.schedules) do
    local ok, err = pcall(require("weir.jobs.schedule").fire, self.queue, due, claim.now)
    core.check_cancelled()
    has_fired = has_fired or ok
    if not ok and not self.complaints[due.name] then
      self.complaints[due.name] = true
      local message = "weir: a worker of '%s' cannot run the schedule '%s', and leaves it to others: %s\n"
      stderr:write(present.lines(message:format(self.queue.name, due.name, core.error_text(err))))
    end
  end
  return has_fired
end

---@private
---@param claim weir.Claim
function Worker:mind_unhandled(claim)
  local missing, is_new = plan.missing(claim.unhandled, self.handlers), false
  for _, name in ipairs(missing) do
    is_new, self.lacking[name] = is_new or not self.lacking[name], true
  end
  local what = ("a worker of '%s' has no handler called '%s'"):format(self.queue.name, table.concat(missing, "' or '"))
  if self.until_empty and claim.is_stuck then support.raise("failed", what .. ", and only such jobs are left") end
  if is_new then stderr:write(present.lines(("weir: %s, and leaves those jobs to others\n"):format(what))) end
end

---Hands in what has ended by itself, and gives the rest back. If the store cannot be told, the lease runs out.
---@private
---@async
function Worker:leave()
  for tag, job in pairs(self.held) do
    local state = self.id and job.task and core.ending(job.task)
    local has_report = job.run and job.run.ending
    local has_own_end = state ~= "cancelled" or has_report or core.has_exited(job.task)
    if state and has_own_end then pcall(self.let_go, self, tag, state) end
    attempt.release(job)
  end
  if not self.id then return end
  local is_heard = true
  while is_heard and self.reports[1] do
    local claim
    is_heard, claim = pcall(weir.timeout, LEAVING_PATIENCE, self.report_and_claim, self, 0)
    if is_heard and claim and not claim.lost then self:take_on(nil, claim) end ---@diagnostic disable-line
  end
  local client = self.queue.client
  pcall(weir.timeout, LEAVING_PATIENCE, client.deregister, client, self.queue.name, self.id)
end

---Puts `held` right after a lack of memory.
---@private
---@async
function Worker:recover()
  for tag, job in pairs(self.held) do
    local state = job.task and core.ending(job.task)
    if state or not job.task then self:let_go(tag, state or nil) end
  end
end

---@private
---@async
function Worker:register()
  local id = "w" .. fs_driver.unique_word()
  self.queue.client:register(self.queue.name, id, self.lease, plan.list_handlers(self.handlers))
  self.id = id
end

---How long a worker may wait for news before it claims again.
---@param claim weir.Claim
---@param wanted integer
---@param free number
---@return number
local function longest_wait(claim, wanted, free)
  local until_tick = math.huge
  if claim.next_tick and claim.next_tick > claim.now then until_tick = claim.next_tick - claim.now end
  if #claim.jobs < wanted then return math.min(claim.wait or math.huge, until_tick) end
  if wanted < free then return 0 end -- one request cannot fill its slots
  return until_tick
end

---@private
---@async
---@param group weir.Group
function Worker:serve(group)
  local misses = 0
  while true do
    core.check_cancelled() -- or the jobs that were cancelled with it would be reported as such
    local heard = self.news:count()
    for _, tag, state in group.poll, group do
      if self.held[tag] then self:let_go(tag, state) end
    end
    self.parked:evict_some(weir.stopping())
    if weir.stopping() and not next(self.held) then return end
    if not self.id then self:register() end
    local free = weir.stopping() and 0 or self.slots:limit() - #self.slots
    local wanted = math.max(math.min(free, limits.MAX_JOBS), 0)
    misses = self.reports[1] and 0 or misses + 1
    local claim = self:report_and_claim(wanted)
    if claim and claim.lost then
      self:give_up_lease()
    elseif claim then
      self:take_on(group, claim)
      local has_fired = claim.schedules and not weir.stopping() and self:fire_schedules(claim)
      if self.until_empty and claim.unfinished == 0 and not has_fired then return end
      if claim.unhandled then self:mind_unhandled(claim) end
      local longest = has_fired and 0 or longest_wait(claim, wanted, free)
      misses = claim.jobs[1] and 0 or misses
      if self.parked:needs_watching() then longest = Notifier.pause(misses, nil, longest) end
      if longest > 0 and not self.reports[1] then self.news:wait(heard, Notifier.pause(misses, self.topic, longest)) end
    end
  end
end

---@async
function Worker:run()
  weir.defer(function() self:leave() end)
  local group <close> = core.group(self.slots, nil, "work")
  group:promise(nil)
  local topic, interest = self.queue:follow "work"
  local _ <close> = interest
  self.topic = topic
  ---@async
  local function serve()
    self:recover()
    self:serve(group)
  end
  core.retry_on_no_memory(serve)
end

return Worker
