-- Where in a handler code is running. A branch has a path, and a step's key is that path, its label and its turn.
--
-- A failed step is at first only pending. It is stored once the handler has gone past it, to another step or a wait. If
-- it ends the attempt instead, it is dropped, so that a retry runs the step again.
local Run = require "weir.jobs.workflow.run"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"

---@class weir.PendingEntry
---@field entry weir.HistoryEntry
---@field claim integer
---@field error? any
---@field is_stored? boolean
---@field is_settled? boolean it has been gone past, or dropped

---@class weir.Branch
---@field run weir.Run
---@field path string
---@field parent? weir.Branch
---@field owner weir.Branch the innermost step, or the handler
---@field label? string of a step
---@field effect? string the first that it has had outside the steps in it, if it is an owner
---@field effects_are_harmless? true
---@field forbids_waits? "race"|"timeout"|"task"
---@field pending weir.PendingEntry[] its own and those of the branches below it
---@field private own_pending weir.PendingEntry[]
local Branch = {}
Branch.__index = Branch

---@type table<weir.Task, weir.HeldJob> by its task
Branch.jobs = {}

---@type table<integer, weir.Branch|weir.HeldJob> by the mark of its scope
local marked, last_mark = {}, 0

---@type table<weir.Task, weir.Branch>
local members = setmetatable({}, { __mode = "k" })

---@type table<weir.Task, string>
Branch.member_names = setmetatable({}, { __mode = "k" })

-- The branches of an `all` that has failed were cut short at points that a replay does not repeat. So those of later
-- calls have other paths.
local FAILED_ALL = "failed all"

---@param text string
---@return string
local function escape(text) return (text:gsub("[%%/#]", { ["%"] = "%25", ["/"] = "%2F", ["#"] = "%23" })) end

---@param name string
---@param forbids_waits? "race"|"timeout"|"task"
---@return weir.Branch
function Branch:fork(name, forbids_waits)
  local fork = { run = self.run, path = name .. "/", parent = self, owner = self.owner, pending = {}, own_pending = {} }
  fork.forbids_waits = self.forbids_waits or forbids_waits
  return setmetatable(fork, Branch)
end

---@param job weir.HeldJob
---@return weir.Branch
local function root_of(job)
  local run = Run.of(job)
  local path = job.step > 1 and ("handler %d/"):format(job.step) or ""
  if run.root and run.root.path == path then return run.root end
  local root = setmetatable({ run = run, path = path, pending = {}, own_pending = {} }, Branch)
  root.owner, run.root = root, root
  return root
end

---@param member? weir.Task to find the branch in which its group was opened
---@return weir.Branch?
---@return boolean? is_timed
local function find(member)
  local task, mark, is_timed, position = core.locate(member)
  local found = marked[mark] or members[task] or Branch.jobs[task]
  if found then
    return found.path and found or root_of(found --[[@as weir.HeldJob]]), is_timed
  end
  if not position then return nil end
  local parent, parent_is_timed = find(task)
  if not parent then return nil end
  local name, failures = Branch.member_names[task], parent.run:turns_taken(parent.path .. FAILED_ALL)
  local path = parent.path .. (name and "node " .. escape(name) or position) .. (failures > 0 and "#" .. failures or "")
  members[task] = parent:fork(path, parent_is_timed and "timeout" or nil)
  return members[task], is_timed
end

---Nil outside a handler of a stored job.
---@return weir.Branch?
---@return boolean? is_timed there is a timeout around the running code, inside that branch
function Branch.current()
  if not next(Branch.jobs) and not next(marked) then return nil end
  return find()
end

---@param mark integer
---@return boolean ok
---@return any ...
local function unmark(mark, ...)
  marked[mark] = nil
  return ...
end

---Calls `fn` in a branch, or at the top of a job's handler, as `xpcall` with `core.note_error` does.
---@async
---@param place weir.Branch|weir.HeldJob
---@param fn function
---@return boolean ok
---@return any ...
function Branch.call_in(place, fn, ...)
  last_mark = last_mark + 1
  marked[last_mark] = place
  return unmark(last_mark, xpcall(core.with_mark, core.note_error, last_mark, fn, ...))
