-- How long a store on a server has been held up or out of reach, which the rules leave out of leases; and how long to
-- wait for it.
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local weir = require "weir"

local LONGEST_PATIENCE = 320

---@class weir.Outage
---@field private shortest number
---@field private patience number seconds without an answer after which a connection counts as lost
---@field private clock_offset? number the server's clock less this machine's
---@field private failing_since? number
---@field private stall? { from: number, to: number }
local Outage = {}
Outage.__index = Outage

---@param patience number
---@return weir.Outage
function Outage.new(patience) return setmetatable({ shortest = patience, patience = patience }, Outage) end

---Adds to a batch that is about to be sent.
---@param batch weir.StoreBatch
---@return number sent_at
function Outage:stamp(batch)
  local sent_at = core.real_clock()
  batch.stall, batch.asked_at = self.stall, self.clock_offset and (self.failing_since or sent_at) + self.clock_offset
  return sent_at
end

---Measured from the sending, a steady delay on the way does not look like a stall.
---@param answer weir.StoreAnswer
---@param sent_at number
---@return weir.StoreAnswer
function Outage:note_answer(answer, sent_at)
  self.clock_offset, self.stall = answer.clock - sent_at, answer.stall
  return answer
end

---Calls `exchange(backend, batch)` as `pcall` does, under a timeout. Each one that fires doubles it, for large values.
---@async
---@param exchange async fun(backend: any, batch: weir.StoreBatch): weir.StoreAnswer?
---@param backend weir.Backend
---@param batch weir.StoreBatch
---@return boolean ok
---@return any answer
function Outage:try(exchange, backend, batch)
  local began = self.failing_since or core.real_clock()
  local ok, answer = pcall(weir.timeout, self.patience, exchange, backend, batch)
  self.failing_since = not ok and began or nil
  if ok then self.patience = self.shortest end
  local has_timed_out = not ok and type(answer) == "table" and answer.kind == "timeout"
  if has_timed_out and batch.client then self.patience = math.min(2 * self.patience, LONGEST_PATIENCE) end
  return ok, answer
end

---Calls `fn` between two batches, under the same timeout, and returns whether it has succeeded. If it is slow, it holds
---up the next batch, which then counts as asked when this began.
---@async
---@param fn async fun(...)
---@return boolean
function Outage:try_aside(fn, ...)
  local began = core.real_clock()
  local ok = pcall(weir.timeout, self.patience, fn, ...)
  if core.real_clock() - began > limits.STALL then self.failing_since = self.failing_since or began end
  return ok
end

return Outage
