-- Gathers the outcomes of the tasks of an `each`, a `map` or a `graph`, and reports them once all have ended.
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"

---@class weir.Collector
---@field results? table
---@field private queue weir.Queue
---@field private failed? weir.Task[] if there are results
---@field private unseen? weir.FailureSet if there are none
---@field private cancelled? weir.Task
---@field private drained? boolean
local Collector = {}
Collector.__index = Collector

---@param queue weir.Queue
---@param size? integer of the results, if they will be a list
---@return weir.Collector
function Collector.new(queue, size)
  return setmetatable({ queue = queue, results = core.new_list(size or 0), failed = {} }, Collector)
end

---As `wait` does, this one raises only for failures that nobody has seen.
---@param queue weir.Queue
---@return weir.Collector
function Collector.without_results(queue)
  return setmetatable({ queue = queue, unseen = core.failure_set(queue) }, Collector)
end

---@async
---@param task weir.Task
---@param key any of its result
---@param state weir.MemberState
function Collector:add(task, key, state)
  if state == "failed" and hooks.note_failures then hooks.note_failures(self, Collector.dismiss_failures) end
  if state == "done" then
    self.results[key] = task:await()
  elseif state == "failed" and self.unseen then
    self.unseen:add(task)
  elseif state == "failed" then
    self.failed[#self.failed + 1] = task
  elseif state == "drained" then
    self.drained = true
  else
    self.cancelled = self.cancelled or task
  end
end

---Counts the failures so far as seen.
function Collector:dismiss_failures()
  if self.unseen then
    pcall(self.unseen.raise, self.unseen)
  elseif #self.failed > 0 then
    pcall(core.raise_failed, self.failed, self.results)
  end
end

---Returns the results if they are whole, and raises if not.
---@async
---@param refusal? table the error that kept further tasks from being pushed
---@return table?
function Collector:conclude(refusal)
  -- A drain comes first: any other error would end main, and so cut short the work that is still going on.
  if self.drained or core.is_drain(refusal) then core.raise_drained() end
  if self.unseen then
    self.unseen:raise()
  elseif #self.failed > 0 then
    core.raise_failed(self.failed, self.results)
  end
  refusal = refusal or self.cancelled and core.stop_error(self.queue)
  if refusal then error(refusal, 0) end
  if self.cancelled then self.cancelled:await() end
  return self.results
end

return Collector