end

---@param kind string
---@param label? string
---@param limited? "steps"|"waits"
---@return string key
function Branch:next_key(kind, label, limited)
  local counter = self.path .. kind .. (label and " " .. escape(label) or "")
  return counter .. "#" .. self.run:take_turn(counter, limited)
end

function Branch:note_failed_all() self.run:take_turn(self.path .. FAILED_ALL) end

---@param entry weir.HistoryEntry
---@param err? any
---@param is_stored? boolean
function Branch:add_pending(entry, err, is_stored)
  local pending = { entry = entry, error = err, is_stored = is_stored, claim = core.next_claim() }
  table.insert(self.own_pending, pending)
  local branch = self ---@type weir.Branch?
  while branch do
    table.insert(branch.pending, pending)
    branch = branch.parent
  end
end

---@param key string
---@param err any
---@param fingerprint? string
function Branch:note_failure(key, err, fingerprint)
  local is_cut_short = type(err) == "table" and rawget(err, "kind") == "cancelled" and not pcall(core.check_cancelled)
  local entry = { key = key, fingerprint = fingerprint, state = is_cut_short and "cancelled" or "failed" }
  entry.value = not is_cut_short and outcome.encode_failure(err) or nil
  self:add_pending(entry, err)
end

---@param run weir.Run
---@param list weir.PendingEntry[]
---@param unstored weir.HistoryEntry[] gets those that the store lacks
local function settle(run, list, unstored)
  for position, pending in ipairs(list) do
    if not pending.is_settled and not pending.is_stored then table.insert(unstored, pending.entry) end
    if not pending.is_settled and pending.error ~= nil then run.last_passed = pending end
    pending.is_settled, list[position] = true, nil
  end
end

---Stores what is pending in this branch, below it, and in those above it: the handler has gone past that.
---@async
function Branch:go_on()
  local run, unstored, above = self.run, {}, self.parent
  run:check()
  settle(run, self.pending, unstored)
  settle(run, self.own_pending, unstored)
  while above do
    settle(run, above.own_pending, unstored)
    above = above.parent
  end
  if unstored[1] then run.history:record(unstored) end
end

---A retry is about to pass all again that the branch has passed since the claim.
---@param claim integer
function Branch:rewind(claim)
  self.run:rewind(self.path, claim)
  for position = #self.pending, 1, -1 do
    if self.pending[position].claim <= claim then break end
    table.remove(self.pending).is_settled = true
  end
end

---Fails the job, whatever the handler does with the error.
---@param key string
---@param what string
function Branch:halt(key, what)
  local message = "the step '%s' was kept with %s than it has now; keep them stable by getting clock readings and other "
    .. "values that change from a step, or roll back the code and use `weir jobs retry`"
  local _, text = pcall(support.misuse, message:format(key, what))
  self.run.halt = self.run.halt or outcome.error("failed", text)
  self.run.news:notify()
  self.run:check()
end

---What must change in the history, now that the attempt has failed with this error.
---@param err any
---@return weir.HistoryEntry[]
function Branch:forget_failures(err)
  local forgotten, is_explained = {}, false
  for _, pending in ipairs(self.pending) do
    local is_failure = not pending.is_settled and pending.error ~= nil
    if is_failure and pending.is_stored then
      table.insert(forgotten, { key = pending.entry.key, state = "forgotten" })
    end
    is_explained = is_explained or is_failure
  end
  -- The handler may have caught it, tidied up in a step, and raised it again.
  local passed = self.run.last_passed
  if is_explained or not passed then return forgotten end
  local is_same = rawequal(err, passed.error)
  if type(err) == "string" and type(passed.error) == "string" then is_same = err:find(passed.error, 1, true) ~= nil end
  if is_same then table.insert(forgotten, { key = passed.entry.key, state = "forgotten" }) end
  return forgotten
end

return Branch
