-- Time zones from the system's database, whose files are in the TZif format of RFC 8536.
local Rule = require "weir.cron.rule"
local support = require "weir.support"

---@class weir.Zone
---@field private changes integer[] Unix times, ascending
---@field private offsets table<integer, integer> seconds east of UTC after each change; at 0, before the first
---@field private rule? weir.ZoneRule for the time after the last change
local Zone = {}
Zone.__index = Zone

local HEADER = ">c4 B xxxxxxxxxxxxxxx I4 I4 I4 I4 I4 I4"
local TYPE_SIZE = 6
local MAX_FILE = 1 << 20
local MAX_OFFSET = 26 * 3600
local EARLIEST_CHANGE = -(1 << 59)

-- Failures that do not say that a file is missing. To fall back on UTC after one would shift every tick.
local UNREADABLE = { [5] = "EIO", [12] = "ENOMEM", [13] = "EACCES", [23] = "ENFILE", [24] = "EMFILE" }

---Reads one header and its data. Raises if they are cut short or make no sense.
---@param data string
---@param at integer
---@param time_size integer
---@return table zone with `changes` and `offsets`
---@return integer next
---@return boolean has_more
local function read_block(data, at, time_size)
  local magic, version, utc_flags, standard_flags, leaps, change_count, type_count, name_bytes, times_at =
    HEADER:unpack(data, at)
  assert(magic == "TZif" and leaps == 0 and type_count > 0)
  local kinds_at = times_at + change_count * time_size
  local types_at = kinds_at + change_count
  local after = types_at + type_count * TYPE_SIZE + name_bytes + standard_flags + utc_flags
  assert(after <= #data + 1)

  local function offset_of(kind)
    local offset = (">i4"):unpack(data, types_at + kind * TYPE_SIZE)
    assert(kind < type_count and math.abs(offset) <= MAX_OFFSET)
    return offset
  end
  local changes, offsets = {}, { [0] = offset_of(0) }
  for i = 1, change_count do
    changes[i] = (">i" .. time_size):unpack(data, times_at + (i - 1) * time_size)
    offsets[i] = offset_of(data:byte(kinds_at + i - 1))
    assert(changes[i] > (changes[i - 1] or EARLIEST_CHANGE - 1))
  end
  return { changes = changes, offsets = offsets }, after, version ~= 0
end

---@param data string
---@return weir.Zone
local function read(data)
  local zone, after, has_more = read_block(data, 1, 4) ---@type table, integer, boolean
  if has_more then
    zone, after = read_block(data, after, 8)
    local footer = assert(data:match("^\n([^\n]*)\n", after))
    zone.rule = footer ~= "" and assert(Rule.parse(footer)) or nil
  end
  return setmetatable(zone, Zone)
end

---@param path string
---@return string?
---@return string? problem
---@return integer? errno
local function read_file(path)
  local file <close>, problem, number = io.open(path, "rb")
  if file then return file:read(MAX_FILE) end
  return nil, problem and problem:sub(#path + #": " + 1), number
end

---Nil if there is no such file.
---@param path string
---@param option string what named it
---@return weir.Zone?
local function from_file(path, option)
  local data, problem, number = read_file(path)
  if not data and UNREADABLE[number] then
    support.raise("io", ("cannot read '%s': %s"):format(path, problem), { code = UNREADABLE[number], path = path })
  end
  if not data then return nil end
  local ok, zone = pcall(read, data)
  if ok then return zone end
  if zone == "not enough memory" then error(zone, 0) end
  return support.misuse(("bad %s: %s is damaged, counts leap seconds, or is no time zone file"):format(option, path))
end

---@param text string
---@return weir.Zone?
local function from_rule(text)
  local rule = Rule.parse(text)
  return rule and setmetatable({ changes = {}, offsets = {}, rule = rule }, Zone)
end

---@param name string
---@param option string
---@return weir.Zone?
local function from_name(name, option)
  if name == "UTC" then return from_rule "UTC0" end
  if not name:find "^[%w_+-][%w_+/-]*$" then return nil end
  return from_file((os.getenv "TZDIR" or "/usr/share/zoneinfo") .. "/" .. name, option)
end

---@return weir.Zone?
local function from_environment()
  local setting = (os.getenv "TZ" or "/etc/localtime"):match "^:?(.*)$"
  if setting == "" then return from_rule "UTC0" end
  if setting == "/etc/localtime" then return from_file(setting, "local time zone") or from_rule "UTC0" end
  if setting:sub(1, 1) == "/" then return from_file(setting, "TZ") end
  return from_name(setting, "TZ") or from_rule(setting)
end

---The zone of this name, or the local one.
---@param name any
---@return weir.Zone
function Zone.load(name)
  local expected = 'a known time zone, such as "Europe/Paris"'
  if name == nil then return from_environment() or support.bad(os.getenv "TZ", "TZ in the environment", expected) end
  return type(name) == "string" and from_name(name, "tz") or support.bad(name, "tz", expected)
end

---The offset from UTC at a Unix time, and from when until when it holds.
---@param time integer
---@return integer offset
---@return integer began or math.mininteger
---@return integer ends or math.maxinteger
function Zone:period(time)
  local changes = self.changes
  local low, high = 0, #changes
  while low < high do
    local middle = (low + high + 1) // 2
    if changes[middle] <= time then
      low = middle
    else
      high = middle - 1
    end
  end
  local began = changes[low] or math.mininteger
  if low < #changes or not self.rule then return self.offsets[low], began, changes[low + 1] or math.maxinteger end
  local offset, rule_began, ends = self.rule:period(time)
  return offset, math.max(began, rule_began), ends
end

return Zone
