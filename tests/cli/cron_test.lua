local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local fs, random, refuses = weir.fs, math.random, suite.refuses

local function ticks(expression, tz, start, days, env)
  local source = ([[local weir = require "weir"
    local task = weir.cron(%q, function(tick) assert(tick == weir.time()) print(tick) end, { tz = %q })
    weir.sleep(%d * 86400 + 1)
    task:cancel()]]):format(expression, tz, days)
  return command.expect(command.run({ "--virtual-time=" .. os.date("!%F", start), "-e", source }, { env = env }), 0).stdout
end

local function agree(expression, zone, start, days)
  local expected = weir.capture { "python3", "tests/cli/cron_oracle.py", zone, start, start + days * 86400, expression }
  lu.assertEquals(ticks(expression, zone, start, days), expected, expression .. " in " .. zone)
  return #expected
end

local IN_2010, IN_2026, IN_2037, IN_2099 = 1262304000, 1767225600, 2114380800, 4070908800

local ZONES = {
  "America/New_York",
  "Europe/Dublin", -- its "summer time" is in winter
  "Australia/Lord_Howe", -- shifts by half an hour
  "Asia/Kathmandu",
  "America/Santiago", -- changes at midnight
  "Pacific/Apia", -- skipped a whole day in 2011
  "Africa/Casablanca",
  "America/Nuuk",
}

TestCron = {}

function TestCron.test_daylight_saving_agrees_with_zoneinfo()
  weir.map(ZONES, function(zone)
    for _, start in ipairs { IN_2010, IN_2037 } do
      lu.assertTrue(agree("0,15,30 0-2,23 * * *", zone, start, 2 * 366) > 0)
    end
    lu.assertTrue(agree("*/30 1,2 * * 6,0", zone, IN_2099, 500) > 0)
  end)
end

