-- The Gregorian calendar, in days since 1970. No time zones.
local calendar = { DAY = 86400 }

local MONTH_LENGTHS = { 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 }

---@param year integer
---@return integer
local function leap_years_through(year) return year // 4 - year // 100 + year // 400 end

---@param year integer
---@param month integer
---@return integer
function calendar.month_length(year, month)
  return MONTH_LENGTHS[month] + (month == 2 and leap_years_through(year) - leap_years_through(year - 1) or 0)
end

---The day on which a month begins.
---@param year integer
---@param month integer
---@return integer
function calendar.first_of(year, month)
  local day = 365 * (year - 1970) + leap_years_through(year - 1) - leap_years_through(1969)
  for earlier = 1, month - 1 do
    day = day + calendar.month_length(year, earlier)
  end
  return day
end

---@param day integer
---@return integer year
---@return integer month
---@return integer day_of_month
function calendar.date(day)
  local date = os.date("!*t", day * calendar.DAY) --[[@as { year: integer, month: integer, day: integer }]]
  return date.year, date.month, date.day
end

---Sunday is 0.
---@param day integer
---@return integer
function calendar.weekday(day) return (day + 4) % 7 end

return calendar
