-- Stored schedules: declaring one, and turning its ticks into jobs.
local State = require "weir.jobs.queue_state"
local codec = require "weir.driver.codec"
local limits = require "weir.jobs.rules.limits"
local next_tick = require "weir.cron.next"
local parse = require "weir.cron.parse"
local plan = require "weir.jobs.plan"
local support = require "weir.support"
local weir = require "weir"
local zones = require "weir.cron.zone"

-- Seconds. A tick that no worker has seen for longer has been missed.
local GRACE = 60

local POLICIES = { skip = true, burst = true, delay = true }

local schedule = {}

---@async
---@param queue weir.StoredQueueState
---@param name string
---@param expression string|false
---@param job weir.StoredJob
---@param options? { tz: string?, missed: string? }
function schedule.declare(queue, name, expression, job, options)
  if type(name) ~= "string" then support.bad(name, "schedule name", "a string") end
  local request = { name = name }
  if expression ~= false then
    if job == nil then return support.misuse "cron takes a name, an expression and a job; or a name and false" end
    local given = support.options(options, { "missed", "tz" })
    local missed = given.missed == nil and "skip" or given.missed
    if not POLICIES[missed] then support.bad(missed, "missed", '"skip", "burst" or "delay"') end
    for option, value in pairs(type(job) == "table" and job or {}) do
      if type(value) == "function" and type(option) == "string" then
        support.bad(value, option, "a value, since a function cannot be stored")
      end
    end
    local maker = plan.maker(job, queue.client, { needs = "a schedule" })
    request.tick = next_tick(parse(expression), zones.load(given.tz), math.floor(weir.time()))
    request.calendar, request.job =
      codec.seal("schedule", expression, given.tz, missed), plan.with_head(maker, maker.make())
  end
  queue.client:call("schedule", queue.name, request)
end

---Pushes the jobs of a schedule that is due, unless another worker is quicker.
---@async
---@param queue weir.StoredQueueState
---@param due { name: string, calendar: string, tick: integer, is_running: true? }
---@param now number
function schedule.fire(queue, due, now)
  local expression, tz, missed = codec.decode(due.calendar)
  local fields, zone, tick, arguments = parse(expression), zones.load(tz), math.floor(due.tick), {}
  if missed == "skip" and tick < now - GRACE then tick = next_tick(fields, zone, math.floor(now - GRACE)) end
  while tick <= now and #arguments < limits.MAX_JOBS do
    if missed == "burst" or not due.is_running then table.insert(arguments, codec.seal("argument", tick)) end
    tick = next_tick(fields, zone, missed == "burst" and tick or math.floor(now))
  end
  local request = { name = due.name, calendar = due.calendar, tick = due.tick, next_tick = tick, arguments = arguments }
  request.token = State.new_token()
  queue.client:call("tick", queue.name, request, 32 * #arguments)
end

return schedule
