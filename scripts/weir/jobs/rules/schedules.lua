-- Stored schedules. A store knows no calendar, so a worker works out the ticks that are due. Of several that try, only
-- the first finds the schedule as it was shown, and so each tick becomes one job.

---@class weir.StoredSchedule
---@field name string
---@field calendar string its expression, zone and policy, which are only bytes here
---@field job weir.NewJob without arguments
---@field tick number the next
---@field latest? weir.JobLink its last job

---@class weir.TickRequest
---@field name string
---@field calendar string
---@field tick number
---@field next_tick number
---@field arguments string[]
---@field token integer

local MAX_SHOWN = 20

local schedules = {}

---@param q weir.QueueContext
---@param name string
---@param schedule? weir.StoredSchedule
local function save(q, name, schedule)
  q.tx.set_entry("schedule", name, schedule)
  q.tx.set_timer("schedule", name, schedule and schedule.tick)
  q.state.next_tick, q.is_changed, q.change.stop = q.tx.first_timer "schedule", true, true
end

---Declares a schedule, or without a `calendar` removes it. One whose calendar stays keeps its next tick.
---@param q weir.QueueContext
---@param request { name: string, calendar: string?, job: weir.NewJob?, tick: number? }
---@return true
function schedules.schedule(q, request)
  local schedule = q.tx.entry("schedule", request.name)
  if not schedule or schedule.calendar ~= request.calendar then
    schedule = request.calendar and { name = request.name, calendar = request.calendar, tick = request.tick }
  end
  if schedule then schedule.job = request.job end
  save(q, request.name, schedule)
  return true
end

---@param q weir.QueueContext
---@param reply weir.Claim
function schedules.list_due(q, reply)
  for position, name in ipairs(q.tx.due("schedule", q.now, MAX_SHOWN)) do
    local schedule = q.tx.entry("schedule", name)
    local latest = schedule.latest and q.tx.load({ schedule.latest.id })[1]
    local due = { name = name, calendar = schedule.calendar, tick = schedule.tick }
    if latest and latest.token == schedule.latest.token and latest.worker then due.is_running = true end
    reply.schedules = reply.schedules or {}
    reply.schedules[position] = due
  end
end

---Pushes a job for each of the `arguments`, and moves the schedule on from `tick` to `next_tick`.
---@param q weir.QueueContext
---@param request weir.TickRequest
---@return boolean
function schedules.tick(q, request)
  local schedule = q.tx.entry("schedule", request.name)
  if not schedule or schedule.calendar ~= request.calendar or schedule.tick ~= request.tick then return false end
  for _, arguments in ipairs(request.arguments) do
    schedule.job.arguments = arguments
    local job = require("weir.jobs.rules.push").add(q, schedule.job, request.token)
    schedule.latest = { queue = q.name, id = job.id, token = job.token }
  end
  schedule.tick, schedule.job.arguments = request.next_tick, nil
  save(q, request.name, schedule)
  return true
end

return schedules
