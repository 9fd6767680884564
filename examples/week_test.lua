-- A LuaUnit test of a week's schedule. On virtual time it takes milliseconds.
--   weir --virtual-time=2026-03-23T00:00:00Z examples/week_test.lua
local lu = require "luaunit"
local weir = require "weir"

if weir.time() ~= 1774224000 then
  io.stderr:write "usage: weir --virtual-time=2026-03-23T00:00:00Z week_test.lua\n"
  os.exit(2)
end

local week = {}

function week.test_reports_and_health_checks()
  local reports, checks = {}, 0
  local function report(tick) table.insert(reports, os.date("!%a %H:%M", tick)) end
  local daily = weir.cron("0 9 * * mon,fri,sun", report, { tz = "Europe/Paris" })
  local health = weir.every("5m", function() checks = checks + 1 end)

  weir.sleep "7d 1s"
  daily:cancel()
  health:cancel()

  -- Paris moves to summer time on that Sunday, so nine o'clock comes an hour earlier in UTC.
  lu.assertEquals(reports, { "Mon 08:00", "Fri 08:00", "Sun 07:00" })
  lu.assertEquals(checks, 7 * 24 * 12)
end

os.exit(lu.LuaUnit.new():runSuiteByInstances { { "week", week } } == 0)
