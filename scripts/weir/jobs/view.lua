-- A stored job as people read it, with secrets masked. A damaged part is shown as such, and does not hide the rest.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"
local weir = require "weir"

---@param bytes string
---@return any[]|string
local function values(bytes)
  local sound, list = pcall(function() return present.values(codec.decode(bytes)) end)
  return sound and list or "(damaged)"
end

---@param step any
---@param names string[]
---@return string[]
local function add_names(step, names)
  if type(step) ~= "table" then
    table.insert(names, tostring(step))
    return names
  end
  for _, inner in ipairs(step) do
    add_names(inner, names)
  end
  return names
end

---@param bytes string
---@return string[]
local function step_names(bytes)
  local sound, steps = pcall(codec.decode, bytes)
  local names = {}
  for position, step in ipairs(sound and type(steps) == "table" and steps or { "(damaged)" }) do
    names[position] = table.concat(add_names(step, {}), " + ")
  end
  return names
end

---@param time? number
---@return string?
local function instant(time)
  local whole = time and math.tointeger(time // 1)
  return whole and whole < 1e11 and os.date("!%Y-%m-%dT%H:%M:%SZ", whole) --[[@as string]] or nil
end

local KINDS = { step = true, push = true, map = true, undo = true, send = true, sleep = true, receive = true }

---@param entry weir.HistoryEntry
---@param now number or when the job ended
---@return table
local function describe_step(entry, now)
  local step = { step = entry.key, state = entry.state or "done" }
  if entry.due then
    local has_slept = entry.key:find "sleep#%d+$" and entry.due <= now
    step.state, step.due = has_slept and "done" or "begun", instant(entry.due)
  elseif entry.child then
    step.children = #entry.fingerprint // 8
  elseif entry.is_large then
    step[entry.state and "error" or "results"] = "(large)"
  elseif entry.state == "failed" then
    step.error = core.error_text(select(2, pcall(outcome.decode_failure, { outcome = entry.value })))
  elseif entry.value then
    step.results = values(entry.value)
  end
  return step
end

---A later entry replaces an earlier one with its key, and takes its place.
---@param entries weir.HistoryEntry[]
---@param now number
---@return table[]
local function describe_steps(entries, now)
  local latest, steps = {}, {}
  for _, entry in ipairs(entries) do
    latest[entry.key] = entry
  end
  for _, entry in ipairs(entries) do
    local is_shown = KINDS[entry.key:match "(%a+)[^/]*$"] and entry.state ~= "forgotten"
    if is_shown and latest[entry.key] == entry then table.insert(steps, describe_step(entry, now)) end
  end
  return steps
end

---@param shown table
---@param more weir.JobInspection
---@param now number
local function add_workflow(shown, more, now)
  local steps = describe_steps(more.steps, now)
  shown.history, shown.waits_for = steps[1] and steps, more.waits_for
  if more.unmet > 0 and shown.state == "waiting" then
    shown.waits_for = ("%d of the jobs that it needs"):format(more.unmet)
  end
  shown.parent = more.parent and { queue = more.parent.queue, id = more.parent.id }
  if more.child_count > 0 then
    shown.children = { count = more.child_count, unfinished = more.open_children, jobs = more.children }
  end
  for position, failure in ipairs(more.errors or {}) do
    local _, err = pcall(outcome.decode_failure, failure)
    shown.errors = shown.errors or {}
    shown.errors[position] = {
      attempt = failure.attempt,
      at = instant(failure.at),
      error = failure.outcome and core.error_text(err) or "(large)",
    }
  end
end

---@param queue string
---@param record weir.JobRecord
---@param more? weir.JobInspection|false
---@return table
local function view(queue, record, more)
  local own = head.unpack(record.head)
  local shown = {
    id = record.id,
    queue = queue,
    name = own.name,
    state = record.state,
    key = record.key,
    unique = record.unique,
    steps = step_names(own.plan),
    step = own.step,
    arguments = values(record.arguments),
    attempts = record.attempts,
    pushed = instant(record.pushed),
    [record.state == "waiting" and "due" or "ended"] = instant(record.at),
  }
  shown.suspended = record.waits == "suspended" or nil
  if record.progress then shown.progress = values(record.progress)[1] end
  if more then add_workflow(shown, more, shown.ended and record.at or weir.time()) end
  if not record.arguments then
    shown.arguments = "(large)"
  elseif record.state == "done" then
    shown.results = values(record.outcome)
  elseif record.state == "failed" or record.outcome and not record.waits then
    local _, err, traceback = pcall(outcome.decode_failure, record)
    shown.error, shown.traceback = core.error_text(err), traceback
    shown.kind = type(err) == "table" and rawget(err, "kind") or nil
  end
  return present.plain(shown)
end

---A job's token as its handler has it in `job.token`.
---@param job { id: integer, token: integer }
---@return string
local function token_of(job) return ("%x-%d"):format(job.token, job.id) end

---The job with all that is known of it; or as `get` answers, if it is not there.
---@async
---@param client weir.StoreClient
---@param queue string
---@param id integer
---@return table|false
local function whole(client, queue, id)
  local record = client:call("get", queue, { id = id, is_whole = true, with_progress = true })
  if not record then return false end
  local shown = view(queue, record, client:call("inspect", queue, { id = id }))
  shown.token = token_of(record)
  return shown
end

return { of = view, whole = whole, token_of = token_of }
