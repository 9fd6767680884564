-- An expression is refused with a reason, or its next tick is the one that a minute-by-minute search finds, with the
-- C library's time zones. The input is a zone, a time, how near that is to a change of the clocks, and the expression.
local host = require "fuzz.host"
local support = require "fuzz.support"

local Zone = require "weir.cron.zone"
local next_tick = require "weir.cron.next"
local parse = require "weir.cron.parse"

local HEADER = "<B I4 B"
local MINUTE, HOUR = 60, 3600
local IN_2011 = 1293840000
local SEARCHED = 2 * HOUR -- and no clock in these zones has gone back further since 1970

local ZONES = { "UTC", "America/New_York", "Europe/Dublin", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia" }
local zones = {}
for i, name in ipairs(ZONES) do
  zones[i] = Zone.load(name)
end

local RANGES = { { 0, 59 }, { 0, 23 }, { 1, 31 }, { 1, 12 }, { 0, 7 } }
local NAMES = { [4] = "jan feb mar apr may jun jul aug sep oct nov dec ", [5] = "sun mon tue wed thu fri sat " }
local SHORTHANDS = {
  hourly = "0 * * * *",
  daily = "0 0 * * *",
  midnight = "0 0 * * *",
  weekly = "0 0 * * 0",
  monthly = "0 0 1 * *",
  yearly = "0 0 1 1 *",
  annually = "0 0 1 1 *",
}

local function values_of(word, position)
  local values, first, last = {}, table.unpack(RANGES[position])
  word = word:gsub("%a+", function(name) return first + NAMES[position]:find(name:sub(1, 3) .. " ") // 4 end)
  for part in word:gmatch "[^,]+" do
    local from, to, step = part:gsub("%*", first .. "-" .. last):match "^(%d+)%-?(%d*)/?(%d*)$"
    from, to = tonumber(from), tonumber(to) or step ~= "" and last or tonumber(from)
    if position == 5 and to == 0 and from > 0 then to = 7 end
    for value = from, to, tonumber(step) or 1 do
      assert(value >= first and value <= last, "a value is out of range")
      values[position == 5 and value % 7 or value] = true
    end
  end
  return values
end

---A test of wall times, and whether they are fixed ones.
local function matcher(expression)
  local sets, starred = {}, {}
  for word in expression:lower():gsub("@(%a+)", SHORTHANDS):gmatch "%S+" do
    starred[#sets + 1], sets[#sets + 1] = word:find "^%*", values_of(word, #sets + 1)
  end
  local function matches(wall)
    if not (sets[1][wall // MINUTE % 60] and sets[2][wall // HOUR % 24]) then return false end
    local date = os.date("!*t", wall)
    local by_month, by_week = sets[3][date.day], sets[5][date.wday - 1]
    if starred[3] or starred[5] then return sets[4][date.month] and by_month and by_week end
    return sets[4][date.month] and (by_month or by_week)
  end
  return matches, not starred[1] and not starred[2]
end

---The first tick after `passed`, up to `last`. A fixed time is due when the clock first reaches or passes it.
local function search(passed, last, matches, is_fixed)
  local reached
  for time = (passed - SEARCHED) // MINUTE * MINUTE, last, MINUTE do
    local wall = time + host.offset_at(time)
    local first_shown = wall
    if is_fixed and reached then first_shown = reached + MINUTE end
    for shown = first_shown, wall, MINUTE do
      if time > passed and matches(shown) then return time end
    end
    reached = math.max(reached or wall, wall)
  end
end

local function check(input)
  if #input < HEADER:packsize() then return end
  local which, passed, nearness, rest = HEADER:unpack(input)
  local expression, zone = input:sub(rest), zones[which % #ZONES + 1]
  local fields = support.attempt('^bad cron expression ".*": %l', parse, expression)
  if not fields then return end
  local _, _, change = zone:period(passed)
  if nearness > 0 and change < math.maxinteger then passed = math.max(change + (nearness - 128) * 59, 0) end
  host.set_zone(ZONES[which % #ZONES + 1])
  local matches, is_fixed = matcher(expression)
  local tick = support.attempt("never comes in this time zone$", next_tick, fields, zone, passed)
  local soon = search(passed, passed + SEARCHED, matches, is_fixed)
  if soon or not tick then return assert(tick == soon, "the next tick is another") end
  assert(tick > passed + SEARCHED, "the tick is too early")
  assert(search(tick - SEARCHED, tick, matches, is_fixed) == tick, "the tick does not match, or is not the first")
  assert(next_tick(fields, zone, (passed + tick) // 2) == tick, "half way there, the tick is another")
end

local function seeds()
  local expressions = {
    "* * * * *",
    "30 2 * * *",
    "0,30,45 0-3,23 * * *",
    "*/15 0-3 1,15 january-dec/2 fri-sun",
    "0 0 29 february */7",
    "* 2 8-14 mar */7",
    "5/10 1 31 apr,jun,sep,nov monday-thursday",
  }
  for name in pairs(SHORTHANDS) do
    expressions[#expressions + 1] = "@" .. name
  end
  local list = {}
  for i, expression in ipairs(expressions) do
    for which = 1, #ZONES do
      list[#list + 1] = HEADER:pack(which, IN_2011, 110 + i) .. expression
      list[#list + 1] = HEADER:pack(which, IN_2011 + 200 * 24 * HOUR, 110 + i) .. expression
    end
  end
  return list
end

return { check = check, seeds = seeds, max_lines = 2000000 }
