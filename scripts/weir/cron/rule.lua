-- A POSIX TZ string, such as "CET-1CEST,M3.5.0,M10.5.0/3". It ends a zone file, and gives the years after its list.
local calendar = require "weir.cron.calendar"

---@class weir.ZoneRule
---@field standard integer seconds east of UTC
---@field summer? integer
---@field starts fun(year: integer): integer wall time, on the standard clock
---@field ends fun(year: integer): integer wall time, on the summer clock
local Rule = {}
Rule.__index = Rule

local MAX_OFFSET_HOUR, LATEST_CHANGE_HOUR = 24, 167

---@param text string such as "-3:30"
---@param max_hours integer
---@return integer? seconds
local function read_time(text, max_hours)
  local sign, hours, rest = text:match "^([+-]?)(%d%d?%d?)(.*)$"
  if not hours then return nil end
  local minutes, seconds = (rest .. (":00"):rep(2 - #rest // 3)):match "^:([0-5]%d):([0-5]%d)$"
  if not minutes or tonumber(hours) > max_hours then return nil end
  return (sign == "-" and -1 or 1) * (tonumber(hours) * 3600 + tonumber(minutes) * 60 + tonumber(seconds))
end

---@param text string "Mm.w.d", "Jn" or "n"
---@return (fun(year: integer): integer)? day
local function read_date(text)
  local month, week, weekday = text:match "^M(%d%d?)%.([1-5])%.([0-6])$"
  month = tonumber(month)
  if month and month >= 1 and month <= 12 then
    return function(year)
      local first = calendar.first_of(year, month)
      local day = (tonumber(weekday) - calendar.weekday(first)) % 7 + 7 * (tonumber(week) - 1)
      return first + (day < calendar.month_length(year, month) and day or day - 7)
    end
  end
  local julian, digits = text:match "^(J?)(%d%d?%d?)$"
  local count = tonumber(digits)
  if not count or count > 365 then return nil end
  return function(year)
    if julian == "" then return calendar.first_of(year, 1) + count end
    return count < 60 and calendar.first_of(year, 1) + count - 1 or calendar.first_of(year, 3) + count - 60
  end
end

---@param text string a date, and perhaps "/time"
---@return (fun(year: integer): integer)? wall
local function read_change(text)
  local date, time = text:match "^(.-)/(.*)$"
  local day_in, seconds = read_date(date or text), read_time(time or "2", LATEST_CHANGE_HOUR)
  return day_in and seconds and function(year) return day_in(year) * calendar.DAY + seconds end
end

---@param text string
---@return string? offset the text of it, which may be empty
---@return string? rest
local function read_name(text)
  local rest = text:match "^<[%w+-]+>(.*)$" or text:match "^%a%a%a+(.*)$"
  if rest then return rest:match "^([%d:+-]*)(.*)$" end
end

---Nil if the text is no such rule.
---@param text string
---@return weir.ZoneRule?
function Rule.parse(text)
  local offset, rest = read_name(text)
  local west = offset and read_time(offset, MAX_OFFSET_HOUR)
  if not west or not rest then return nil end
  if rest == "" then return setmetatable({ standard = -west }, Rule) end
  local summer_offset, changes = read_name(rest)
  if not summer_offset or not changes then return nil end
  local summer_west = summer_offset == "" and west - 3600 or read_time(summer_offset, MAX_OFFSET_HOUR)
  local from, to = changes:match "^,([^,]*),([^,]*)$"
  local starts, ends = from and read_change(from), to and read_change(to)
  if not (summer_west and starts and ends) then return nil end
  return setmetatable({ standard = -west, summer = -summer_west, starts = starts, ends = ends }, Rule)
end

---As Zone:period.
---@param time integer
---@return integer offset
---@return integer began
---@return integer ends
function Rule:period(time)
  local offset, began, ends = self.standard, math.mininteger, math.maxinteger
  if not self.summer then return offset, began, ends end
  local function consider(change, new_offset)
    if change > time then
      ends = math.min(ends, change)
    elseif change >= began then
      offset, began = new_offset, change
    end
  end
  local this_year = calendar.date(time // calendar.DAY)
  for year = this_year - 2, this_year + 2 do
    consider(self.starts(year) - self.standard, self.summer)
    consider(self.ends(year) - self.summer, self.standard)
  end
  return offset, began, ends
end

return Rule
