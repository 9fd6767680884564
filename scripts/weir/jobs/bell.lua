-- Waits for a change in a store. This process rings for its own changes. Those of others come as news, where the store
-- has any, and are otherwise found by looking again.
local core = require "weir.core"
local weir = require "weir"

local SHORTEST_PAUSE = 0.002

-- A virtual clock has no other process to wait for, and may have days to get through.
local LONGEST_PAUSE = core.virtual_time and 60 or 0.1

-- With news, a look is only a safety net.
local PAUSE_WITH_NEWS = 10

-- However many tasks wait, they look no more often than this in a second, taken together.
local MOST_LOOKS = 5000

local LABEL = "a change in its job store"

local waiting = 0

---@param fn function
local function call(fn, ...) fn(...) end

---@class weir.Bell
---@field private rings integer
---@field private wakes table<function, true>
local Bell = {}
Bell.__index = Bell

---@return weir.Bell
function Bell.new() return setmetatable({ rings = 0, wakes = {} }, Bell) end

function Bell:ring()
  self.rings = self.rings + 1
  for wake in pairs(self.wakes) do
    wake()
  end
end

---How many changes there have been. The beginning of a drain is one too.
---@return integer
function Bell:count() return self.rings + (weir.stopping() and 1 or 0) end

---Returns when it is worth looking again.
---@async
---@param heard integer the count from before the last look
---@param misses integer looks in a row that have found nothing
---@param topic? weir.Topic
---@param longest? number seconds
function Bell:wait(heard, misses, topic, longest)
  if self:count() ~= heard then return end
  local pause = topic and topic.live and PAUSE_WITH_NEWS or math.min(SHORTEST_PAUSE * 2.0 ^ misses, LONGEST_PAUSE)
  pause = math.min(math.max(pause, waiting / MOST_LOOKS), longest or math.huge)
  local own
  local function note(wake)
    own, self.wakes[wake] = wake, true
  end
  waiting = waiting + 1
  local ok, err = pcall(weir.stopping() and call or core.until_stop, core.suspend, note, LABEL, "callback", pause)
  waiting = waiting - 1
  if own then self.wakes[own] = nil end
  if not ok and not core.is_drain(err) then error(err, 0) end
  core.check_cancelled()
end

return Bell
