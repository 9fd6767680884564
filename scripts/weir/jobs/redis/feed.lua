-- The changes of a store on Redis, by pub/sub: a weir.Feed.
local Session = require "weir.jobs.redis.session"
local driver = require "weir.driver.redis"
local names = require "weir.jobs.redis.names"

---@class weir.RedisFeed: weir.Feed
---@field private address weir.RedisAddress
---@field private session? weir.RedisSession
local Feed = { away = Session.away }
Feed.__index = Feed

---@param address weir.RedisAddress
---@return weir.Feed
function Feed.new(address) return setmetatable({ address = address }, Feed) end

---@async
---@param topics weir.Topic[]
---@param client string
function Feed:listen(topics, client)
  self.session = self.session or Session.open(self.address)
  local by_channel = {}
  for _, topic in ipairs(topics) do
    local channel = names.channels(topic.queue, self.address.database) .. topic.subject
    by_channel[channel] = topic
    if not topic.live then self.session:send { "SUBSCRIBE", channel } end
  end
  while true do
    local kind, channel, message = table.unpack(self.session:receive())
    by_channel[channel].live = true
    local news = kind == "message" and driver.unpack(message) or {}
    if news[1] ~= client then by_channel[channel].hear(news[2]) end
  end
end

function Feed:hang_up()
  if self.session then self.session:close() end
  self.session = nil
end

return Feed
