-- Waits for a change in a store. This process rings for its own changes; those of others are found by looking again.
local core = require "weir.core"

local SHORTEST_PAUSE = 0.002

-- A virtual clock has no other process to wait for, and may have days to get through.
local LONGEST_PAUSE = core.virtual_time and 60 or 0.1

-- However many tasks wait, they look no more often than this in a second, taken together.
local MOST_LOOKS = 5000

local waiting = 0

---@class weir.Bell
---@field rings integer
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

---Returns when it is worth looking again.
---@async
---@param heard integer `rings`, from before the last look
---@param misses integer looks in a row that have found nothing
---@param longest? number seconds
function Bell:wait(heard, misses, longest)
  if self.rings ~= heard then return end
  local pause = math.max(math.min(SHORTEST_PAUSE * 2.0 ^ misses, LONGEST_PAUSE), waiting / MOST_LOOKS)
  local own
  local function note(wake)
    own, self.wakes[wake] = wake, true
  end
  waiting = waiting + 1
  local ok, err = pcall(core.suspend, note, "a change in its job store", "callback", math.min(pause, longest or pause))
  waiting = waiting - 1
  if own then self.wakes[own] = nil end
  if not ok then error(err, 0) end
end

return Bell
