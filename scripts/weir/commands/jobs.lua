-- weir jobs.
local Client = require "weir.jobs.store.client"
local common = require "weir.commands.common"
local core = require "weir.core"
local present = require "weir.common.present"
local limits = require "weir.jobs.rules.limits"
local view = require "weir.jobs.view"
local weir = require "weir"

local USAGE = [[
usage: weir jobs STORE COMMAND [options]

  stats [QUEUE]                  count the jobs of each queue
  list [QUEUE] [--state STATE]   list jobs; --limit N of them (100), or --limit all
  show ID...                     show a job's arguments, and its results or error
  retry ID...                    put failed or cancelled jobs back in line
  retry --state STATE            all that are failed, or cancelled
  cancel ID...                   cancel unfinished jobs, or give up failed ones
  cancel --state STATE           all that are waiting, running, or failed
  purge [QUEUE] [--state STATE]  remove ended jobs
  dashboard [--listen ADDRESS]   serve the dashboard for the store, until it is stopped

  --queue QUEUE                  look only there
  --json                         print one JSON value

A STATE is waiting, running, done, failed or cancelled.
]]

local STATES = { "running", "failed", "waiting", "cancelled", "done" }
local COUNTS = { "waiting", "running", "done", "failed", "cancelled", "retried" }
local DETAILS =
  "id queue name state key unique steps step arguments attempts pushed due ended parent progress waits_for results error"
local PAGE, WIDEST_CELL = 100, 60

---@class weir.JobsCall
---@field client weir.StoreClient
---@field queues string[]
---@field states string[]
---@field ids integer[]
---@field limit number
---@field json boolean
---@field listen? string

---Calls `visit` with each job in the call's queues and states, until that returns true.
---@async
---@param call weir.JobsCall
---@param visit async fun(queue: string, record: weir.JobRecord): boolean?
local function each_listed(call, visit)
  for _, state in ipairs(call.states) do
    for _, queue in ipairs(call.queues) do
      local page = {}
      repeat
        page = call.client:call("list", queue, { state = state, most = PAGE, cursor = page.cursor })
        for _, record in ipairs(page.jobs) do
          if visit(queue, record) then return end
        end
      until not page.cursor
    end
  end
end

---All ids are looked up before any is visited.
---@async
---@param call weir.JobsCall
---@param visit async fun(queue: string, record: weir.JobRecord)
local function each_named(call, visit)
  local found = {}
  for i, id in ipairs(call.ids) do
    for _, queue in ipairs(call.queues) do
      local record = call.client:call("get", queue, { id = id })
      if record and found[i] then common.fail(("several queues have a job %d; give one with --queue"):format(id)) end
      if record then found[i] = { queue, record } end
    end
    if not found[i] then common.fail(("there is no job %d"):format(id)) end
  end
  for _, job in ipairs(found) do
    visit(job[1], job[2])
  end
end

---@param value any a job's view, or a part of one
---@return string
local function as_text(value) return type(value) == "table" and weir.json.encode(value) or tostring(value) end

---@param value any
---@return string
local function abridged(value)
  local text = present.unicode(as_text(value)):match "[^\n]*"
  return utf8.len(text) > WIDEST_CELL and text:sub(1, utf8.offset(text, WIDEST_CELL - 2) - 1) .. "..." or text
end

---@type table<string, async fun(call: weir.JobsCall)>
local run = {}

---@async
function run.stats(call)
  local rows, all = { { "queue", table.unpack(COUNTS) } }, {}
  for _, queue in ipairs(call.queues) do
    local stats = call.client:call("stats", queue)
    local row = { queue .. (stats.paused and " (paused)" or "") }
    for column, name in ipairs(COUNTS) do
      row[column + 1] = stats[name]
    end
    table.insert(rows, row)
    all[queue], stats.limit = stats, stats.limit < math.huge and stats.limit or weir.json.null
  end
  if call.json then return common.print_json(all) end
  io.write(present.columns(rows))
end

---The list is printed page by page, so columns line up within each page.
---@async
function run.list(call)
  local rows, count = { { "id", "queue", "state", "attempts", "name", "arguments", "error" } }, 0
  each_listed(call, function(queue, record)
    count = count + 1
    if count > call.limit then return true end
    local job = view.of(queue, record)
    if call.json then
      io.write(count == 1 and "[" or ",\n", as_text(job))
      return false
    end
    table.insert(
      rows,
      { job.id, queue, job.state, job.attempts, job.name, abridged(job.arguments), job.error and abridged(job.error) }
    )
    if #rows > PAGE then
      io.write(present.columns(rows))
      rows = {}
    end
    return false
  end)
  if call.json then
    io.write(count == 0 and "[]\n" or "]\n"):flush()
  else
    io.write(present.columns(rows)):flush()
  end
  if count > call.limit then io.stderr:write "weir: there are more; see --limit\n" end
end

---@param title string
---@param rows any[][]
local function print_table(title, rows)
  if rows[1] then io.write(title, ":\n", (present.columns(rows):gsub("[^\n]*\n", "  %0"))) end
end

