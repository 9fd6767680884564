-- weir.every, weir.cron and weir.signal: tasks that run a job again and again, one run at a time.
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

local schedule = {}

-- Seconds by which rounding may put a time off.
local ROUNDING = 1e-6

-- The wall clock can be set, or the machine suspended, while a sleep goes on.
local MAX_CRON_SLEEP = core.virtual_time and math.huge or 60

-- A later time is most likely in milliseconds.
local YEAR_3000 = 32503680000

local MISSED_POLICIES = { skip = true, burst = true, delay = true }

---@param missed any
---@return "skip"|"burst"|"delay"
local function check_missed(missed)
  if missed == nil then return "skip" end
  if not MISSED_POLICIES[missed] then support.bad(missed, "missed", '"skip", "burst" or "delay"') end
  return missed
end

---@param after any
---@return integer Unix time
local function check_after(after)
  if after == nil then return math.floor(weir.time()) end
  local is_time = type(after) == "number" and after >= 0 and after < YEAR_3000
  return is_time and math.floor(after) or support.bad(after, "after", "a Unix time in seconds")
end

---@param group weir.Group
---@param job weir.Chain
local function start_run(group, job, ...)
  local started, err = pcall(group.spawn, group, 0, job, ...)
  if not started then group:spawn(0, { function() error(err, 0) end, name = weir.current().name }) end
end

---The loop of a schedule, for core.retry_on_no_memory. Entered again, it neither skips nor repeats a run.
---Each run is a task, so that its failure is its own and the next run still comes.
---@param await_turn async fun(): boolean false ends the loop
---@param start fun(group: weir.Group)
---@param advance fun() to the next turn
---@return async fun()
local function new_loop(await_turn, start, advance)
  local has_started, tree = false, core.adopter_state()
  if tree then await_turn = tree:until_return(await_turn) end
  ---@async
  return function()
    while true do
      if has_started then advance() end
      has_started = false
      if not await_turn() then return end
      local group <close> = core.group()
      start(group)
      has_started = true
      group:next()
    end
  end
end

---False if a drain has cut the sleep short, or came before it.
---@async
---@param seconds number
---@return boolean
local function sleep_unless_stopping(seconds)
  local ok, err = pcall(core.until_stop, weir.sleep, math.max(seconds, 0))
  if not ok and not core.is_drain(err) then error(err, 0) end
  return ok
end

---@param duration weir.Duration
---@param job weir.Job
---@param options? { missed: string? }
---@return weir.Task
function schedule.every(duration, job, options)
  local period = support.duration(duration, "period")
  if period < ROUNDING then support.bad(duration, "period", "a duration of a microsecond or more") end
  local chain, missed = weir.chain(job), check_missed(support.options(options, { "missed" }).missed)
  local began, tick = weir.now(), 1
  ---@async
  local function await_turn() return sleep_unless_stopping(began + tick * period - weir.now()) end
  local function advance()
    if missed == "delay" then
      began, tick = weir.now(), 1
    elseif missed == "skip" then
      tick = math.max(tick + 1, math.ceil((weir.now() - ROUNDING - began) / period))
    else
      tick = tick + 1
    end
  end
  local loop = new_loop(await_turn, function(group) start_run(group, chain) end, advance)
  ---@async
  local function keep_time() core.retry_on_no_memory(loop) end
  return weir.spawn { keep_time, name = "every " .. duration .. (type(duration) == "number" and "s" or "") }
end

---@async
---@param tick integer Unix time
---@return boolean reached
local function sleep_until(tick)
  repeat
    if not sleep_unless_stopping(math.min(tick - weir.time(), MAX_CRON_SLEEP)) then return false end
  until weir.time() >= tick
  return true
end

---@param expression string
---@param job weir.Job
---@param options? weir.CronOptions
---@return weir.Task
function schedule.cron(expression, job, options)
  local given = support.options(options, { "missed", "tz", "after" })
  local fields, zone = require "weir.cron.parse"(expression), require("weir.cron.zone").load(given.tz)
  local next_tick = require "weir.cron.next"
  local chain, missed = weir.chain(job), check_missed(given.missed)
  local tick = next_tick(fields, zone, check_after(given.after))
  ---@async
  local function await_turn() return sleep_until(tick) end
  local function advance()
    local passed = missed == "burst" and tick or math.max(tick, math.ceil(weir.time()) - 1)
    tick = next_tick(fields, zone, passed)
  end
  local loop = new_loop(await_turn, function(group) start_run(group, chain, tick) end, advance)
  ---@async
  local function keep_time() core.retry_on_no_memory(loop) end
  return weir.spawn { keep_time, name = "cron " .. expression }
end

---@param name string
---@param job weir.Job
---@return weir.Task
function schedule.signal(name, job)
  local chain = weir.chain(job)
  local await_signal, is_pending
  ---@async
  local function await_turn()
    if not is_pending then await_signal() end
    is_pending = true
    return true
  end
  local loop = new_loop(await_turn, function(group) start_run(group, chain) end, function() is_pending = false end)
  ---@async
  local function listen(listener)
    await_signal = listener
    core.retry_on_no_memory(loop, true)
  end
  return core.listen(name, { listen, name = "signal " .. tostring(name) })
end

return schedule
