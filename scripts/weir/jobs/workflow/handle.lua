-- What weir.jobs.current() gives.
local Branch = require "weir.jobs.workflow.branch"
local State = require "weir.jobs.queue_state"
local children = require "weir.jobs.workflow.children"
local codec = require "weir.driver.codec"
local core = require "weir.core"
local plan = require "weir.jobs.plan"
local steps = require "weir.jobs.workflow.steps"
local stored_task = require "weir.jobs.task"
local support = require "weir.support"
local waits = require "weir.jobs.workflow.waits"
local weir = require "weir"

-- Seconds between two reports of progress.
local PROGRESS_PAUSE = 0.1

local methods = {}
local Handle = { __name = "weir.current_job", __metatable = "weir.current_job", __index = methods }

---@type table<table, weir.Run>
local runs = setmetatable({}, { __mode = "k" })

---@param self any
---@return weir.Branch
---@return boolean? is_timed
local function locate(self)
  local run = runs[self] or support.bad(self, "self", "the current job (call its methods with ':')")
  local branch, is_timed = Branch.current()
  run:check()
  if branch and branch.run == run then return branch, is_timed end
  return support.misuse(
    "a job's methods work only in its handler, and in the branches of its all, race, map and graph; use weir.all in "
      .. "place of a task that is pushed or spawned"
  )
end

---@param time number
---@return string
local function as_instant(time)
  return time < 1e11 and os.date("!%Y-%m-%dT%H:%M:%SZ", math.floor(time)) --[[@as string]] or "never"
end

---@async
---@param duration weir.Duration
function methods:sleep(duration)
  local branch, is_timed = locate(self)
  local seconds, run = support.duration(duration, "duration"), branch.run
  waits.check_place(branch, is_timed)
  local key = branch:next_key("sleep", nil, "waits")
  local entry = steps.look_up(branch, key)
  if not entry then
    entry = { key = key, delay = seconds }
    run.history:record { entry }
  end
  while entry.due > run:now() do
    waits.park(branch, { due = entry.due, description = "the end of a sleep, at " .. as_instant(entry.due) })
  end
end

---@async
---@param name string
---@param timeout? weir.Duration
---@return any
function methods:receive(name, timeout)
  local branch, is_timed = locate(self)
  local seconds, run = timeout ~= nil and support.duration(timeout, "timeout") or math.huge, branch.run
  stored_task.check_event_name(name)
  waits.check_place(branch, is_timed)
  local key, history = branch:next_key("receive", name, "waits"), run.history
  local entry = steps.look_up(branch, key)
  if not entry and seconds < math.huge then
    entry = { key = key, delay = seconds }
    history:record { entry }
  end
  local due = entry and entry.due
  local description = ("the event '%s'"):format(name) .. (due and ", until " .. as_instant(due) or "")
  while not entry or entry.due do
    local reply = run:call("receive", { key = key, name = name, due = due }, #key + #name)
    if reply.entry then
      entry = reply.entry
      history:add_step(entry, reply.steps)
    else
      local function is_over() return history.events ~= reply.events end
      waits.park(branch, { name = name, due = due, description = description, is_over = is_over })
      entry = history:find(key) -- another worker may have taken the event while this handler was suspended in memory
    end
  end
  local bytes = history:value_of("steps", entry)
  return bytes and (codec.decode(bytes))
end

---@param branch weir.Branch
---@param value any
---@return weir.StoredQueueState
local function check_queue(branch, value)
  local queue = State.of(value) or support.bad(value, "queue", "a stored queue, before the job")
  if not queue.client:is_same_store(branch.run.client) then
    support.misuse "bad queue: a child must be in its parent's store; push to another inside a weir.step"
  end
  return queue
end

---@async
---@param queue weir.StoredQueue
---@param job weir.StoredJob
---@return weir.StoredTask
function methods:push(queue, job, ...)
  local branch = locate(self)
  return children.push(branch, check_queue(branch, queue), job, ...)
end

---@async
---@param queue weir.StoredQueue
---@param items weir.Source
---@param job weir.StoredJob
---@return any[]
function methods:map(queue, items, job, ...)
  local branch, is_timed = locate(self)
  if ... ~= nil then support.misuse "map takes a queue, a source and a job, and no more; options go in the job" end
  return children.map(branch, is_timed, check_queue(branch, queue), items, job)
end

---@async
---@param job weir.StoredJob
function methods:undo(job, ...)
  local branch = locate(self)
  local maker = plan.maker(job, branch.run.client, { needs = "an undo job", unique = "an undo job" })
  local new, fingerprint = plan.with_head(maker, maker.make(...)), codec.fingerprint("argument", ...)
  local key = branch:next_key("undo", maker.handler, "steps")
  if steps.look_up(branch, key, fingerprint) then return end
  new.token = State.new_token()
  branch.run.history:record({ { key = key, fingerprint = fingerprint } }, new)
end

---@async
---@param run weir.Run
local function send_progress(run)
  local bytes = run.progress
  run.next_progress = core.real_clock() + PROGRESS_PAUSE
  if bytes then run:call("progress", { progress = bytes }, #bytes) end
  if run.progress == bytes then run.progress = nil end
end

---What is not sent by the end of the run goes with its report.
---@async
---@param run weir.Run
local function send_progress_later(run)
  repeat
    weir.sleep(PROGRESS_PAUSE)
  until not (pcall(run.check, run) and pcall(send_progress, run) and run.progress)
  run.progress_sender = nil
end

---@async
---@param value any
function methods:progress(value)
  local run = runs[self] or support.bad(self, "self", "the current job (call its methods with ':')")
  if run.ending or run.has_ended or run.job.is_parked then return end
  run.progress = codec.seal("progress", value)
  if core.real_clock() >= run.next_progress then return send_progress(run) end
  if run.progress_sender then return end
  ---@async
  run.progress_sender = core.spawn_unwatched { function() send_progress_later(run) end, name = "the progress of a job" }
end

function methods:restart(...)
  local run = locate(self).run
  run:stop { state = "restarted", outcome = codec.seal("argument", ...) }
  run:check()
end

---@return string
function Handle:__tostring() return ("job %d of '%s'"):format(self.id, self.queue) end

---@return weir.CurrentJob?
return function()
  local branch = Branch.current()
  if not branch then return nil end
  local run = branch.run
  if not run.handle then
    local job = run.job
    local handle = { id = job.id, queue = run.worker.queue.name, unique = job.unique, attempts = job.attempts or 1 }
    handle.token, runs[handle] = ("%x-%d"):format(job.token, job.id), run
    run.handle = setmetatable(handle, Handle)
  end
  return run.handle
end
