-- Steps that are kept with a stored job, and the hooks by which `weir.step`, `all`, `race` and retries come here.
local Branch = require "weir.jobs.workflow.branch"
local Run = require "weir.jobs.workflow.run"
local codec = require "weir.driver.codec"
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"
local waits = require "weir.jobs.workflow.waits"
local weir = require "weir"

-- A handler that runs more races than this, with no step or wait between them, is no workflow.
local MAX_PENDING_RACES = 10000

-- Seconds that a cancelled branch waits for the store to keep a step that has finished.
local RECORDING_PATIENCE = 3

local steps = {}

---@param ok boolean
---@return any ...
local function deliver(ok, ...)
  if not ok then core.rethrow(...) end
  return ...
end

---The kept entry of a step, or nil if it is to run. For a kept failure, that is followed by its error.
---@async
---@param branch weir.Branch
---@param key string
---@param fingerprint? string
---@return weir.HistoryEntry?
---@return any err
function steps.look_up(branch, key, fingerprint)
  branch:go_on()
  local history = branch.run.history
  local entry = history:find(key)
  if not entry then return nil end
  if entry.fingerprint ~= fingerprint then branch:halt(key, "other arguments") end
  if entry.state == "cancelled" then
    -- Another branch's failure cut it short, and is about to do so again.
    waits.park(branch, { description = "the other branches", is_idle = true })
    return nil
  end
  if entry.state ~= "failed" then return entry end
  local err = outcome.decode_failure { outcome = history:value_of("steps", entry) }
  branch:add_pending(entry, err, true)
  return entry, err
end

---Whether the handler has ended by itself. Tasks that it has left behind go on as they would outside a job.
---@param run weir.Run
---@return boolean
local function is_left_behind(run) return run.has_ended == true and not run.ending end

---A step that has finished has had its effect, so it is kept even if its branch is cancelled meanwhile.
---@async
---@param history weir.History
---@param entry weir.HistoryEntry
local function keep(history, entry)
  local is_kept, err = pcall(history.record, history, { entry })
  if is_kept then return end
  if not pcall(core.check_cancelled) then
    is_kept = pcall(weir.shield, weir.timeout, RECORDING_PATIENCE, history.record, history, { entry })
  end
  if not is_kept then error(err, 0) end
end

---@async
---@param inside weir.Branch of the step
---@param key string
---@param fingerprint? string
---@param ok boolean
---@return any ...
local function conclude(inside, key, fingerprint, ok, ...)
  local run = inside.run
  if is_left_behind(run) then return deliver(ok, ...) end
  local is_storable, value = ok, ...
  if ok then
    is_storable, value = xpcall(codec.seal, core.note_error, "result", ...)
    if not is_storable then run.final_error = value end
  end
  if is_storable then
    keep(run.history, { key = key, fingerprint = fingerprint, value = value })
    -- The timeout around a step that has finished too late raises, and a replay must meet that error too.
    local is_in_time, err = pcall(core.check_cancelled)
    if is_in_time or type(err) ~= "table" or rawget(err, "kind") ~= "timeout" then return ... end
    value = err
  end
  if not run.ending then
    inside:retract(0, value) -- the step's own failure stands for those that led to it
    inside.parent:note_failure(key, value, fingerprint)
  end
  return core.rethrow(value)
end

---@async
---@param branch weir.Branch
---@param is_timed? boolean
---@param kind string
---@param label string
---@param fingerprint? string
---@param fn function it gets the step's key
---@return any ...
function steps.perform(branch, is_timed, kind, label, fingerprint, fn)
  local key = branch:next_key(kind, label, "steps")
  local entry, err = steps.look_up(branch, key, fingerprint)
  if entry and entry.state == "failed" then error(err, 0) end
  if entry then return codec.decode(branch.run.history:value_of("steps", entry)) end
  local inside = branch:fork(key, is_timed and "timeout" or nil)
  inside.owner, inside.label = inside, label
  return conclude(inside, key, fingerprint, Branch.call_in(inside, fn, key))
end

