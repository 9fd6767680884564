-- Waits for a change in a store. This process hears of its own changes at once. Those of others are published where the
-- store can do that, and are otherwise found by looking again.
local core = require "weir.core"
local weir = require "weir"

local SHORTEST_PAUSE = 0.002

-- A virtual clock has no other process to wait for, and may have years to get through.
local LONGEST_PAUSE = core.virtual_time and 86400 or 0.1

-- Where changes are published, a look is only a safety net.
local PAUSE_WHEN_LIVE = 10

local LABEL = "a change in its job store"

---@param fn function
local function call(fn, ...) fn(...) end

---@class weir.Notifier
---@field private changes integer
---@field private wakes table<function, true>
local Notifier = {}
Notifier.__index = Notifier

---@return weir.Notifier
function Notifier.new() return setmetatable({ changes = 0, wakes = {} }, Notifier) end

function Notifier:notify()
  self.changes = self.changes + 1
  for wake in pairs(self.wakes) do
    wake()
  end
end

---How many changes there have been. The beginning of a drain is one too.
---@return integer
function Notifier:count() return self.changes + (weir.stopping() and 1 or 0) end

---How long to wait before looking again.
---@param misses integer looks in a row that have found nothing
---@param topic? weir.Topic
---@param longest? number
---@return number
function Notifier.pause(misses, topic, longest)
  local pause = math.min(SHORTEST_PAUSE * 2.0 ^ misses, LONGEST_PAUSE)
  if topic and topic.live then pause = PAUSE_WHEN_LIVE end
  return math.min(pause, longest or math.huge)
end

---Returns at the next change, or after that long.
---@async
---@param heard integer the count from before the last look
---@param longest? number
function Notifier:wait(heard, longest)
  if self:count() ~= heard then return end
  local own
  local function note(wake)
    own, self.wakes[wake] = wake, true
  end
  local ok, err = pcall(weir.stopping() and call or core.until_stop, core.suspend, note, LABEL, "callback", longest)
  if own then self.wakes[own] = nil end
  if not ok and not core.is_drain(err) then error(err, 0) end
  core.check_cancelled()
end

return Notifier
