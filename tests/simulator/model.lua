-- What the simulator knows by its own bookkeeping, and the checks of weir against that.
local weir = require "weir"

local ROUNDING = 1e-6

local Model = {}
Model.__index = Model

function Model.new(seed)
  collectgarbage() -- so that finalizers run at about the same steps in a replay
  math.randomseed(seed)
  return setmetatable({
    seed = seed,
    queues = {},
    records = {}, -- of every task
    exposed = {}, -- tasks whose failure something other than `wait` may have seen
    permits = 0,
    sent = 0,
    received = 0,
    is_out_of_memory = false, -- any allocation may have failed, the model's own too
    is_over = false,
    ballast = false, -- this and the next are pressure.lua's
    is_pressure_over = false,
    counts = { steps = 0, tasks = 0, failures = 0, deadlocks = 0 },
  }, Model)
end

---An error could be caught by the program under test, so this ends the process.
function Model:expect(holds, what)
  if holds or Model.broken then return end
  Model.broken, self.ballast = true, false
  io.write(("seed %d, step %d: %s\n"):format(self.seed, self.counts.steps, what), weir.dump(), "\n")
  io.write(("replay: scripts/simulate 1 %d\n"):format(self.seed))
  os.exit(1)
end

---For what rests on the model's bookkeeping, which a lack of memory may have cut short.
function Model:verify(holds, what) self:expect(holds or self.is_out_of_memory, what) end

function Model:add_queue(options)
  local queue = { options = options, handle = weir.queue(options), records = {}, starts = {}, failed = 0, reported = 0 }
  queue.handle:on("failed", function() queue.failed = queue.failed + 1 end)
  table.insert(self.queues, queue)
  return queue
end

---`options` has the task's `slots`, `key` and `cost`. Its `task` is set once the push has returned or the task begins.
function Model:add_record(queue, options)
  local record =
    { queue = queue, slots = options.slots or 1, key = options.key, cost = options.cost or 1, cleanups = 0 }
  table.insert(self.records, record)
  if queue then table.insert(queue.records, record) end
  self.counts.tasks = self.counts.tasks + 1
  return record
end

function Model:expose(task)
  if task then self.exposed[task] = true end
  return task
end

function Model:wait_for(queue)
  local ok, err = pcall(queue.handle.wait, queue.handle)
  if ok then return end
  if err.kind == "failed" then queue.reported = queue.reported + err.count end
  error(err)
end

-- A task is running by the model while its code is between an attempt's start and its last cleanup, and not in a
-- wait for which it may have lent its slots.
local function is_running(record) return record.inside and (record.may_be_lending or 0) == 0 end

local function taken(queue, key, counts)
  local slots = 0
  for _, record in ipairs(queue.records) do
    if counts(record) and (key == nil or record.key == key) then slots = slots + record.slots end
  end
  return slots
end

function Model:check_spending(queue, record)
  if record.cost == 0 then return end
  local options, now = queue.options, weir.now()
  table.insert(queue.starts, { time = now, cost = record.cost, key = record.key })
  local spent, spent_by_key = 0, 0
  for i = #queue.starts, 1, -1 do
    local start = queue.starts[i]
    local elapsed = now - start.time
    spent = spent + start.cost
    if start.key == record.key then spent_by_key = spent_by_key + start.cost end
    -- The last start may leave a debt, so only a burst's worth of it has to have been there.
    local debt = math.max(record.cost - options.burst, 0)
    if options.rate then
      self:verify(spent - debt <= options.burst + options.rate * elapsed + ROUNDING, "the rate is passed")
    end
    if options.key_rate and record.key then
      self:verify(
        spent_by_key - debt <= options.burst + options.key_rate * elapsed + ROUNDING,
        "a key's rate is passed"
      )
    end
    if options.quota and elapsed < 1 - ROUNDING then self:verify(spent <= options.quota, "the quota is passed") end
  end
end

---An anonymous task has no retries, and never asks for its handle, so weir may reuse its record.
function Model:attempt_begins(record)
  local queue = record.queue
  record.task = not record.is_anonymous and weir.current() or nil
  self:verify(not record.inside, "two attempts overlap")
  for _, need in ipairs(record.needs or {}) do
    self:verify(need.state == "done", "a task starts before one that it needs is done")
  end
  record.inside = true
  if not queue then return end
  -- A retry is admitted a moment before its code runs, and the bounds may have changed in between.
  if record.is_anonymous or record.task.attempts == 1 then
    self:verify(not queue.paused, "a task starts in a paused queue")
    local slots, key_slots = taken(queue, nil, is_running), taken(queue, record.key, is_running)
    self:verify(slots <= queue.handle:limit() or slots == record.slots, "the limit is passed")
    if record.key and queue.options.key_limit then
      self:verify(key_slots <= queue.options.key_limit or key_slots == record.slots, "a key's limit is passed")
    end
  end
  self:check_spending(queue, record)
end

function Model:check_step()
  self.counts.steps = self.counts.steps + 1
  for _, queue in ipairs(self.queues) do
    local stats, running = queue.handle:stats(), 0
    for _, record in ipairs(queue.records) do
      if is_running(record) then
        running = running + 1
        self:verify(record.is_anonymous or record.task.state == "running", "a task runs without its slot")
      end
    end
    self:verify(stats.running >= running and stats.waiting >= 0, "the counts are wrong")
    self:expect(stats.running + stats.waiting == #queue.handle, "the counts do not add up")
  end
end

---Call when nothing is ready to run: in a queue whose only bound is its limit, no slot may then stand idle.
function Model:check_idle()
  for _, queue in ipairs(self.queues) do
    local options, stats = queue.options, queue.handle:stats()
    local unbounded = not (options.rate or options.key_rate or options.quota or options.key_limit or queue.paused)
    if unbounded and stats.running == 0 then
      for _, record in ipairs(queue.records) do
        local lined_up = record.plain and record.task and record.task.attempts == 0 and record.task.state == "waiting"
        self:verify(not lined_up, "a wake-up is lost: a task waits in an idle queue")
      end
    end
  end
end

function Model:check_end()
  for _, record in ipairs(self.records) do
    self:verify(not record.inside and record.cleanups == 0, "a cleanup has not run")
    if record.task then
      self:expect(record.task.state ~= "waiting" and record.task.state ~= "running", "a task is left")
    end
  end
  for _, queue in ipairs(self.queues) do
    local stats = queue.handle:stats()
    self:expect(#queue.handle == 0 and stats.bytes == 0, "a queue is not empty")
    self:verify(stats.failed == queue.failed, "a failure has not reached its listener")
    pcall(self.wait_for, self, queue)
    local unseen = 0
    for _, record in ipairs(queue.records) do
      if record.task and record.task.state == "failed" and not self.exposed[record.task] then unseen = unseen + 1 end
    end
    self:verify(queue.reported >= unseen, "a failure is lost")
    self:verify(queue.reported <= stats.failed, "a failure is reported twice")
    self.counts.failures = self.counts.failures + stats.failed
  end
  self:verify(self.permits == 0, "a permit is lost")
  self:verify(self.sent == self.received, "a channel has dropped or repeated a value")
  self:expect(#weir.snapshot({ tasks = 2 }).tasks == 1, "the run does not end empty")
end

return Model
