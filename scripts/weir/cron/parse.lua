-- Reads a five-field cron expression.
local calendar = require "weir.cron.calendar"
local support = require "weir.support"

---@class weir.CronFields
---@field expression string
---@field minutes table<integer, true>
---@field hours table<integer, true>
---@field days table<integer, true>
---@field months table<integer, true>
---@field weekdays table<integer, true> Sunday is 0
---@field either_day boolean a date matches by its day of the month or of the week, not only by both
---@field fixed_time boolean it names times of day, which daylight saving must neither skip nor repeat

---@class weir.CronField
---@field title string
---@field first integer
---@field last integer
---@field names? string[] from `first` on

-- stylua: ignore
---@type weir.CronField[]
local FIELDS = {
  { title = "minute", first = 0, last = 59 },
  { title = "hour", first = 0, last = 23 },
  { title = "day of month", first = 1, last = 31 },
  { title = "month", first = 1, last = 12, names = {
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
  } },
  { title = "day of week", first = 0, last = 7, names = {
    "sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday",
  } },
}

local SHORTHANDS = {
  ["@hourly"] = "0 * * * *",
  ["@daily"] = "0 0 * * *",
  ["@midnight"] = "0 0 * * *",
  ["@weekly"] = "0 0 * * 0",
  ["@monthly"] = "0 0 1 * *",
  ["@yearly"] = "0 0 1 1 *",
  ["@annually"] = "0 0 1 1 *",
}

local A_LEAP_YEAR = 2000

---@param field weir.CronField
---@param word string
---@return integer?
local function read_value(field, word)
  for position, name in ipairs(field.names or {}) do
    if word == name or word == name:sub(1, 3) then return field.first + position - 1 end
  end
  local value = word:find "^%d%d?$" and tonumber(word)
  if not value or value < field.first or value > field.last then return nil end
  return value
end

---Adds the values of one part of a list, such as "5", "mon-fri" or "*/15". Returns what is wrong with it, if anything.
---@param field weir.CronField
---@param part string
---@param values table<integer, true>
---@return string?
local function add_part(field, part, values)
  local range, step_text = part:match "^(.-)/(.*)$"
  range = range or part
  local step = tonumber((step_text or "1"):match "^%d%d?$" or "")
  if not step or step < 1 or step > field.last + 1 then return ("needs a step from 1 to %d"):format(field.last + 1) end
  local low, high = field.first, field.last ---@type integer?, integer?
  if range ~= "*" then
    local from, to = range:match "^(.-)%-(.*)$"
    low = read_value(field, from or range)
    if to then
      high = read_value(field, to)
    elseif not step_text then
      high = low
    end
  end
  if not low or not high then return ("is not among %d-%d"):format(field.first, field.last) end
  if high == 0 and low > 0 and field.last == 7 then high = 7 end -- "fri-sun"
  if low > high then return "runs backwards" end
  for value = low, high, step do
    values[value] = true
  end
end

---@param fields weir.CronFields
---@return boolean
local function has_a_date(fields)
  for month in pairs(fields.months) do
    for day in pairs(fields.days) do
      if day <= calendar.month_length(A_LEAP_YEAR, month) then return true end
    end
  end
  return fields.either_day
end

---@param expression any
---@return weir.CronFields
local function parse(expression)
  if type(expression) ~= "string" then support.bad(expression, "cron expression", "a string") end
  local shown = expression:sub(1, 200)
  local function refuse(problem) support.misuse(("bad cron expression %q: %s"):format(shown, problem)) end

  local words = {}
  for word in expression:lower():gmatch "%S+" do
    words[#words + 1] = word
  end
  if #words == 1 and SHORTHANDS[words[1]] then return parse(SHORTHANDS[words[1]]) end
  if #words ~= #FIELDS then
    refuse "expected five fields (minute, hour, day of month, month, day of week), or a word such as @daily"
  end

  local sets, starred = {}, {}
  for i, field in ipairs(FIELDS) do
    sets[i], starred[i] = {}, words[i]:sub(1, 1) == "*"
    for part in (words[i] .. ","):gmatch "(.-)," do
      local problem = add_part(field, part, sets[i])
      if problem then refuse(("the %s %q %s"):format(field.title, part:sub(1, 40), problem)) end
    end
  end
  sets[5][0] = sets[5][0] or sets[5][7]
  -- As in Vixie cron, what counts is whether a field begins with a star.
  local fields = {
    expression = expression,
    minutes = sets[1],
    hours = sets[2],
    days = sets[3],
    months = sets[4],
    weekdays = sets[5],
    either_day = not starred[3] and not starred[5],
    fixed_time = not starred[1] and not starred[2],
  }
  if not has_a_date(fields) then refuse "that day of month never comes in that month" end
  return fields
end

return parse
