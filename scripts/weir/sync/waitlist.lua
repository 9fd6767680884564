-- Tasks that wait for a condition, first come first served.
--
-- A waiter is only ever woken to look, and takes what it came for itself, without another wait in between. So
-- nothing can be handed to a task that is being cancelled.
local support = require "weir.support"
local weir = require "weir"

---Absent fields are false, not nil: changing the list must not allocate, or it could fail halfway.
---@class weir.Waiter
---@field argument any
---@field wake function|false
---@field prev weir.Waiter|false
---@field next weir.Waiter|false

---@class weir.Waitlist
---@field private label string
---@field private ready fun(argument: any): any
---@field private first weir.Waiter|false
---@field private last weir.Waiter|false
local Waitlist = {}
Waitlist.__index = Waitlist

---@param label string what they wait for, in dumps
---@param ready fun(argument: any): any the condition
---@return weir.Waitlist
function Waitlist.new(label, ready)
  return setmetatable({ label = label, ready = ready, first = false, last = false }, Waitlist)
end

---Call whenever the condition may have come to hold.
function Waitlist:nudge()
  local first = self.first
  if first and first.wake and self.ready(first.argument) then first.wake() end
end

---@private
---@param waiter weir.Waiter
function Waitlist:leave(waiter)
  local before, after = waiter.prev, waiter.next
  if before then
    before.next = after
  else
    self.first = after
  end
  if after then
    after.prev = before
  else
    self.last = before
  end
  self:nudge()
end

---@private
---@async
---@param waiter weir.Waiter
function Waitlist:stand(waiter)
  local function note_wake(wake) waiter.wake = wake end
  repeat
    weir.suspend(note_wake, self.label)
    support.check_cancelled()
  until self.ready(waiter.argument)
end

---Returns once it is the caller's turn and the condition holds for `argument`.
---@async
---@param argument any
function Waitlist:wait(argument)
  support.check_cancelled()
  if not self.first and self.ready(argument) then return end
  local waiter = { argument = argument, prev = self.last, next = false, wake = false }
  if self.last then
    self.last.next = waiter
  else
    self.first = waiter
  end
  self.last = waiter
  -- This uses pcall because a script's coroutine skips <close> when it dies.
  local ok, err = pcall(self.stand, self, waiter)
  self:leave(waiter)
  if not ok then error(err, 0) end
end

return Waitlist