function TestCron.test_random_expressions_agree_with_zoneinfo()
  local function field(first, last)
    local from, to, step = random(first, last), random(first, last), random(5)
    local forms =
      { "*", "*/" .. step, from, from .. "," .. to, ("%d-%d/%d"):format(math.min(from, to), math.max(from, to), step) }
    return forms[random(#forms)]
  end
  local cases = {}
  for i = 1, 20 do
    local minutes = ({ "0", "30", "15,45", "*/15", "0-30/30" })[random(5)]
    cases[i] =
      { table.concat({ minutes, field(0, 23), field(1, 28), field(1, 12), field(0, 7) }, " "), ZONES[random(#ZONES)] }
  end
  local sizes = weir.map(cases, function(case) return agree(case[1], case[2], IN_2026, 500) end)
  lu.assertTrue(math.max(table.unpack(sizes)) > 0)
end

function TestCron.test_names_shorthands_and_the_local_zone()
  local function in_2026(expression, tz, env) return ticks(expression, tz, IN_2026, 1200, env) end
  lu.assertEquals(in_2026(" 0  9 * Jan-MARCH fri-sun ", "UTC"), in_2026("0 9 * 1-3 5,6,0", "UTC"))
  lu.assertEquals(in_2026("0 0 29 feb *", "UTC"), "1835395200\n")
  local paris = in_2026("0 0 * * *", "Europe/Paris")
  for _, setting in ipairs { "Europe/Paris", ":/usr/share/zoneinfo/Europe/Paris", "CET-1CEST,M3.5.0,M10.5.0/3" } do
    lu.assertEquals(in_2026("@daily", nil, { TZ = setting }), paris)
  end
end

function TestCron.test_missed_ticks()
  local source = [[local runs = 0
    local task = weir.cron("* * * * *", function(tick) io.write(tick // 60, " ") runs = runs + 1 weir.sleep(runs == 1 and 150 or 0) end, { missed = %q })
    weir.sleep "5m30s" task:cancel()]]
  command.expect(command.script(source:format "skip", "--virtual-time=1970-01-01"), 0, "1 4 5 ")
  command.expect(command.script(source:format "burst", "--virtual-time=1970-01-01"), 0, "1 2 3 4 5 ")
end

function TestCron.test_it_begins_after_a_given_time()
  local source = [[local task = weir.cron("* * * * *", function(tick) io.write(tick // 60 - 1440, " ") end, { %s })
    weir.sleep "2m30s" task:cancel()]]
  for options, expected in pairs {
    ["after = weir.time() - 180, missed = 'burst'"] = "-2 -1 0 1 2 ",
    ["after = weir.time() - 180.5"] = "-3 0 1 2 ",
    ["after = weir.time() + 60"] = "2 ",
  } do
    command.expect(command.script(source:format(options), "--virtual-time=1970-01-02"), 0, expected)
  end
  for _, after in ipairs { "today", -1, 0 / 0, os.time() * 1000 } do
    refuses("bad after", weir.cron, "@daily", print, { after = after })
  end
end

function TestCron.test_errors_name_the_field()
  for expression, text in pairs {
    ["60 * * * *"] = 'the minute "60" is not among 0-59',
    ["* 5-2 * * *"] = 'the hour "5-2" runs backwards',
    ["* * 0 * *"] = "the day of month",
    ["* * * janu *"] = "the month",
    ["* * * * 1,"] = "the day of week",
    ["*/0 * * * *"] = "needs a step",
    ["0 0 * * * *"] = "expected five fields",
    ["@reboot"] = "expected five fields",
    ["0 0 30 2 *"] = "never comes",
  } do
    refuses(text, weir.cron, expression, print)
  end
  refuses("never comes in this time zone", weir.cron, "* 2 8-14 3 */7", print, { tz = "America/New_York" })
  for _, zone in ipairs { "Mars/Olympus", "Europe", "../../../etc/passwd", "tzdata.zi", 5 } do
    refuses("bad tz", weir.cron, "@daily", print, { tz = zone })
  end
end

function TestCron.test_noise_is_accepted_or_refused_with_a_message()
  local pieces, accepted =
    { "*", "*", "/", "-", ",", "0", "1", "7", "31", "mon", "dec", "\0", "99999999999999999999" }, 0
  for _ = 1, 3000 do
    local fields = { "*", "*", "*", "*", "*" }
    for _ = 1, random(2) do
      fields[random(5)] = pieces[random(#pieces)] .. (pieces[random(20)] or "") .. (pieces[random(20)] or "")
    end
    local ok, result = pcall(weir.cron, table.concat(fields, " "), print, { tz = "UTC" })
    if ok then
      accepted = accepted + 1
      result:cancel()
    else
      lu.assertStrContains(result, "bad cron expression")
    end
  end
  lu.assertTrue(accepted > 50 and accepted < 2900)
end

function TestCron.test_a_damaged_zone_file_is_used_or_refused_with_a_message()
  local root, sound = fs.tempdir(), fs.read "/usr/share/zoneinfo/Australia/Lord_Howe"
  for i = 1, 600 do
    local at = i % 2 == 0 and random(#sound) or #sound - random(0, 45)
    local rest = i % 10 == 0 and "" or sound:sub(at + 1)
    fs.write(
      root .. "/" .. i,
      sound:sub(1, at - 1) .. string.char(i % 4 == 1 and random(48, 57) or random(0, 255)) .. rest
    )
  end
  local source = [[local weir, refused = require "weir", 0
    for i = 1, 600 do
      local ok, result = pcall(weir.cron, "30 2 1 4,10 *", type, { tz = tostring(i) })
      refused = refused + (ok and 0 or 1)
      assert(ok or result:find "is damaged", result)
    end
    weir.sleep "800d"
    weir.stop()
    io.write(refused)]]
  local result = command.run({ "--virtual-time=2037-01-01", "-e", source }, { env = { TZDIR = root } })
  local refused = tonumber(command.expect(result, 0).stdout)
  lu.assertTrue(refused > 100 and refused < 590)
end

suite.run()
