-- One attempt at a stored job: running its steps, and the report of how that ended.
local Branch = require "weir.jobs.workflow.branch"
local Run = require "weir.jobs.workflow.run"
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local retry = require "weir.flow.retry"
local weir = require "weir"

require "weir.jobs.workflow.steps" -- it installs the hooks

local attempt = {}

---A result that cannot be stored is not retried, since another attempt would only end the same way.
---@param job weir.HeldJob
---@return string
local function encode_results(job, ...)
  local policy = job.retry
  job.retry = nil
  local bytes = codec.seal("result", ...)
  job.retry = policy
  return bytes
end

---Stops a job that the store does not want to go on. The store knows best whether that is a cancellation.
---@param job weir.HeldJob
local function give_back(job) Run.of(job):stop { state = "returned" } end

---Nothing if it has come to a step that the worker has no handler for.
---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@param steps weir.BoundPlan
---@param own weir.JobHead
---@return string? results
local function run_steps(worker, job, steps, own)
  local client, queue, bytes = worker.queue.client, worker.queue.name, job.arguments
  for step = own.step, #steps do
    if job.run then job.run:check() end
    if step > own.step then
      local request = { worker = job.worker, id = job.id, token = job.token, arguments = bytes }
      request.head = head.pack(own.name, own.plan, step)
      if not client:call("advance", queue, request, #request.head + #bytes) then give_back(job) end
    end
    job.step, job.handlers = step, steps.unhandled[step]
    if job.handlers then return nil end
    bytes = bytes or (client:complete(queue, job) or job).arguments
    if not bytes then give_back(job) end -- the store no longer has it
    core.check_cancelled()
    bytes = encode_results(job, steps[step](codec.decode(bytes)))
  end
  if job.run then job.run:check() end
  return bytes
end

---@param worker weir.Worker
---@param bytes string
---@return weir.BoundPlan
local function bound_plan(worker, bytes)
  local steps = worker.plans[bytes] or plan.bind(bytes, worker.handlers)
  worker.plans[bytes] = steps
  return steps
end

---@param job weir.HeldJob
---@param steps weir.BoundPlan
---@return number|weir.RetryPolicy?
local function retry_policy(job, steps) return steps.retry or job.claim.retry and codec.decode(job.claim.retry) end

---Sets the job's timeout going. It counts only the time that the job runs.
---@param job weir.HeldJob
function attempt.start_clock(job)
  job.began = weir.now()
  if job.set_time_left then job.set_time_left(math.max(job.timeout - (job.ran or 0), 0)) end
end

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@return string? results
local function run(worker, job)
  local own = head.unpack(job.head)
  local steps = bound_plan(worker, own.plan)
  job.retry, job.timeout, job.step = retry_policy(job, steps), steps.timeout or job.claim.timeout, own.step
  if not job.timeout then
    attempt.start_clock(job)
    return run_steps(worker, job, steps, own)
  end
  ---@async
  return core.movable_timeout(job.timeout, function(set_time_left)
    job.set_time_left = set_time_left
    attempt.start_clock(job)
    -- A durable wait may stand inside this timeout, as in no other.
    local ok, result = Branch.call_in(job, run_steps, worker, job, steps, own)
    if not ok then core.rethrow(result) end
    return result
  end)
end

---@async
---@param job weir.HeldJob
---@param err any
local function weigh_failure(job, err)
  local hold = type(err) == "table" and err.retry_after
  if type(hold) == "number" and hold > 0 then job.hold = hold end
  local workflow = job.run
  if workflow and workflow.halt then return end
  if workflow and workflow.final_error ~= nil and rawequal(err, workflow.final_error) then return end
  job.pause = job.retry and retry.pause(job.retry, err, (job.failures or 0) + 1)
end

---The body of a job's task.
---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@return string? results
function attempt.perform(worker, job)
  weir.defer(worker.notify)
  Branch.jobs[job.task] = job
  ---@type boolean, any
  local ok, result = xpcall(run, core.note_error, worker, job)
  local workflow = job.run
  if job.handlers or workflow and workflow.ending then core.unwatch() end
  if ok then return result end
  if workflow and workflow.halt then result = workflow.halt end
  -- An error is the script's own value, and even looking at it may raise.
  xpcall(weigh_failure, function() end, job, result)
  if job.pause then core.count_as_retry(result, job.pause) end
  return core.rethrow(result)
end

---A task that has run out of memory may not have got as far as its job's retry policy.
---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@param err any
local function weigh_again(worker, job, err)
  job.retry = retry_policy(job, bound_plan(worker, head.unpack(job.head).plan))
  weigh_failure(job, err)
end

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@return weir.JobReport
local function report_failure(worker, job)
  local _, err = job.task:result()
  if not job.pause and type(err) == "table" and rawget(err, "kind") == "memory" then
    local _, problem = pcall(weigh_again, worker, job, err)
    if problem == "not enough memory" then error(problem, 0) end
  end
  local traceback, count = job.task.traceback or "", (job.failures or 0) + 1
  local report = { id = job.id, token = job.token, state = "failed", pause = job.pause, hold = job.hold }
  report.outcome = outcome.encode_failure(err, traceback)
  if job.run and job.run.root then
    local forgotten = job.run.root:forget_failures(err)
    report.entries, report.halts = forgotten[1] and forgotten, job.run.halt and true
  end
  if job.pause then return report end
  local attempts = count > 1 and (" after %d attempts"):format(count) or ""
  local text = ("%s: %s\n%s"):format(attempts, core.error_text(err), traceback:find "\n" and traceback or "")
  worker:print_failure(job.id, job.name, text)
  return report
end

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@param state? weir.MemberState
---@return weir.JobReport
local function report_end(worker, job, state)
  local ending = job.run and job.run.ending
  if state == "done" and not job.handlers and not ending then
    return { id = job.id, token = job.token, outcome = job.task:await() }
  end
  if state and core.has_exited(job.task) then return { id = job.id, token = job.token, state = "lost" } end
  if ending then return ending end
  if state == "failed" then return report_failure(worker, job) end
  local verdict = state == "cancelled" and state or "returned"
  return { id = job.id, token = job.token, state = verdict, handlers = job.handlers }
end

---Adds what a workflow has to hand in with any report, and stops its timeout.
---@param job weir.HeldJob
---@param report weir.JobReport
---@return weir.JobReport
function attempt.complete_report(job, report)
  report.id, report.token, report.progress = job.id, job.token, job.run.progress
  if report.state ~= "suspended" then return report end
  job.ran, job.began = (job.ran or 0) + weir.now() - job.began, weir.now()
  report.ran, report.mark = job.ran, job.mark or nil
  if job.set_time_left then job.set_time_left(math.huge) end
  return report
end

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@param state? weir.MemberState none if it never had a task
---@return weir.JobReport
function attempt.report(worker, job, state)
  local report = report_end(worker, job, state)
  return job.run and attempt.complete_report(job, report) or report
end

---@param job weir.HeldJob whose task has ended
function attempt.release(job)
  if job.task then Branch.jobs[job.task] = nil end
  if job.run then job.run:close() end
end

return attempt