---@param job table its view
local function print_workflow(job)
  local steps, children, errors = {}, {}, {}
  for position, step in ipairs(job.history or {}) do
    local note = step.results
      or step.error
      or step.due and "until " .. step.due
      or step.children and step.children .. " pushed"
    steps[position] = { step.step, step.state, note and abridged(note) }
  end
  for position, child in ipairs(job.children and job.children.jobs or {}) do
    children[position] = { child.queue, tostring(child.id), child.state }
  end
  for position, failure in ipairs(job.errors or {}) do
    errors[position] = { "attempt " .. failure.attempt, failure.at, present.line(failure.error) }
  end
  print_table("history", steps)
  if job.children then
    print(("%-10s %d, of which %d unfinished"):format("children", job.children.count, job.children.unfinished))
  end
  print_table("children that are not done", children)
  print_table("earlier errors", errors)
end

---@async
function run.show(call)
  local jobs = {}
  ---@async
  each_named(
    call,
    function(queue, record) table.insert(jobs, view.whole(call.client, queue, record.id) or view.of(queue, record)) end
  )
  if call.json then return common.print_json(jobs[2] and jobs or jobs[1]) end
  for i, job in ipairs(jobs) do
    io.write(i > 1 and "\n" or "")
    for name in DETAILS:gmatch "%S+" do
      if job[name] then print(("%-10s %s"):format(name, present.lines(as_text(job[name])))) end
    end
    if tostring(job.traceback):find "\n" then print(present.lines(tostring(job.traceback))) end
    print_workflow(job)
  end
end

---@param call weir.JobsCall
---@param verb string
---@param count integer
local function report(call, verb, count)
  if call.json then return common.print_json { [verb] = count } end
  print(("%s %d job%s"):format(verb, count, count == 1 and "" or "s"))
end

---@async
---@param call weir.JobsCall
---@param operation string
---@param verb string
local function change(call, operation, verb)
  local count, refused = 0, {}
  local changes <close> = weir.queue { limit = PAGE, on_error = "stop" };
  ---@async
  (call.ids[1] and each_named or each_listed)(call, function(queue, record)
    changes:push(function()
      local reply = call.client:call(operation, queue, { id = record.id, token = record.token, even_failed = true })
      if reply == "undone" then
        table.insert(refused, ("job %d cannot be retried: its undo jobs have begun; push a new one"):format(record.id))
      elseif reply then
        count = count + 1
      elseif call.ids[1] then
        table.insert(refused, ("job %d cannot be %s: it is %s"):format(record.id, verb, record.state))
      end
    end)
  end)
  changes:wait()
  report(call, verb, count)
  if refused[1] then common.fail(table.concat(refused, "\nweir: ")) end
end

---@async
function run.retry(call) change(call, "retry", "retried") end

---@async
function run.cancel(call) change(call, "cancel", "cancelled") end

---@async
function run.purge(call)
  local count = 0
  for _, queue in ipairs(call.queues) do
    for _, state in ipairs(call.states) do
      repeat
        local removed = call.client:call("purge", queue, { state = state, most = limits.MAX_JOBS })
        count = count + removed
      until removed < limits.MAX_JOBS
    end
  end
  report(call, "purged", count)
end

---@async
function run.dashboard(call)
  local server = require "weir.dashboard.server"
  server.title, server.store_only = call.client.address, true
  if not server.is_started then server.start(call.listen or "0") end
  pcall(core.until_stop, weir.sleep, math.huge)
end

-- The states that each command can be about, and whether its words are ids.
local FORMS = {
  stats = { states = {} },
  dashboard = { states = {} },
  list = { states = STATES },
  show = { states = {}, ids = true },
  retry = { states = { "failed", "cancelled" }, ids = true },
  cancel = { states = { "waiting", "running", "failed" }, ids = true },
  purge = { states = { "done", "failed", "cancelled" } },
}

---@param list string[]
---@param wanted string
---@return string[]?
local function only(list, wanted)
  for _, entry in ipairs(list) do
    if entry == wanted then return { wanted } end
  end
  return nil
end

---@param words string[]
---@param options table<string, any>
---@param refuse fun(problem: string): any
---@return weir.JobsCall
local function read_call(words, options, refuse)
  local name = words[2] or refuse "expected a store and a command"
  local form = FORMS[name] or refuse(("unknown command '%s'"):format(name))
  local call = { ids = {}, states = form.states, json = options.json, listen = options.listen }
  for position = 3, #words do
    local word = words[position]
    local id = form.ids and word:find "^%d+$" and math.tointeger(tonumber(word))
    if not id and (position > 3 or options.queue) then refuse(("unexpected '%s'"):format(word)) end
    call.ids[#call.ids + 1], options.queue = id or nil, options.queue or not id and word or nil
  end
  if options.state then
    call.states = only(form.states, options.state)
      or refuse(("bad --state: %s takes %s"):format(name, form.states[1] and table.concat(form.states, ", ") or "none"))
  end
  if form.ids and (call.ids[1] ~= nil) == (options.state ~= nil) then
    refuse(form.states[1] and "expected either ids or --state" or "expected an id")
  end
  call.limit = options.limit == "all" and math.huge or tonumber((options.limit or "100"):match "^0*[1-9]%d*$")
  return call.limit and call or refuse "bad --limit: expected a whole number from 1 on, or all"
end

return {
  main = common.main {
    name = "jobs",
    usage = USAGE,
    options = { json = "flag", queue = "value", state = "value", limit = "value", listen = "value" },
    ---@async
    run = function(words, options, refuse)
      local call = read_call(words, options, refuse)
      local client <close> = Client.open(words[1], false)
      call.client, call.queues = client, client:call "queues"
      if options.queue then
        call.queues = only(call.queues, options.queue) or common.fail(("there is no queue '%s'"):format(options.queue))
      end
      run[words[2]](call)
    end,
  },
}
