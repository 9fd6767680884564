-- Says on stderr what is worth knowing of a client's logs and errors, most of which librdkafka deals with itself.
local present = require "weir.common.present"

local WARNING = 4 -- syslog's level

-- A text is not said again until this many others have been.
local REMEMBERED = 100

-- Of one connection. They matter only as the reason once no broker is left.
local CONNECTION_ERRORS = { _TRANSPORT = true, _RESOLVE = true, _TIMED_OUT = true }

---@class weir.KafkaNotices
---@field private settings weir.KafkaSettings
---@field private away boolean
---@field private reason? string
---@field private said table<string, true>
---@field private said_count integer
local Notices = {}
Notices.__index = Notices

---@param settings weir.KafkaSettings
---@return weir.KafkaNotices
function Notices.new(settings)
  return setmetatable({ settings = settings, away = false, said = {}, said_count = 0 }, Notices)
end

---@param text string
function Notices:say(text)
  if self.said[text] then return end
  if self.said_count == REMEMBERED then
    self.said, self.said_count = {}, 0
  end
  self.said[text], self.said_count = true, self.said_count + 1
  io.stderr:write(("weir: %s\n"):format(present.line(text)))
end

---A broker has answered, so its next absence is worth saying again.
function Notices:contact()
  if self.away then
    self.said, self.said_count = {}, 0
  end
  self.away, self.reason = false, nil
end

---@param text string
---@param facility string
---@param level integer
function Notices:log(text, facility, level)
  local is_repeated_as_error = facility == "FAIL"
  local is_for_other_role = facility == "CONFWARN" and text:find "will be ignored by this" -- one config serves both
  local matters = level <= WARNING and not (self.away or is_repeated_as_error or is_for_other_role)
  if not (matters or self.settings.properties.debug) then return end
  -- The rest of that text is offsets, which would make each one differ.
  local commit_problem = facility == "COMMITFAIL" and text:match "join%-state [%w-]+: (%a+: [^:]*)"
  self:say("Kafka: " .. (commit_problem and "cannot commit: " .. commit_problem or text:gsub("^%[thrd:.-%]: ", "")))
end

---@param text string
---@param code string
function Notices:error(text, code)
  if self.away or code == "_PARTITION_EOF" then return end
  if CONNECTION_ERRORS[code] then
    self.reason = text
  elseif code == "_ALL_BROKERS_DOWN" then
    self.away = true
    self:say(("waiting for Kafka at '%s': %s"):format(self.settings.servers, self.reason or text))
  else
    self:say("Kafka: " .. text)
  end
end

return Notices
