-- Hears from Redis what other processes have changed, so that those who wait need not look again and again.
-- It listens only while someone is interested, since listening keeps a run alive.
local Session = require "weir.jobs.redis.session"
local core = require "weir.core"
local driver = require "weir.driver.redis"
local names = require "weir.jobs.redis.names"
local weir = require "weir"

local RETRY_PAUSE = 0.25

---@class weir.Topic
---@field hear fun(change: weir.QueueChange?) with no change, anything may have changed
---@field live boolean its messages are arriving

---@class weir.Subscriber
---@field private address weir.RedisAddress
---@field private client string whose own changes it passes over
---@field private topics table<string, weir.Topic> by channel
---@field private interest integer
---@field private session? weir.RedisSession
---@field private listener? weir.Task
---@field private refused? boolean
local Subscriber = {}
Subscriber.__index = Subscriber

---@param address weir.RedisAddress
---@param client string
---@return weir.Subscriber
function Subscriber.new(address, client)
  return setmetatable({ address = address, client = client, topics = {}, interest = 0 }, Subscriber)
end

---@private
---@async
function Subscriber:listen()
  self.session = self.session or Session.open(self.address)
  for channel, topic in pairs(self.topics) do
    if not topic.live then self.session:send { "SUBSCRIBE", channel } end
  end
  while true do
    local kind, channel, message = table.unpack(self.session:receive())
    self.topics[channel].live = true
    local news = kind == "message" and driver.unpack(message) or {}
    if news[1] ~= self.client then self.topics[channel].hear(news[2]) end
  end
end

function Subscriber:hang_up()
  if self.session then self.session:close() end
  self.session = nil
  for _, topic in pairs(self.topics) do
    topic.live = false
    topic.hear()
  end
end

---@private
---@async
---@param previous? weir.Task
function Subscriber:keep_listening(previous)
  if previous then weir.shield(core.join, previous) end
  while not self.refused do
    local _, err = pcall(self.listen, self)
    core.check_cancelled()
    self:hang_up()
    self.refused = not Session.away(err)
    if self.refused then io.stderr:write(("weir: warning: polling, since it cannot subscribe: %s\n"):format(err)) end
    weir.sleep(self.refused and 0 or RETRY_PAUSE)
  end
end

---@private
function Subscriber:restart()
  local previous = self.listener
  if previous then previous:cancel() end
  ---@async
  local function run()
    local before = previous
    previous = nil -- or each listener would keep all earlier ones alive
    self:keep_listening(before)
  end
  if self.interest > 0 then self.listener = core.spawn_unwatched { run, name = "news from Redis" } end
end

---Returns the topic. The caller is interested until it closes the second result.
---@param queue string
---@param subject "work"|"ends"
---@param hear fun(change: weir.QueueChange?)
---@return weir.Topic
---@return table
function Subscriber:follow(queue, subject, hear)
  local channel = names.channels(queue, self.address.database) .. subject
  local is_new = not self.topics[channel]
  self.topics[channel], self.interest = self.topics[channel] or { hear = hear, live = false }, self.interest + 1
  if is_new or self.interest == 1 then self:restart() end
  return self.topics[channel], self
end

function Subscriber:__close()
  self.interest = self.interest - 1
  if self.interest == 0 then self:restart() end
end

---@async
function Subscriber:close()
  self.refused = true
  if self.listener then self.listener:cancel() end
  if self.listener then core.join(self.listener) end
  self:hang_up()
end

return Subscriber
