-- One attempt at a stored job: running its steps, and the report of how that ended.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local retry = require "weir.flow.retry"
local weir = require "weir"

local attempt = {}

---Another attempt would only end the same way.
---@param job weir.HeldJob
---@return string
local function encode_results(job, ...)
  local policy = job.retry
  job.retry = nil
  local bytes = codec.seal("result", ...)
  job.retry = policy
  return bytes
end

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
    if step > own.step then
      local request = { worker = job.worker, id = job.id, token = job.token, arguments = bytes }
      request.head = head.pack(own.name, own.plan, step)
      if not client:call("advance", queue, request, #request.head + #bytes) then job.task:cancel() end
    end
    job.handlers = steps.unhandled[step]
    if job.handlers then return nil end
    bytes = bytes or (client:complete(queue, job) or job).arguments
    if not bytes then job.task:cancel() end -- the store no longer has it
    core.check_cancelled()
    bytes = encode_results(job, steps[step](codec.decode(bytes)))
  end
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

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@return string? results
local function run(worker, job)
  local own = head.unpack(job.head)
  local steps = bound_plan(worker, own.plan)
  job.retry = steps.retry
  if steps.timeout then return weir.timeout(steps.timeout, run_steps, worker, job, steps, own) end
  return run_steps(worker, job, steps, own)
end

---@async
---@param job weir.HeldJob
---@param err any
local function weigh_failure(job, err)
  local hold = type(err) == "table" and err.retry_after
  job.hold = type(hold) == "number" and hold > 0 and hold or nil
  job.pause = job.retry and retry.pause(job.retry, err, (job.failures or 0) + 1)
end

---The body of a job's task.
---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@return string? results
function attempt.perform(worker, job)
  weir.defer(worker.notify)
  local ok, result = xpcall(run, core.note_error, worker, job)
  if ok and job.handlers then core.unwatch() end
  if ok then return result end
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
  job.retry = bound_plan(worker, head.unpack(job.head).plan).retry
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
  if job.pause then return report end
  local attempts = count > 1 and (" after %d attempts"):format(count) or ""
  local text = ("%s: %s\n%s"):format(attempts, core.error_text(err), traceback:find "\n" and traceback or "")
  worker:print_failure(job.id, job.name, text)
  return report
end

---@async
---@param worker weir.Worker
---@param job weir.HeldJob
---@param state? weir.MemberState none if it never had a task
---@return weir.JobReport
function attempt.report(worker, job, state)
  if state == "done" and not job.handlers then return { id = job.id, token = job.token, outcome = job.task:await() } end
  if state and core.has_exited(job.task) then return { id = job.id, token = job.token, state = "lost" } end
  if state == "failed" then return report_failure(worker, job) end
  local verdict = state == "cancelled" and state or "returned"
  return { id = job.id, token = job.token, state = verdict, handlers = job.handlers }
end

return attempt