---@async
---@param label string
---@param version? any
---@param fn function
---@param chain? weir.Chain that `fn` gets before the arguments
---@return any ...
local function step(label, version, fn, chain, ...)
  local arguments = chain and table.pack(chain, ...) or table.pack(...)
  local function call() return fn(table.unpack(arguments, 1, arguments.n)) end
  local branch, is_timed = Branch.current()
  if not branch or is_left_behind(branch.run) then return call() end
  if version ~= nil then label = ("%s (version %s)"):format(label, version) end
  return steps.perform(branch, is_timed, "step", label, codec.fingerprint("argument", ...), call)
end

---The body of a task with a `record`.
---@param label string
---@param version? any
---@param body function
---@param is_member boolean
---@return function
local function bind(label, version, body, is_member)
  local branch = Branch.current()
  if not branch then return body end
  ---@async
  local function run_step(...) return step(label, version, body, nil, ...) end
  if is_member then return run_step end
  local fork, claim = branch:fork(branch:next_key("task", label), "task"), core.next_claim()
  ---@async
  return function(...)
    fork:rewind(claim) -- this may be a retry
    return deliver(Branch.call_in(fork, run_step, ...))
  end
end

---@param task weir.Task with a `record`, and in no group
local function note_pushed(task)
  local branch = Branch.current()
  if branch then branch.run:note_pushed(task) end
end

---@async
function hooks.all(all, list)
  local branch, is_timed = Branch.current()
  if not branch then return all(list) end
  local children = require "weir.jobs.workflow.children"
  if children.are_all_children(branch, list) then return children.await_all(branch, is_timed, list) end
  local ok, result = xpcall(all, core.note_error, list)
  if not ok then branch:note_failed_all() end
  return deliver(ok, result)
end

---@async
function hooks.race(find_winner, list)
  local branch = Branch.current()
  if not branch or branch.run.has_ended then return (find_winner(list)) end
  local run = branch.run
  if run.race_count == Run.MAX_STEPS then
    -- Its turn would take memory, of which a handler that is no workflow may run any number.
    return (deliver(Branch.call_in(branch:fork(branch.path .. "race", "race"), find_winner, list)))
  end
  run.race_count = run.race_count + 1
  local key = branch:next_key "race"
  local kept, uses = run.history:find(key), run.use_count
  local only = kept and codec.decode(kept.value)
  local winner, position = deliver(Branch.call_in(branch:fork(key, "race"), find_winner, list, only))
  local err = nil
  if winner.state ~= "done" then err = select(2, winner:result()) end
  if kept then
    if err ~= nil then branch:add_pending(kept, err, true) end
  elseif run.pending_races < MAX_PENDING_RACES then
    branch:add_pending({ key = key, value = codec.seal("winner", position) }, err).is_race = true
    run.pending_races = run.pending_races + 1
  end
  if err == nil and not kept and run.use_count > uses then branch:go_on() end
  return winner
end

---Outside a step, a handler's `send` is a step of its own.
---@async
function hooks.send_once(name, send)
  local branch, is_timed = Branch.current()
  if not branch or branch.owner.label or is_left_behind(branch.run) then return send() end
  local job = branch.run.job
  ---@async
  local function send_as(key) return send(("%x-%d %d %s"):format(job.token, job.id, job.restarts or 0, key)) end
  return steps.perform(branch, is_timed, "send", name, nil, send_as)
end

function hooks.name_member(member, name)
  if Branch.current() then Branch.member_names[member] = name end
end

function hooks.note_failures(holder, dismiss)
  local branch = Branch.current()
  if branch then branch.run.failure_holders[holder] = dismiss end
end

function hooks.rewind(claim, err)
  local branch = Branch.current()
  if branch then branch:rewind(claim, err) end
end

function hooks.note_effect(what)
  local branch = Branch.current()
  if not branch or branch.owner.effect or branch.owner.effects_are_harmless then return end
  local line = select(2, pcall(support.misuse, "")):match "^(.*): $"
  branch.owner.effect = line and ("%s at %s"):format(what, line) or what
end

---@async
function hooks.without_effects(fn, ...)
  local branch, is_timed = Branch.current()
  if not branch then return fn(...) end
  local inside = branch:fork("", is_timed and "timeout" or nil)
  inside.path, inside.owner, inside.effects_are_harmless = branch.path, inside, true
  return deliver(Branch.call_in(inside, fn, ...))
end

core.hook_workflows { step = step, bind = bind, note_pushed = note_pushed }

return steps
