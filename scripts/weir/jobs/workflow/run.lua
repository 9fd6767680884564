-- One run of a workflow's handler, from its top. It exists only once the handler has used something of workflows.
local History = require "weir.jobs.workflow.history"
local Notifier = require "weir.jobs.store.notifier"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"
local weir = require "weir"

local MAX_STEPS = 100000

-- A retry can pass this many steps, waits and races again.
local MAX_USES = 3 * MAX_STEPS

---@class weir.Run
---@field job weir.HeldJob
---@field worker weir.Worker
---@field client weir.StoreClient
---@field history weir.History
---@field news weir.Notifier for the task that attends to its waits
---@field waits table<weir.Task, weir.DurableWait>
---@field root? weir.Branch of the step of its plan that is running
---@field handle? weir.CurrentJob
---@field ending? weir.JobReport it has been suspended or restarted, or its job is no longer this worker's
---@field has_ended? true its job's task has
---@field halt? table the error of a step whose arguments have changed
---@field final_error? any one that a retry would only meet again
---@field passed weir.PendingEntry[] the latest failures that the handler has gone past
---@field failure_holders table<any, function> its maps, graphs and streams, and how each drops its failures
---@field race_count integer
---@field pending_races integer whose winners are neither stored nor dropped
---@field is_signalled? true an event or a child's end may have come
---@field progress? string that the store has yet to get
---@field next_progress number on the real clock
---@field progress_sender? weir.Task
---@field child_count integer
---@field open_maps integer calls of `job:map` that have not read their source to its end
---@field monitor? weir.Task
---@field use_count integer
---@field private pushed weir.Task[] with a `record`, which are no branches; those that have ended may be collected
---@field private pushed_count integer
---@field private turns table<string, integer> by branch and label
---@field private counts table<string, integer> by what is limited
---@field private uses (integer|string)[] for each turn that has been taken: a claim, its counter, and what it counts as
---@field private clock_offset number the store's clock less `weir.now`; it errs on the early side
local Run = { MAX_STEPS = MAX_STEPS }
Run.__index = Run

---@param job weir.HeldJob
---@return weir.Run
function Run.of(job)
  if job.run then return job.run end
  local self = { job = job, worker = job.owner, client = job.owner.queue.client, news = Notifier.new(), waits = {} }
  self.turns, self.counts, self.uses, self.use_count = {}, {}, {}, 0
  self.pushed, self.pushed_count = setmetatable({}, { __mode = "v" }), 0
  self.child_count, self.open_maps, self.next_progress = 0, 0, 0
  self.failure_holders = setmetatable({}, { __mode = "k" })
  self.passed, self.race_count, self.pending_races = {}, 0, 0
  self.history, self.clock_offset = History.new(self, job.steps), job.claim.now - job.claim.received
  job.run = setmetatable(self, Run)
  return self
end

---@param now number that the store has just given
function Run:set_clock(now) self.clock_offset = now - weir.now() end

---@return number
function Run:now() return weir.now() + self.clock_offset end

---@private
function Run:check_not_ended()
  core.check_cancelled()
  if self.ending or self.has_ended or self.job.is_parked then
    error(outcome.error("cancelled", "cancelled: no step, wait or push runs once the job is suspended or has ended"), 0)
  end
end

---Raises if no step, wait or push may begin any more.
function Run:check()
  self:check_not_ended()
  if self.halt then error(self.halt, 0) end
end

---Ends the handler as a cancellation does, and has this reported in place of its outcome.
---@param report table
function Run:stop(report)
  self.ending = self.ending or report
  -- The next run raises those failures, so they must not fail the worker's process as unseen ones.
  for holder, dismiss in pairs(self.failure_holders) do
    dismiss(holder)
  end
  self.job.task:cancel()
  self.news:notify()
end

---@param task weir.Task
function Run:note_pushed(task)
  self.pushed[self.pushed_count + 1] = task
  self.pushed_count = self.pushed_count + 1
end

---A recorded task that the handler has pushed, and that has yet to end.
---@return weir.Task?
function Run:unfinished_pushed()
  for position = self.pushed_count, 1, -1 do
    local task = self.pushed[position]
    if task and core.is_under_way(task) then return task end
    self.pushed[position], self.pushed_count = nil, position - 1
  end
  return nil
end

---The job's task has ended.
function Run:close()
  self.has_ended = true
  if self.progress_sender then self.progress_sender:cancel() end
end

---Raises the error, and sees to it that the job is not retried for it.
---@param message string
---@return any
function Run:refuse(message)
  self.final_error = select(2, pcall(support.misuse, message))
  error(self.final_error, 0)
end

---Adds what tells the store whose request it is.
---@param request table
---@return table
function Run:sign(request)
  local job = self.job
  request.worker, request.id, request.token, request.steps = job.worker, job.id, job.token, self.history.steps
  return request
end

---Takes note of how a signed request has gone, and returns its reply or raises.
---@param ok boolean
---@param reply any
---@return any
function Run:conclude(ok, reply)
  local history = self.history
  if not ok then
    history.is_complete = false -- it may have been stored all the same
    error(reply, 0)
  end
  if not reply then
    self:stop { state = "returned" }
    self:check()
  end
  if type(reply) ~= "table" then return reply end
  history.steps, history.events = math.max(history.steps, reply.steps or 0), reply.events or history.events
  if reply.now then self:set_clock(reply.now) end
  return reply
end

---@async
---@param op string
---@param request table
---@param size? number
---@return any reply
function Run:call(op, request, size)
  self:check_not_ended()
  return self:conclude(pcall(self.client.call, self.client, op, self.worker.queue.name, self:sign(request), size))
end

---@param counter string
---@return integer
function Run:turns_taken(counter) return self.turns[counter] or 0 end

---@param counter string
---@param limited? "steps"|"waits"
---@return integer turn
function Run:take_turn(counter, limited)
  if limited and self.counts[limited] == MAX_STEPS then
    self:refuse(("a job may have 100000 %s; use job:restart in a loop that goes on for longer"):format(limited))
  end
  local turn, uses = self:turns_taken(counter) + 1, self.uses
  if #uses < 3 * MAX_USES then
    local count = #uses
    uses[count + 1], uses[count + 2], uses[count + 3] = core.next_claim(), counter, limited or ""
  end
  self.turns[counter], self.use_count = turn, self.use_count + 1
  if limited then self.counts[limited] = (self.counts[limited] or 0) + 1 end
  return turn
end

---Gives back the turns that have been taken since the claim, in the branch with that path and those below it.
---@param path string
---@param claim integer
function Run:rewind(path, claim)
  local uses = self.uses
  for at = #uses - 2, 1, -3 do
    local counter, limited = uses[at + 1], uses[at + 2]
    if uses[at] <= claim then break end
    if counter ~= "" and counter:sub(1, #path) == path then ---@diagnostic disable-line: param-type-mismatch
      self.turns[counter], uses[at + 1] = self.turns[counter] - 1, ""
      if limited ~= "" then self.counts[limited] = self.counts[limited] - 1 end
    end
  end
  while uses[#uses - 1] == "" do
    table.move({}, 1, 3, #uses - 2, uses)
  end
end

return Run
