-- Tells which errors are alike: those that differ only in ids, names, addresses and the like.
local present = require "weir.common.present"

local MAX_PATTERN, MAX_READ, BLANK = 200, 800, "…"

-- A number after one of these words tells errors apart.
local BEFORE_A_CODE = { status = true, code = true, http = true, signal = true, errno = true }

---Blanks the words that the task was given, as in "no mailbox for Ada".
---@param message string
---@param arguments string one string as it is, or values with their strings in double quotes
---@return string
local function without_arguments(message, arguments)
  local function blank(value)
    if not value:find "^%a[%a%s'-]*%a$" then return end -- others are blank anyway, or are too common
    message = message:gsub("%f[%w]" .. value:gsub("%p", "%%%0") .. "%f[%W]", BLANK)
  end
  blank(arguments)
  for value, after in arguments:sub(1, MAX_READ):gmatch '"([^"]*)"(:?)' do
    if after == "" then blank(value) end
  end
  return message
end

---The error's first line, masked, with what varies left blank. The place that it begins with stays.
---@param text string
---@param arguments? string masked
---@return string
local function pattern_of(text, arguments)
  local line = present.line(present.abridged(text, MAX_READ):match "[^\n]*")
  if line == "" then return "(no message)" end
  local place, message = line:match "^(%S+:%d+: )(.*)"
  local previous = ""
  message = (" " .. (message or line)):gsub("([%s(=])(['\"]).-%2", "%1%2" .. BLANK .. "%2"):gsub("%S+", function(word)
    local is_code = BEFORE_A_CODE[previous] and word:find "^%d%d?%d?%p?$"
    previous = word:lower()
    if is_code or not word:find "[%d@/]" then return word end
    return word:match "^[(%[]*" .. BLANK .. word:reverse():match("^[%]),:;]*"):reverse()
  end)
  return present.abridged((place or "") .. without_arguments(message, arguments or ""):sub(2), MAX_PATTERN)
end

return pattern_of
