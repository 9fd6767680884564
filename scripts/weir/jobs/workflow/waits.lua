-- Durable waits. A branch that waits is parked, and one task for each run attends to all of them. That task wakes a
-- branch whose wait is over, and suspends the job once no branch can go on.
local Notifier = require "weir.jobs.store.notifier"
local activity = require "weir.jobs.workflow.activity"
local core = require "weir.core"
local weir = require "weir"

---@class weir.DurableWait
---@field description string
---@field due? number on the store's clock
---@field name? string of an event
---@field children? weir.ChildWait
---@field is_over? fun(): boolean by what the history says now
---@field is_idle? true it is over as soon as nothing else can go on
---@field branch? weir.Branch
---@field wake? fun(problem?: any)

-- More waits for children than this are merged into one, which may wake the job sooner than it need.
local MAX_CHILD_WAITS, MAX_DESCRIBED = 16, 5

local ADVICE = {
  race = "a durable wait cannot be inside weir.race; use job:receive(name, timeout), or weir.all",
  timeout = "a durable wait cannot be inside weir.timeout or a step's `timeout`; use job:receive(name, timeout), "
    .. "or give the whole job or the child a `timeout`",
  task = "a durable wait cannot be inside a task that the handler has pushed or spawned; use weir.all or job:push",
}

local waits = {}

---@param branch weir.Branch
---@return string?
local function describe_effect(branch)
  local owner = branch.owner ---@type weir.Branch?
  while owner and not owner.effect do
    owner = owner.parent and owner.parent.owner
  end
  if not owner then return nil end
  local place = owner.label and ("directly in the step '%s'"):format(owner.label) or "outside any step"
  return ("%s %s would be repeated after this durable wait; put it in a weir.step of its own"):format(
    owner.effect,
    place
  )
end

---Raises unless a durable wait may stand here.
---@param branch weir.Branch
---@param is_timed? boolean
function waits.check_place(branch, is_timed)
  branch.run:check()
  local problem = ADVICE[branch.forbids_waits]
  if not problem and is_timed then problem = ADVICE.timeout end
  problem = problem or describe_effect(branch)
  if problem then branch.run:refuse(problem) end
end

---@param run weir.Run
---@param task weir.Task
---@param problem? any for the wait to raise
local function wake(run, task, problem)
  local wait = run.waits[task]
  run.waits[task] = nil
  wait.wake(problem)
end

---@param list weir.ChildWait[]
---@return weir.ChildWait[]
local function merge(list)
  local all = { from = math.maxinteger, to = 0, left = math.maxinteger }
  for _, wait in ipairs(list) do
    all.from, all.to, all.left = math.min(all.from, wait.from), math.max(all.to, wait.to), math.min(all.left, wait.left)
    all.stops_early = all.stops_early or wait.stops_early
  end
  return { all }
end

