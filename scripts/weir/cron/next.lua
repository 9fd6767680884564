-- Finds the next tick of a cron expression in a time zone. A "wall" time is what a clock there shows, in seconds.
local calendar = require "weir.cron.calendar"
local support = require "weir.support"

local DAY, HOUR, MINUTE = calendar.DAY, 3600, 60

-- A 29 February falls on each day of the week within this time.
local HORIZON = 50 * 366 * DAY

---@param fields weir.CronFields
---@param day integer
---@param day_of_month integer
---@return boolean?
local function matches_day(fields, day, day_of_month)
  local by_month, by_week = fields.days[day_of_month], fields.weekdays[calendar.weekday(day)]
  if fields.either_day then return by_month or by_week end
  return by_month and by_week
end

---The first matching time of day from `earliest` on.
---@param fields weir.CronFields
---@param earliest integer seconds
---@return integer?
local function first_time_of_day(fields, earliest)
  for hour = earliest // HOUR, 23 do
    for minute = 0, fields.hours[hour] and 59 or -1 do
      local time = hour * HOUR + minute * MINUTE
      if time >= earliest and fields.minutes[minute] then return time end
    end
  end
end

---The first matching wall time from `from` on and before `before`.
---@param fields weir.CronFields
---@param from integer
---@param before number
---@return integer?
local function first_match(fields, from, before)
  local day = from // DAY
  while day * DAY < before do
    local year, month, day_of_month = calendar.date(day)
    if not fields.months[month] then
      day = day + calendar.month_length(year, month) - day_of_month
    elseif matches_day(fields, day, day_of_month) then
      local time = first_time_of_day(fields, math.max(from - day * DAY, 0))
      if time then return day * DAY + time < before and day * DAY + time or nil end
    end
    day = day + 1
  end
end

---The first tick after the Unix time `passed`.
---@param fields weir.CronFields
---@param zone weir.Zone
---@param passed integer
---@return integer
local function next_tick(fields, zone, passed)
  local time = passed + 1
  while time < passed + HORIZON do
    local offset, began, ends = zone:period(time)
    local from = time + offset
    if fields.fixed_time and began > math.mininteger then
      local wall_reached = began + zone:period(began - 1)
      if time == began and first_match(fields, wall_reached, from) then return began end -- it fell in the gap
      from = math.max(from, wall_reached) -- what the clock shows for a second time has had its run
    end
    local wall = first_match(fields, from, math.min(ends, passed + HORIZON) + offset)
    if wall then return wall - offset end
    time = ends
  end
  return support.misuse(("bad cron expression %q: that time never comes in this time zone"):format(fields.expression))
end

return next_tick
