-- weir.support: what a module needs in order to behave as weir's own do. docs/modules.md is its manual.
--
-- weir.core trusts its callers, so each function here checks its arguments before it passes them on.
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local marks = require "weir.support.marks"
local native = require "weir.support.native"
local weir = require "weir"

local bad, is_callable = native.bad, native.is_callable

local support = {
  -- Arguments and errors
  bad = bad,
  count = core.count,
  duration = native.duration,
  error_text = core.error_text,
  flag = native.flag,
  is_callable = is_callable,
  misuse = native.misuse,
  options = native.options,
  path = native.path,
  raise = native.raise,
  size = native.size,

  -- Secrets
  is_secret_name = native.is_secret_name,
  is_secret_option = native.is_secret_option,
  mask = native.mask,

  -- Objects
  defer = native.defer,
  facade = native.facade,
  undefer = native.undefer,

  -- Waiting and stopping
  check_cancelled = core.check_cancelled,
  is_drain = core.is_drain,
  movable_timeout = core.movable_timeout,
  spawn_service = core.spawn_service,
  until_stop = core.until_stop,
  virtual_time = core.virtual_time,
  wait_for_begun_tasks = core.wait_for_begun_tasks,

  -- Files and output
  descriptor_limits = core.descriptor_limits,
  flush_stdout = core.flush_stdout,
  note_write = core.note_write,
  sync = "default",
}

if core.full_sync then
  support.sync = "full"
elseif not core.syncs_files then
  support.sync = "normal"
end

---@param value any
---@param name string
local function check_function(value, name)
  if not is_callable(value) then bad(value, name, "a function") end
end

---@param value any
local function check_task(value)
  if not core.is_task(value) then bad(value, "task", "a task") end
end

---As `require`, but the module is library code, which is never interrupted and is left out of tracebacks.
---@async
---@param name string
---@return any
function support.require(name) return require "weir.support.library"(name) end

---Lets tables with this metatable be stored, and be copied to threads.
---@param metatable table with a `__name`
---@return table metatable to use in its place
function support.storable(metatable)
  if type(metatable) ~= "table" or type(rawget(metatable, "__name")) ~= "string" then
    bad(metatable, "metatable", "a table with a __name")
  end
  return marks.add(metatable)
end

---Says that the running code is about to change something outside, which a workflow must do inside a step.
---@param what string as in "a command"
function support.note_effect(what)
  if type(what) ~= "string" then bad(what, "effect", "a string") end
  if hooks.note_effect then hooks.note_effect(what) end
end

---Calls `fn`, whose effects are harmless to repeat, as a login or a query by POST is.
---@async
---@param fn function
---@return any ...
function support.without_effects(fn, ...)
  check_function(fn, "function")
  if hooks.without_effects then return hooks.without_effects(fn, ...) end
  return fn(...)
end

---Waits until the task has ended. Its failure does not count as seen.
---@async
---@param task weir.Task
function support.join(task)
  check_task(task)
  core.join(task)
end

---Prints the failure of a task, which then counts as seen.
---@param task weir.Task
function support.print_failure(task)
  check_task(task)
  if task.state ~= "failed" then bad(task, "task", "one that has failed") end
  core.print_failure(task)
end

---Calls `fn(object)`, and then `cleanup(object)` however that has ended. An error keeps its traceback.
---@async
---@param fn async fun(object: any)
---@param cleanup async fun(object: any)
---@param object any
function support.finally(fn, cleanup, object)
  check_function(fn, "function")
  check_function(cleanup, "cleanup")
  local ok, err = xpcall(fn, core.note_error, object)
  cleanup(object)
  if not ok then core.rethrow(err) end
end

---Calls `fn`, and again after a pause whenever an allocation in it fails.
---@async
---@param fn async fun()
function support.retry_on_no_memory(fn)
  check_function(fn, "function")
  core.retry_on_no_memory(fn)
end

---@param queue weir.Queue
---@return weir.TaskGroup
function support.group(queue)
  if getmetatable(queue) ~= getmetatable(weir.default) then bad(queue, "queue", "a queue") end
  return require "weir.support.group"(queue)
end

---@return weir.TaskTree
function support.task_tree() return require("weir.support.task_tree").new() end

---The task trees that the running task is in, innermost first.
---@return weir.TaskTree[]
function support.enclosing_trees() return require("weir.support.task_tree").enclosing() end

---Chooses a temporary path beside `path`. Until the handle is closed, writes there are known to be lost with the run.
---@param path string
---@param shown? string for messages, in place of `path`
---@return string temporary
---@return weir.DraftHandle
function support.draft(path, shown)
  return require("weir.support.draft").new(native.path(path), native.path(shown or path, "name"))
end

---Flushes Lua's files that write to the draft.
---@param draft weir.DraftHandle
---@return string? problem why the draft is not whole
---@return string? code
function support.flush_draft(draft) return require("weir.support.draft").flush(draft) end

---@async
---@param path string
---@param format weir.RowFormat
---@return weir.Writer
function support.writer(path, format) return require("weir.support.writer").open(path, format) end

---A function that passes another program's output on to weir's own.
---@param name "stdout"|"stderr"
---@param is_binary? boolean no newline is put between its text and another writer's
---@return async fun(text: string)
function support.forwarder(name, is_binary) return require("weir.support.output").forwarder(name, is_binary) end

---Keeps the progress lines off the terminal until the value is closed.
---@async
---@return table
function support.lend_terminal() return require("weir.support.output").lend_terminal() end

return support
