-- Where in a handler code is running. A branch has a path, and a step's key is that path, its label and its turn.
--
-- A failed step is at first only pending. It is stored once the handler has gone past it, to another step or a wait. If
-- it ends the attempt instead, it is dropped, so that a retry runs the step again.
local Run = require "weir.jobs.workflow.run"
local causes = require "weir.jobs.workflow.causes"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"

---@class weir.PendingEntry
---@field entry weir.HistoryEntry
---@field claim integer
---@field error? any
---@field is_stored? boolean
---@field is_race? true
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

-- The error that ends an attempt is traced to a failure that the handler has gone past, if it is among this many.
local MAX_PASSED = 100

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
  if found and not found.path then
    found = root_of(found --[[@as weir.HeldJob]])
  end
  if found then
    ---@cast found weir.Branch
    return found, is_timed
  end
  if not (task and position) then return nil end
  local parent, parent_is_timed = find(task)
  if not parent then return nil end
  local name, failures = Branch.member_names[task], parent.run:turns_taken(parent.path .. FAILED_ALL)
  local path = parent.path .. (name and "node " .. escape(name) or position)
  if failures > 0 then path = path .. "#" .. failures end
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
---@return weir.PendingEntry
function Branch:add_pending(entry, err, is_stored)
  local pending = { entry = entry, error = err, is_stored = is_stored, claim = core.next_claim() }
  table.insert(self.own_pending, pending)
  local branch = self ---@type weir.Branch?
  while branch do
    table.insert(branch.pending, pending)
    branch = branch.parent
  end
  return pending
end

---@param key string
---@param err any
---@param fingerprint? string
function Branch:note_failure(key, err, fingerprint)
  local is_cut_short = type(err) == "table" and rawget(err, "kind") == "cancelled" and not pcall(core.check_cancelled)
  local entry = { key = key, fingerprint = fingerprint, state = "cancelled" }
  if not is_cut_short then
    entry.state, entry.value = "failed", outcome.encode_failure(err)
  end
  self:add_pending(entry, err)
end

---@param run weir.Run
---@param pending weir.PendingEntry
local function mark_settled(run, pending)
  pending.is_settled = true
  if pending.is_race then run.pending_races = run.pending_races - 1 end
end

---@param run weir.Run
---@param list weir.PendingEntry[]
---@param unstored weir.HistoryEntry[] gets those that the store lacks
local function settle(run, list, unstored)
  for position, pending in ipairs(list) do
    list[position] = nil
    if not pending.is_settled then
      mark_settled(run, pending)
      local entry = pending.entry
      if entry.is_uncaught and not entry.is_large then
        entry.is_uncaught, pending.is_stored = nil, false
      end
      if not pending.is_stored then table.insert(unstored, entry) end
      if pending.error ~= nil then table.insert(run.passed, pending) end
      if #run.passed > MAX_PASSED then table.remove(run.passed, 1) end
    end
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

---Gives the pending entries that the store lacks, to go with a suspension. They stay pending.
---@return weir.HistoryEntry[]
function Branch:hand_in_pending()
  local unstored, unsettled = {}, {}
  for _, pending in ipairs(self.pending) do
    if not pending.is_settled then table.insert(unsettled, pending) end
    if not pending.is_settled and not pending.is_stored then
      pending.is_stored, pending.entry.is_uncaught = true, true
      table.insert(unstored, pending.entry)
    end
  end
  self.pending = unsettled
  return unstored
end

---The work that the branch has done since the claim has ended in this error. Has the steps that led to it run again
---when they are next reached, even if the handler has caught their failure, tidied up in a step, and raised it again.
---@param claim integer
---@param err any
function Branch:retract(claim, err)
  local run, unexplained, keys = self.run, causes.list(err), {}
  while self.pending[1] and self.pending[#self.pending].claim > claim do
    local pending = table.remove(self.pending)
    local entry = pending.entry
    if not pending.is_settled then
      mark_settled(run, pending)
      if pending.error ~= nil then
        local is_cause = causes.take(unexplained, pending.error)
        if pending.is_stored and (is_cause or entry.is_uncaught) then table.insert(keys, entry.key) end
      elseif entry.state == "forgotten" then
        table.insert(keys, entry.key)
      end
    end
  end
  for position = #run.passed, 1, -1 do
    local passed = run.passed[position]
    local is_own = passed.claim > claim and passed.entry.key:sub(1, #self.path) == self.path
    if is_own and causes.take(unexplained, passed.error) then
      table.insert(keys, table.remove(run.passed, position).entry.key)
    end
  end
  if keys[1] then run.job.mark = nil end -- no handler that a worker has in memory may go on from here
  for _, key in ipairs(keys) do
    run.history:forget(key)
    self:add_pending { key = key, state = "forgotten" }
  end
end

---A retry is about to pass all again that the branch has passed since the claim.
---@param claim integer
---@param err? any that has ended the last try
function Branch:rewind(claim, err)
  self.run:rewind(self.path, claim)
  self:retract(claim, err)
end

---Fails the job, whatever the handler does with the error.
---@param key string
---@param what string
function Branch:halt(key, what)
  local message = "the step '%s' was kept with %s than it has now; keep them stable by getting clock readings and "
    .. "other values that change from a step, or roll back the code and use `weir jobs retry`"
  local _, text = pcall(support.misuse, message:format(key, what))
  self.run.halt = self.run.halt or outcome.error("failed", text)
  self.run.news:notify()
  self.run:check()
end

---What must change in the history, now that the attempt has failed with this error.
---@param err any
---@return weir.HistoryEntry[]
function Branch:forget_failures(err)
  self:retract(0, err)
  local forgotten = {}
  for position, pending in ipairs(self.pending) do
    forgotten[position] = pending.entry
  end
  return forgotten
end

return Branch
