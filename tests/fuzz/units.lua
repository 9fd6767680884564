-- engine/units.c accepts just what a second reading, by tokens, accepts, and gives the same values.
local host = require "fuzz.host"

local TIMES, SIZES = {}, {}

local function define(units, factor, names)
  for name in names:gmatch "%a+" do
    units[name] = factor
  end
end

define(TIMES, 1e-9, "ns nsec nanosecond nanoseconds")
define(TIMES, 1e-6, "us usec microsecond microseconds")
define(TIMES, 1e-3, "ms msec msecs millisecond milliseconds")
define(TIMES, 1, "s sec secs second seconds")
define(TIMES, 60, "m min mins minute minutes")
define(TIMES, 60 * 60, "h hr hrs hour hours")
define(TIMES, 24 * 60 * 60, "d day days")
define(TIMES, 7 * 24 * 60 * 60, "w week weeks")
define(SIZES, 1, "b byte bytes")
for power, prefix in ipairs { "kilo", "mega", "giga", "tera" } do
  define(SIZES, 1000 ^ power, (("Xb Ybyte Ybytes"):gsub("%u", { X = prefix:sub(1, 1), Y = prefix })))
  define(
    SIZES,
    1024 ^ power,
    (("X Xi Xib Ybibyte Ybibytes"):gsub("%u", { X = prefix:sub(1, 1), Y = prefix:sub(1, 2) }))
  )
end

---Numbers, words in lower case, and other characters one by one.
local function tokens_of(text)
  local tokens, at = {}, text:find "[^ \t]"
  while at do
    local token = text:match("^%a+", at) or text:match("^%d+%.?%d*", at) or text:match("^%.%d+", at) or text:sub(at, at)
    local digits = #token:gsub("%D", "")
    local is_number = digits > 0 and digits <= 30
    tokens[#tokens + 1] = is_number and tonumber(token .. "e0") or token:lower()
    at = text:find("[^ \t]", at + #token)
  end
  return tokens
end

local function number(token) return type(token) == "number" and token end

local function sum_of_terms(tokens, first)
  local sum = 0
  for i = first, math.max(#tokens, first), 2 do
    if not (number(tokens[i]) and TIMES[tokens[i + 1]]) then return false end
    sum = sum + tokens[i] * TIMES[tokens[i + 1]]
  end
  return sum
end

local function expected(tokens)
  local first = number(tokens[1])
  if not first then return false, false, false, false end
  if #tokens == 1 then return first, first, first, 1 end
  local size = false
  if #tokens == 2 and SIZES[tokens[2]] then size = first * SIZES[tokens[2]] end
  local period = (tokens[2] == "/" or tokens[2] == "per")
    and (#tokens == 3 and TIMES[tokens[3]] or sum_of_terms(tokens, 3))
  if period == 0 then period = false end
  return sum_of_terms(tokens, 1), size, period and first, period
end

local function check(input)
  local actual, wanted = { host.parse_units(input) }, { expected(tokens_of(input)) }
  for i, what in ipairs { "duration", "size", "amount", "period" } do
    local agrees = actual[i] == wanted[i] or actual[i] and wanted[i] and math.abs(actual[i] / wanted[i] - 1) < 1e-12
    if not agrees then error(("the %s is %s, not %s"):format(what, actual[i], wanted[i])) end
  end
end

local function seeds()
  local list = { "90", " 1h 30M ", "15/10s", "100 per minute", ("9"):rep(29) .. ".5" }
  for _, units in ipairs { TIMES, SIZES } do
    for name in pairs(units) do
      list[#list + 1] = "2.5" .. name
    end
  end
  return list
end

return { check = check, seeds = seeds, max_lines = 0 }
