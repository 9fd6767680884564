-- Numbers as people read them.
local format = {}

---@param count number
---@return string
function format.count(count)
  local backwards = ("%.0f"):format(count):reverse():gsub("%d%d%d", "%0,")
  return (backwards:reverse():gsub("^,", ""))
end

---With two or three digits.
---@param number number
---@return string
function format.brief(number)
  if number >= 999.5e3 then return format.brief(number / 1e6) .. "M" end
  if number >= 999.5 then return format.brief(number / 1e3) .. "k" end
  return (number >= 9.95 and "%.0f" or "%.1f"):format(number)
end

---@param seconds number
---@return string
function format.duration(seconds)
  if seconds == 0 then return "0" end
  if seconds < 999.5e-6 then return ("%.0fus"):format(seconds * 1e6) end
  if seconds < 0.9995 then return format.brief(seconds * 1e3) .. "ms" end
  if seconds < 59.5 then return format.brief(seconds) .. "s" end
  local whole = (seconds + 0.5) // 1
  if whole < 3600 then return ("%.0fm%02.0fs"):format(whole // 60, whole % 60) end
  if whole < 86400 then return ("%.0fh%02.0fm"):format(whole // 3600, whole % 3600 // 60) end
  return ("%.0fd%02.0fh"):format(whole // 86400, whole % 86400 // 3600)
end

---@param bytes number
---@return string
function format.size(bytes)
  if bytes >= 1 << 30 then return ("%.1f GiB"):format(bytes / (1 << 30)) end
  return ("%.1f MiB"):format(bytes / (1 << 20))
end

return format
