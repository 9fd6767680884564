-- weir.limiter.
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

---@class weir.LimiterState
---@field try_spend fun(cost: number): number
---@field turn weir.Semaphore so that a cheap caller does not overtake a costly one
local Limiter = { __name = "weir.limiter" }

---@async
---@param try_spend fun(cost: number): number
---@param cost number
local function spend(try_spend, cost)
  local pause = try_spend(cost)
  while pause > 0 do
    weir.sleep(pause)
    pause = try_spend(cost)
  end
end

---@async
---@param cost? number
function Limiter:take(cost)
  local turn = self.turn:acquire()
  -- This uses pcall because a script's coroutine skips <close> when it dies.
  local ok, err = pcall(spend, self.try_spend, cost == nil and 1 or cost)
  turn:release()
  if not ok then error(err, 0) end
end

local handle = support.facade(Limiter, "a limiter", { "take" })

---@param rate weir.Rate
---@param burst? number
---@return weir.Limiter
local function new(rate, burst) return handle { try_spend = core.bucket(rate, burst), turn = weir.semaphore(1) } end

return { new = new }
