-- Finds the jobs that a call of `weir jobs` is about.
local search = require "weir.jobs.search"

local choose = {}

---Calls `visit` with each job in the call's queues and states that passes its filter, until that returns true.
---@async
---@param call weir.JobsCall
---@param visit async fun(queue: string, record: weir.JobRecord): boolean?
function choose.each_listed(call, visit)
  for _, state in ipairs(call.states) do
    for _, queue in ipairs(call.queues) do
      local page = {}
      repeat
        page = search.page(call.client, queue, { state = state, filter = call.filter, cursor = page.cursor })
        for _, record in ipairs(page.jobs) do
          if visit(queue, record) then return end
        end
      until not page.cursor
    end
  end
end

---The queue that has a job with this id, and that job.
---@async
---@param call weir.JobsCall
---@param id integer
---@return string
---@return weir.JobRecord
function choose.named(call, id)
  local home, found
  for _, queue in ipairs(call.queues) do
    local record = call.client:call("get", queue, { id = id })
    if record and found then error(("several queues have a job %d; give one with --queue"):format(id), 0) end
    if record then
      home, found = queue, record
    end
  end
  return home, found or error(("there is no job %d"):format(id), 0)
end

---All ids are looked up before any is visited.
---@async
---@param call weir.JobsCall
---@param visit async fun(queue: string, record: weir.JobRecord)
function choose.each_named(call, visit)
  local found = {}
  for position, id in ipairs(call.ids) do
    found[position] = { choose.named(call, id) }
  end
  for _, job in ipairs(found) do
    visit(job[1], job[2])
  end
end

return choose
