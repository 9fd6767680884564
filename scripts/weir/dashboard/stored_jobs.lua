-- What the page reads and changes in a store. Each of these runs in a task, and gives the HTTP status, and a value or
-- what is wrong.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local pattern_of = require "weir.dashboard.error_pattern"
local present = require "weir.common.present"
local scan = require "weir.dashboard.job_scan"
local stored_task = require "weir.jobs.task"
local view = require "weir.jobs.view"
local weir = require "weir"

local PAGE, GROUPED_AT_ONCE, RETRIED_AT_ONCE, MAX_TEXT = 50, 2000, 200, 300
local STATES = { "failed", "running", "waiting", "cancelled", "done" }
local IS_STATE = { failed = true, running = true, waiting = true, cancelled = true, done = true }

---The query's parameters, checked.
---@class weir.StoreCall
---@field client weir.StoreClient
---@field store weir.StoreView
---@field queues string[] as they are shown: the one that was asked for, or all
---@field queue string the real name of the one that was asked for
---@field job integer
---@field cursor? weir.ScanCursor
---@field given table<string, string>
---@field body string

---@alias weir.StoreRoute async fun(call: weir.StoreCall): integer, any

---@type table<string, weir.StoreRoute>, table<string, weir.StoreRoute>
local reads, changes = {}, {}

---@param call weir.StoreCall
---@param states string[]
---@param most integer
---@return weir.Scan
local function scan_of(call, states, most)
  local asked = { client = call.client, store = call.store, queues = call.queues, cursor = call.cursor }
  asked.states, asked.most = states, most
  return asked
end

---@async
---@param call weir.StoreCall
---@param queue string
---@param record weir.JobRecord of a failed job
---@return string
local function error_of(call, queue, record)
  local whole = call.client:complete(call.store.real_names[queue], record)
  return core.error_text(select(2, pcall(outcome.decode_failure, type(whole) == "table" and whole or record)))
end

---@param bytes string
---@return string
local function as_json(bytes) return weir.json.encode(present.values(codec.decode(bytes))) end

---@async
---@param call weir.StoreCall
---@param queue string
---@param record weir.JobRecord of a failed job
---@return string pattern
local function group_of(call, queue, record)
  local is_read, arguments = pcall(as_json, record.arguments) -- not if they are large or damaged
  return pattern_of(error_of(call, queue, record), is_read and arguments or nil)
end

---@async
---@param call weir.StoreCall
---@param queue string
---@param record weir.JobRecord
---@return table
local function row_of(call, queue, record)
  local job = view.of(queue, record)
  local row = { id = job.id, queue = queue, name = job.name, state = job.state, attempts = job.attempts }
  row.pushed, row.due, row.ended, row.suspended = job.pushed, job.due, job.ended, job.suspended
  row.arguments = present.abridged(record.arguments and weir.json.encode(job.arguments) or "(large)", MAX_TEXT)
  local text = job.error or job.state == "failed" and error_of(call, queue, record)
  row.error = text and present.unicode(present.abridged(text, MAX_TEXT)) or nil
  return row
end

local FIELDS = { error = true, argument = true }

