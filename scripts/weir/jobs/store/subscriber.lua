-- Hears from a store what other processes have changed, so that those who wait need not look again and again.
-- It listens only while someone is interested, since listening keeps a run alive.
local core = require "weir.core"
local weir = require "weir"

local RETRY_PAUSE = 0.25

---@class weir.Topic
---@field queue string
---@field subject "work"|"ends"
---@field hear fun(change: weir.QueueChange?) with no change, anything may have changed
---@field live boolean its messages are arriving
---@field channel? string for the feed's own use

---A connection on which a kind of store publishes its changes.
---@class weir.Feed
---@field listen async fun(self: weir.Feed, topics: weir.Topic[], client: string) all but that client's changes; it
---returns only if there is no way to listen
---@field hang_up fun(self: weir.Feed)
---@field away fun(err: any): string? why the store is away, if that is what the error says

---@class weir.Subscriber
---@field private feed weir.Feed
---@field private client string whose own changes it passes over
---@field private topics weir.Topic[]
---@field private by_name table<string, weir.Topic>
---@field private interest integer
---@field private listener? weir.Task
---@field private refused? boolean
local Subscriber = {}
Subscriber.__index = Subscriber

---@param feed weir.Feed
---@param client string
---@return weir.Subscriber
function Subscriber.new(feed, client)
  return setmetatable({ feed = feed, client = client, topics = {}, by_name = {}, interest = 0 }, Subscriber)
end

function Subscriber:hang_up()
  self.feed:hang_up()
  for _, topic in ipairs(self.topics) do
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
    local _, err = pcall(self.feed.listen, self.feed, self.topics, self.client)
    core.check_cancelled()
    self:hang_up()
    self.refused = not self.feed.away(err)
    if self.refused and err then
      io.stderr:write(("weir: warning: polling, since it cannot subscribe: %s\n"):format(err))
    end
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
  if self.interest > 0 then self.listener = core.spawn_unwatched { run, name = "news from a job store" } end
end

---Returns the topic. The caller is interested until it closes the second result.
---@param queue string
---@param subject "work"|"ends"
---@param hear fun(change: weir.QueueChange?)
---@return weir.Topic
---@return table
function Subscriber:follow(queue, subject, hear)
  local topic, is_new = self.by_name[subject .. queue], false
  if not topic then
    topic, is_new = { queue = queue, subject = subject, hear = hear, live = false }, true
    self.topics[#self.topics + 1], self.by_name[subject .. queue] = topic, topic
  end
  self.interest = self.interest + 1
  if is_new or self.interest == 1 then self:restart() end
  return topic, self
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