---@param run weir.Run
---@return weir.Suspension
local function describe_suspension(run)
  local suspension, children, texts = {}, {}, {}
  for _, wait in pairs(run.waits) do
    if wait.due then suspension.due = math.min(suspension.due or math.huge, wait.due) end
    if wait.name then
      suspension.names = suspension.names or {}
      suspension.names[wait.name] = true
    end
    children[#children + 1], texts[#texts + 1] = wait.children, wait.description
  end
  table.sort(texts)
  suspension.description = table.concat(texts, "; ", 1, math.min(#texts, MAX_DESCRIBED))
  if #texts > MAX_DESCRIBED then
    suspension.description = ("%s; and %d more"):format(suspension.description, #texts - MAX_DESCRIBED)
  end
  if #children > MAX_CHILD_WAITS then children = merge(children) end
  suspension.children = children[1] and children
  return suspension
end

---@param run weir.Run
---@param gives_way? boolean it only frees its slots, and runs again at once
local function suspend(run, gives_way)
  local entries, history = run.root:hand_in_pending(), run.history
  local report = { state = "suspended", suspension = describe_suspension(run), entries = entries[1] and entries }
  report.steps, report.ends = history.steps, history.read.ends
  if entries[1] then history.is_complete = false end
  if gives_way then report.suspension.due = run:now() end
  if gives_way or not run.worker.parked:add(run.job, report) then run:stop(report) end
end

---@param wait weir.DurableWait
---@param now number
---@param is_idle boolean nothing else can go on
---@return boolean
local function is_over(wait, now, is_idle)
  if wait.due and wait.due <= now then return true end
  if wait.is_idle then return is_idle end
  return wait.is_over ~= nil and wait.is_over()
end

---Wakes the branches whose waits are over. Returns the time of the next that a clock ends, and whether any waits for
---news from the store.
---@param run weir.Run
---@param is_idle boolean
---@return number
---@return boolean
local function wake_some(run, is_idle)
  local now, next_due, needs_news = run:now(), math.huge, false
  for task, wait in pairs(run.waits) do
    if is_over(wait, now, is_idle) then
      wake(run, task)
    else
      next_due, needs_news = math.min(next_due, wait.due or math.huge), needs_news or wait.is_over ~= nil
    end
  end
  return next_due, needs_news
end

---A branch may have had an effect since another began to wait.
---@param run weir.Run
local function refuse_effects(run)
  for task, wait in pairs(run.waits) do
    if describe_effect(wait.branch) then wake(run, task) end
  end
end

---Does what can be done now. Returns a task that may go on by itself, when a clock ends a wait, and whether one waits
---for news from the store; or nothing if it has suspended the job.
---@async
---@param run weir.Run
---@return weir.Task?
---@return number?
---@return boolean?
local function review(run)
  if run.is_signalled then
    run.is_signalled = nil
    run.history:refresh()
  end
  run:check()
  local next_due, needs_news = wake_some(run, false)
  local busy, must_give_way = activity.find_busy(run)
  if not busy then
    wake_some(run, true)
    refuse_effects(run)
    busy, must_give_way = activity.find_busy(run)
  end
  if not busy then return suspend(run, must_give_way) end
  return busy, next_due, needs_news
end

---@async
---@param run weir.Run
---@param busy weir.Task
local function notify_at_end(run, busy)
  core.join(busy)
  run.news:notify()
end

---@async
---@param run weir.Run
local function attend(run)
  local watched, watcher, misses = nil, nil, 0
  weir.defer(function() return watcher and watcher:cancel() end)
  while true do
    local heard = run.news:count()
    local busy, next_due, needs_news
    if not run.job.is_parked or run.ending then
      busy, next_due, needs_news = review(run)
    end
    if busy and busy ~= watched and next(run.waits) then
      if watcher then watcher:cancel() end
      ---@async
      watched, watcher =
        busy, core.spawn_unwatched { function() notify_at_end(run, busy) end, name = "the watch on a branch" }
    end
    run.news:wait(heard, next_due and Notifier.pause(misses, nil, math.max(next_due - run:now(), 0)))
    misses = run.news:count() == heard and misses + 1 or 0
    if needs_news and misses > 0 and not run.worker:is_listening() then run.is_signalled = true end
  end
end

---@async
---@param run weir.Run
local function monitor(run)
  local _, problem = pcall(attend, run)
  if run.monitor ~= weir.current() then return end
  run.monitor = nil
  for task in pairs(run.waits) do
    wake(run, task, problem)
  end
end

---Returns when the wait may be over.
---@async
---@param branch weir.Branch
---@param wait weir.DurableWait
function waits.park(branch, wait)
  local run, task = branch.run, weir.current()
  ---@async
  run.monitor = run.monitor or core.spawn_unwatched { function() monitor(run) end, name = "the waits of a workflow" }
  run.news:notify()
  local function note(wake_up)
    wait.wake, wait.branch, run.waits[task] = wake_up, branch, wait
  end
  local _, problem = pcall(core.suspend, note, wait.description, "callback")
  run.waits[task] = nil
  if run.monitor and not next(run.waits) then
    run.monitor:cancel()
    run.monitor = nil
  end
  if problem then error(problem, 0) end
  if wait.is_idle then return run:check() end
  waits.check_place(branch)
end

return waits