---The job with the id that is searched for comes first, and is found at once.
---@async
function reads.jobs(call)
  local text, field, state, pattern = call.given.text, call.given.field, call.given.state, call.given.pattern
  local id = text and not FIELDS[field] and math.tointeger(tonumber(text:match "^#?(%d+)$" or ""))
  if field == "id" and text and not id then return 400, "an id is a whole number" end
  if state and not IS_STATE[state] then return 400, "expected one of the states " .. table.concat(STATES, ", ") end
  if pattern then state = "failed" end
  local rows = weir.json.array()
  ---@async
  local function add(queue, record)
    if pattern and group_of(call, queue, record) ~= pattern then return false end
    table.insert(rows, row_of(call, queue, record))
    return true
  end
  for _, queue in ipairs(id and not call.cursor and call.queues or {}) do
    local record = call.client:call("get", call.store.real_names[queue], { id = id })
    if record and record.state == (state or record.state) then add(queue, record) end
  end
  if id and field == "id" then return 200, { jobs = rows, searched = #rows } end
  local most = math.tointeger(tonumber(call.given.most or "")) or PAGE
  local asked = scan_of(call, state and { state } or STATES, math.max(math.min(most, PAGE) - #rows, 0))
  asked.filter = text and { [FIELDS[field] and field or "text"] = text }
  ---@async
  local page = scan.run(asked, function(queue, record) return record.id ~= id and add(queue, record) end)
  return 200, { jobs = rows, searched = page.searched, cursor = page.cursor }
end

---Counts some of the failed jobs by their error. The page adds up the parts.
---@async
function reads.groups(call)
  local groups, by_pattern = weir.json.array(), {}
  ---@async
  local page = scan.run(scan_of(call, { "failed" }, GROUPED_AT_ONCE), function(queue, record)
    local pattern = group_of(call, queue, record)
    if not by_pattern[pattern] then
      by_pattern[pattern] = { pattern = pattern, count = 0, latest = 0 }
      table.insert(groups, by_pattern[pattern])
    end
    local group = by_pattern[pattern]
    group.count, group.latest = group.count + 1, math.max(group.latest, record.at)
    return true
  end)
  return 200, { groups = groups, searched = page.searched, cursor = page.cursor }
end

---@param value any
---@return string?
local function as_text(value) return value ~= nil and weir.json.encode(value) or nil end

---The script's values go as JSON text, since JavaScript would round a large integer.
---@async
function reads.job(call)
  local job = view.whole(call.client, call.queue, call.job)
  if not job then return 404, ("job %d is not kept"):format(call.job) end
  job.queue, job.arguments, job.results, job.progress =
    call.queues[1], as_text(job.arguments), as_text(job.results), as_text(job.progress)
  for _, step in ipairs(job.history or {}) do
    step.results = as_text(step.results)
  end
  weir.json.array(job.steps)
  if job.children then weir.json.array(job.children.jobs) end
  return 200, job
end

---@async
function changes.pause(call)
  call.client:call("pause", call.queue, { paused = true })
  return 204, nil
end

---@async
function changes.resume(call)
  call.client:call("pause", call.queue, { paused = false })
  return 204, nil
end

---@async
---@param call weir.StoreCall
---@param verb string
---@return integer
---@return string
local function refuse(call, verb)
  local record = call.client:call("get", call.queue, { id = call.job })
  if not record then return 404, ("job %d is not kept"):format(call.job) end
  return 409, ("job %d cannot be %s: it is %s"):format(call.job, verb, record.state)
end

---@async
function changes.retry(call)
  local reply = call.client:call("retry", call.queue, { id = call.job })
  if reply == "undone" then return 409, ("job %d cannot be retried: its undo jobs have begun"):format(call.job) end
  if reply then return 204, nil end
  return refuse(call, "retried")
end

---@async
function changes.cancel(call)
  if call.client:call("cancel", call.queue, { id = call.job, even_failed = true }) then return 204, nil end
  return refuse(call, "cancelled")
end

---The event's value is the body, so that it does not get into a proxy's log.
---@async
function changes.send(call)
  local is_name, problem = pcall(stored_task.check_event_name, call.given.name)
  if not is_name then return 400, core.error_text(problem):match "bad event name.*" end
  local is_json, value = pcall(weir.json.decode, call.body)
  if not is_json then return 400, "the event's value is not JSON: " .. core.error_text(value) end
  if value == nil or value == weir.json.null then return 400, "the event's value cannot be null; send true" end
  local request = { id = call.job, name = call.given.name, value = codec.seal("value", value) }
  if call.client:call("send", call.queue, request, #request.value) == true then return 204, nil end
  return refuse(call, "sent an event")
end

---Retries some of the jobs of one group. Those that have failed since `latest` were not counted, and are left alone.
---@async
function changes.retry_group(call)
  local latest, retried, refused = tonumber(call.given.latest or ""), 0, 0
  if not latest then return 400, "expected the time of the group's latest failure" end
  ---@async
  local page = scan.run(scan_of(call, { "failed" }, RETRIED_AT_ONCE), function(queue, record)
    if record.at > latest or group_of(call, queue, record) ~= call.given.pattern then return false end
    local reply = call.client:call("retry", call.store.real_names[queue], { id = record.id, token = record.token })
    retried, refused = retried + (reply == true and 1 or 0), refused + (reply == "undone" and 1 or 0)
    return true
  end)
  return 200, { retried = retried, refused = refused, cursor = page.cursor }
end

return { reads = reads, changes = changes }
