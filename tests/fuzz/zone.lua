-- A zone file, or the text of TZ, is refused with a reason, or divides time into periods in which cron finds its ticks.
-- The system's own files must also be read as the C library reads them.
local host = require "fuzz.host"
local support = require "fuzz.support"

local Zone = require "weir.cron.zone"
local next_tick = require "weir.cron.next"
local parse = require "weir.cron.parse"

local DATABASE = "/usr/share/zoneinfo/"
local DAY = 86400
local TIMES = { 0, 1325239200, 1767225599, 2153000000, 32503679999 }
local HALF_PAST, NIGHTLY = parse "30 * * * *", parse "30 2 * * *"

local open, system_zones = io.open, {}

local function load(input)
  local is_file = input:find "^TZi"
  local file = { read = function() return input end }
  -- luacheck: push ignore 122
  local environment = { TZ = is_file and "/zone" or input }
  os.getenv = function(name) return environment[name] end
  io.open = function() return is_file and setmetatable(file, { __close = type }) or nil end
  -- luacheck: pop
  return support.attempt(is_file and "^bad TZ: /zone is damaged" or "^bad TZ in the environment", Zone.load)
end

local function check_period(zone, time, name)
  local offset, began, ends = zone:period(time)
  assert(math.type(offset) == "integer" and math.abs(offset) <= 26 * 3600, "no clock is that far from UTC")
  assert(began <= time and time < ends, "the period is another time's")
  for _, edge in ipairs { math.max(began, time - 400 * DAY), math.min(ends - 1, time + 400 * DAY) } do
    local its_offset, it_began, it_ends = zone:period(edge)
    assert(its_offset == offset and it_began == began and it_ends == ends, "periods overlap")
    assert(not name or offset == host.offset_at(edge), "the C library has another offset")
  end
end

local function check_ticks(zone, time)
  local tick = support.attempt("never comes in this time zone$", next_tick, HALF_PAST, zone, time)
  assert(not tick or tick > time and (tick + zone:period(tick)) % 3600 == 1800, "the tick is not at half past")
  tick = next_tick(NIGHTLY, zone, time)
  local before, wall = tick - 1 + zone:period(tick - 1), tick + zone:period(tick)
  local due = wall - (wall - 9000) % DAY
  assert(tick > time and before < due, "the clock does not reach 2:30 at the tick")
end

local function check(input)
  local zone, name = load(input), system_zones[input]
  if name then host.set_zone(assert(zone, "a sound file is refused") and name) end
  for _, time in ipairs(zone and TIMES or {}) do
    check_period(zone, time, name)
    local _, _, ends = zone:period(time)
    check_ticks(zone, ends < time + 400 * DAY and ends - 1 or time)
  end
end

local function seeds()
  local list = { "EST5EDT,J60/-1:30,300/167", "<+0330>-3:30:15<+04>-4,0/0,J365/25", ":UTC" }
  for line in io.lines(DATABASE .. "zone.tab") do
    local name = line:match "^%u%u\t%S+\t(%S+)"
    local file <close> = name and assert(open(DATABASE .. name, "rb"))
    local data = file and file:read "a"
    if data and not system_zones[data] then
      system_zones[data], list[#list + 1] = name, data
      local rule = data:match("\n([^\n]*,[^\n]*)\n$", -80)
      if rule and not system_zones[rule] then
        system_zones[rule], list[#list + 1] = rule, rule
      end
    end
  end
  return list
end

return { check = check, seeds = seeds, max_lines = 2000000 }
