-- The commands of `weir jobs` that show a store to people, with secrets masked.
local choose = require "weir.commands.jobs.choose"
local common = require "weir.commands.common"
local present = require "weir.common.present"
local view = require "weir.jobs.view"
local weir = require "weir"

local COUNTS = { "waiting", "running", "done", "failed", "cancelled", "retried" }
local DETAILS = "id queue name state key unique steps step arguments attempts pushed due ended "
  .. "parent progress waits_for results error"
local PAGE, WIDEST_CELL = 100, 60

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
  choose.each_listed(call, function(queue, record)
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
  choose.each_named(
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

return run
