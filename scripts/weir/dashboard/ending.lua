-- /api/end: requests that are held until the run exits, and then get its last state. So a page learns how the run has
-- ended, and the run does not have to wait for the page to ask.
local answer = require "weir.dashboard.answer"
local core = require "weir.core"

local ending = {}

-- A request is let go of before a proxy would give up on it, and the page asks again.
local HOLD_SECONDS = 20
local MAX_HELD = 32

-- For a last state that does not fit the socket's buffer at once.
local SENDING_SECONDS = 1

---@class weir.HeldExchange: weir.HttpExchange
---@field listener weir.HttpServer
local Exchange = {}
Exchange.__index = Exchange

---@type table<weir.HeldExchange, number> when each is let go of
local held = {}

---@param self weir.HeldExchange
local function release(self)
  held[self] = nil
  self.listener:answer(self, answer(204))
end

function Exchange.on_data() end

function Exchange:on_end()
  local count = 0
  for _ in pairs(held) do
    count = count + 1
  end
  if count >= MAX_HELD then return self.listener:answer(self, answer(503, "too many pages are open")) end
  held[self] = core.real_clock() + HOLD_SECONDS
end

Exchange.on_hang_up = release

function Exchange:on_close() held[self] = nil end

---@param listener weir.HttpServer
---@return weir.HttpExchange
function ending.hold(listener) return setmetatable({ listener = listener }, Exchange) end

---@param real_time number
function ending.tick(real_time)
  for exchange, ends in pairs(held) do
    if real_time >= ends then release(exchange) end
  end
end

---@param last_state fun(): table
---@param serve fun() does what the listener can do without waiting
function ending.announce(last_state, serve)
  if not next(held) then return end
  local status, body, headers = answer(200, last_state())
  local ends = core.real_clock() + SENDING_SECONDS
  repeat
    for exchange in pairs(held) do
      exchange.listener:answer(exchange, status, body, headers)
    end
    serve()
  until not next(held) or core.real_clock() > ends
end

return ending
