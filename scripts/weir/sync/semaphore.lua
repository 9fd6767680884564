-- weir.semaphore.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"

---@class weir.SemaphoreState
---@field permits number
---@field held number
---@field waiters weir.Waitlist
local Semaphore = { __name = "weir.semaphore" }
Semaphore.__index = Semaphore

local check_semaphore = support.self_check(Semaphore, "a semaphore")

---@class weir.GuardState
---@field semaphore weir.SemaphoreState
---@field count number 0 once it is released
local Guard = { __name = "weir.guard" }
Guard.__index = Guard

local check_guard = support.self_check(Guard, "a guard")

function Guard:release()
  check_guard(self)
  local semaphore = self.semaphore
  semaphore.held, self.count = semaphore.held - self.count, 0
  semaphore.waiters:nudge()
end

Guard.__close = Guard.release

---@async
---@param count? integer
---@return weir.GuardState
function Semaphore:acquire(count)
  check_semaphore(self)
  local wanted = count == nil and 1 or core.count(count, "count", 1)
  if wanted > self.permits or wanted == math.huge then
    support.misuse(("bad count: %s can never be acquired from a semaphore of %s"):format(wanted, self.permits))
  end
  local guard = setmetatable({ semaphore = self, count = wanted }, Guard)
  self.waiters:wait(wanted)
  self.held = self.held + wanted
  return guard
end

---@param permits number
---@return weir.SemaphoreState
local function new(permits)
  local self = setmetatable({ permits = core.count(permits, "semaphore size", 1), held = 0 }, Semaphore)
  self.waiters = Waitlist.new("a semaphore", function(wanted) return self.held + wanted <= self.permits end)
  return self
end

return { new = new }
