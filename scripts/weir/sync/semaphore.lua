-- weir.semaphore.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"

---@class weir.SemaphoreState
---@field permits number
---@field held number
---@field waiters weir.Waitlist
local Semaphore = { __name = "weir.semaphore" }

---@class weir.GuardState
---@field semaphore weir.SemaphoreState
---@field count number 0 once it is released
local Guard = { __name = "weir.guard" }

function Guard:release()
  local semaphore = self.semaphore
  semaphore.held, self.count = semaphore.held - self.count, 0
  semaphore.waiters:nudge()
end

Guard.__close = Guard.release

local guard_handle = support.facade(Guard, "a guard", { "release" })

---@async
---@param count? integer
---@return weir.Guard
function Semaphore:acquire(count)
  local wanted = count == nil and 1 or core.count(count, "count", 1)
  if wanted > self.permits or wanted == math.huge then
    support.misuse(("bad count: %s can never be acquired from a semaphore of %s"):format(wanted, self.permits))
  end
  local guard = guard_handle { semaphore = self, count = wanted }
  self.waiters:wait(wanted)
  self.held = self.held + wanted
  return guard
end

local handle = support.facade(Semaphore, "a semaphore", { "acquire" })

---@param permits number
---@return weir.Semaphore
local function new(permits)
  local self = { permits = core.count(permits, "semaphore size", 1), held = 0 }
  self.waiters = Waitlist.new("a semaphore", function(wanted) return self.held + wanted <= self.permits end)
  return handle(self)
end

return { new = new }
