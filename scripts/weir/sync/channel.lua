-- weir.channel.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"

---@class weir.ChannelState
---@field values table<integer, any> from `taken + 1` to `sent`
---@field taken integer
---@field sent integer
---@field closed boolean
---@field record_id integer of the recorded work that made it
---@field senders weir.Waitlist
---@field receivers weir.Waitlist
local Channel = { __name = "weir.channel" }

---@async
---@param value any
function Channel:send(value)
  if value == nil then support.misuse "cannot send nil: it marks the end of a channel" end
  self.senders:wait()
  if self.closed then support.raise("closed", "the channel is closed") end
  core.note_send(self.record_id)
  self.values[self.sent + 1] = value
  self.sent = self.sent + 1
  self.receivers:nudge()
end

---@async
---@return any
function Channel:receive()
  self.receivers:wait()
  if self.taken == self.sent then return nil end
  self.taken = self.taken + 1
  local value = self.values[self.taken]
  self.values[self.taken] = nil
  self.senders:nudge()
  return value
end

function Channel:close()
  self.closed = true
  self.senders:nudge()
  self.receivers:nudge()
end

---@async
---@param err any
function Channel:__close(err)
  core.wait_for_begun_tasks(err)
  Channel.close(self)
end

Channel.__call = Channel.receive

local handle = support.facade(Channel, "a channel", { "send", "receive", "close" })

---@param capacity? number
---@return weir.Channel
local function new(capacity)
  capacity = capacity == nil and 0 or core.count(capacity, "capacity", 0)
  local self = { values = {}, taken = 0, sent = 0, closed = false, record_id = core.record_id() }
  -- Each waiting receiver makes room for one more. If it is then cancelled, the value stays for the next.
  local function has_room() return self.closed or self.sent - self.taken < capacity + self.receivers.count end
  local function has_value() return self.closed or self.sent > self.taken end
  self.senders = Waitlist.new("room in a channel", has_room)
  self.receivers = Waitlist.new("a value from a channel", has_value, function() self.senders:nudge() end)
  return handle(self)
end

return { new = new }
