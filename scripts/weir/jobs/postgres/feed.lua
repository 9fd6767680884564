-- The changes of a store on PostgreSQL, by LISTEN: a weir.Feed.
local session = require "weir.jobs.postgres.session"
local weir = require "weir"

---@class weir.PostgresFeed: weir.Feed
---@field private url string
---@field private session? weir.PostgresSession
local Feed = { away = session.away }
Feed.__index = Feed

---@param url string
---@return weir.Feed
function Feed.new(url) return setmetatable({ url = url }, Feed) end

---@async
---@param topics weir.Topic[]
---@param client string
function Feed:listen(topics, client)
  if not (self.session and self.session:is_alive()) then
    self:hang_up()
    for _, topic in ipairs(topics) do
      topic.live = false
    end
    local is_pooled
    self.session, is_pooled = session.open(self.url)
    if is_pooled then return end
  end
  local by_channel = {}
  for _, topic in ipairs(topics) do
    if not topic.live then
      topic.channel = ("weir_%s_%s"):format(
        topic.subject,
        self.session:query("SELECT md5($1::bytea)", { topic.queue })[1].md5
      )
      self.session:script("LISTEN " .. topic.channel)
      topic.live = true
      topic.hear()
    end
    by_channel[topic.channel] = topic
  end
  while true do
    local channel, payload = self.session:notification()
    local is_sound, news = pcall(weir.json.decode, payload)
    local topic = by_channel[channel]
    if not is_sound or type(news) ~= "table" then news = nil end
    if topic and not (news and news.sender == client) then topic.hear(news) end
  end
end

function Feed:hang_up()
  if self.session then self.session:close() end
  self.session = nil
end

return Feed
