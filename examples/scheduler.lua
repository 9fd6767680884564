-- A scheduler for a fleet. Run it on several machines: one leads and pushes a "report" job for each tick, and another
-- takes over if it dies. Each tick is pushed exactly once, even one that passes while nobody leads.
--   weir examples/scheduler.lua jobs.db "*/5 * * * *" http://127.0.0.1:2379
--   weir jobs jobs.db list
local weir = require "weir"

local address, expression, endpoint = ...
if not endpoint then
  io.stderr:write "usage: weir scheduler.lua STORE CRON_EXPRESSION ETCD_URL...\n"
  os.exit(2)
end

local DONE_UNTIL = "scheduler/done-until"

local cluster = weir.etcd.connect { table.unpack(arg, 3) }
local store <close> = weir.jobs.open(address)
local reports = store:queue "reports"

---The Unix time up to which every tick has been pushed. The first leader ever begins with the present.
local function done_until()
  local noted = cluster:get(DONE_UNTIL)
  if noted then return tonumber(noted) end
  local now = math.floor(weir.time())
  cluster:put(DONE_UNTIL, tostring(now))
  return now
end

---@param fence integer
local function schedule(fence)
  print("leading with fence " .. fence)
  local ticks = weir.channel()
  local options = { after = done_until(), missed = "burst", tz = "UTC" }
  local clock = weir.cron(expression, function(tick) ticks:send(tick) end, options)
  weir.defer(function() clock:cancel() end) -- or it would go on beside the one that a retry starts
  for tick in ticks do
    -- A leader may die between these two lines. The next one then pushes the tick again, and `unique` drops it.
    reports:push({ "report", unique = "report " .. tick }, tick)
    cluster:put(DONE_UNTIL, tostring(tick))
    print("pushed " .. tick)
  end
end

-- The retries ride out an etcd that is away, but not a mistake in the script or its arguments.
local retry = { retries = 10, when = function(err) return err.retryable end }
cluster:lead("scheduler", { schedule, retry = retry }, { ttl = "5s" })
