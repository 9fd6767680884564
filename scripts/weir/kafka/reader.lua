-- A consumer's side that faces Kafka: it reads the client's events, pauses partitions, and answers rebalances.
local Partition = require "weir.kafka.partition"
local support = require "weir.support"
local weir = require "weir"

-- What may be held outside the queue. The assigned partitions have equal shares of it.
local MAX_HELD, MAX_HELD_BYTES = 4096, 8 << 20

-- Seconds that a full partition gets to become half empty. A pause costs more, since it drops what was prefetched.
local PAUSE_AFTER = 0.25

-- Seconds in which a partition that is being left still starts messages that later ones have passed. A commit cannot
-- skip them, so otherwise those later ones run again.
local CATCH_UP_TIME = 5

-- Seconds between looks at the clock while partitions are being left.
local LEAVING_TICK = 0.5

local DEFAULT_POLL_INTERVAL_MS = 300000

-- Errors that do not go away with time.
local LASTING_ERRORS =
  { _AUTO_OFFSET_RESET = true, GROUP_AUTHORIZATION_FAILED = true, TOPIC_AUTHORIZATION_FAILED = true }

---@class weir.KafkaReader
---@field private client weir.KafkaClient
---@field private settings weir.KafkaSettings
---@field private notices weir.KafkaNotices
---@field private on_entry fun(entry: weir.KafkaEntry, has_turn: boolean)
---@field private poll_interval number seconds without a poll, or in a rebalance, after which the group drops a member
---@field private partitions table<weir.KafkaPartition, true>
---@field private by_topic table<string, table<integer, weir.KafkaPartition>>
---@field private count integer of partitions
---@field private revoked? weir.KafkaPartition[] of the rebalance that has not been answered
---@field private stopping? boolean
local Reader = {}
Reader.__index = Reader

---@param client weir.KafkaClient
---@param settings weir.KafkaSettings
---@param notices weir.KafkaNotices
---@param on_entry fun(entry: weir.KafkaEntry, has_turn: boolean)
---@return weir.KafkaReader
function Reader.new(client, settings, notices, on_entry)
  local self = { client = client, settings = settings, notices = notices, on_entry = on_entry }
  self.poll_interval = (tonumber(settings.properties["max.poll.interval.ms"]) or DEFAULT_POLL_INTERVAL_MS) / 1000
  self.partitions, self.by_topic, self.count = {}, {}, 0
  return setmetatable(self, Reader)
end

---@private
---@param problem? string
---@param code string
function Reader:check(problem, code)
  if not problem then return end
  local message = "cannot consume from Kafka: " .. problem
  support.raise("io", message, { code = code:gsub("^_", ""), retryable = false })
end

---@private
---@param partition weir.KafkaPartition
---@return number used of its share
function Reader:fullness(partition)
  return math.max(partition.held / MAX_HELD, partition.held_bytes / MAX_HELD_BYTES) * self.count
end

---Call when a partition's message has moved on.
---@param partition weir.KafkaPartition
function Reader:nudge(partition)
  if partition.leaving_since then
    if partition:is_idle() then self.client:notify() end
  elseif partition.is_full and self:fullness(partition) <= 0.5 then
    partition.is_full = false
    self.client:notify()
  end
end

---@param partition weir.KafkaPartition
function Reader:store_offset(partition)
  local offset = partition:resume_offset()
  if offset then self.client:store_offset(partition.topic, partition.number, offset) end
end

function Reader:store_offsets()
  for partition in pairs(self.partitions) do
    self:store_offset(partition)
  end
end

---@param partition weir.KafkaPartition
---@param which "tail"|"unbegun"|"all"
local function leave(partition, which)
  partition.leaving_since = partition.leaving_since or weir.now()
  partition:give_up(which)
end

---Has `run` return once the messages that are not given up have ended.
---@param which "tail"|"unbegun"
function Reader:stop(which)
  self.stopping = true
  for partition in pairs(self.partitions) do
    leave(partition, which)
  end
  self.client:notify()
end

---@private
---@async
---@param seconds number at most
function Reader:wait(seconds)
  local ok, err = pcall(weir.timeout, seconds, self.client.wait, self.client)
  support.check_cancelled()
  if not ok and err.kind ~= "timeout" then error(err, 0) end
end

---@private
---@async
---@param partition weir.KafkaPartition
---@param paused boolean
function Reader:set_paused(partition, paused)
  partition.paused = paused
  self:check(self.client:set_paused(partition.topic, partition.number, paused))
end

---@private
---@async
---@param partition weir.KafkaPartition
function Reader:await_room_or_pause(partition)
  local deadline = weir.now() + PAUSE_AFTER
  partition.is_full = true
  while partition.is_full and not partition.leaving_since do
    local time_left = deadline - weir.now()
    if time_left <= 0 then return self:set_paused(partition, true) end
    self:wait(time_left)
  end
end

---@private
---@async
---@param message weir.KafkaMessage
---@param header_list? weir.KafkaHeaderList
---@param size integer
function Reader:take(message, header_list, size)
  self.notices:contact()
  local partition = self.by_topic[message.topic] and self.by_topic[message.topic][message.partition]
  if not partition then return end
  if partition.leaving_since then return self:set_paused(partition, true) end
  self.on_entry(partition:add(message, header_list, size))
  if self:fullness(partition) < 1 then return end
  self:await_room_or_pause(partition)
  self:housekeep()
end

---@private
---@async
---@param places weir.KafkaPlace[]
function Reader:assign(places)
  self.notices:contact()
  for _, place in ipairs(places) do
    local partition = Partition.new(place.topic, place.partition)
    self.by_topic[place.topic] = self.by_topic[place.topic] or {}
    self.by_topic[place.topic][place.partition], self.partitions[partition] = partition, true
    self.count = self.count + 1
    if self.stopping then leave(partition, "all") end
  end
  self:check(self.client:answer_rebalance())
end

---@private
---@param places weir.KafkaPlace[]
---@param are_lost boolean another member may be reading them already
function Reader:begin_revoking(places, are_lost)
  self.revoked = {}
  for _, place in ipairs(places) do
    local partition = self.by_topic[place.topic] and self.by_topic[place.topic][place.partition]
    if partition then
      table.insert(self.revoked, partition)
      leave(partition, are_lost and "all" or "tail")
    end
  end
end

---The group waits for this answer, so no message runs in two members at once.
---@private
---@async
function Reader:finish_revoking()
  for _, partition in ipairs(self.revoked) do
    if not partition:is_idle() then return end
  end
  for _, partition in ipairs(self.revoked) do
    if partition.paused then self:set_paused(partition, false) end -- or it would come back paused
    self.by_topic[partition.topic][partition.number], self.partitions[partition] = nil, nil
    self.count = self.count - 1
  end
  self.revoked = nil
  self:check(self.client:answer_rebalance())
end

---@private
---@async
---@param kind? string
---@return boolean handled
function Reader:handle(kind, ...)
  if kind == "message" then
    self:take(...)
  elseif kind == "assign" then
    self:assign(...)
  elseif kind == "revoke" then
    self:begin_revoking(...)
  elseif kind == "log" then
    self.notices:log(...)
  elseif kind == "error" then
    local text, code, is_fatal = ...
    if is_fatal or LASTING_ERRORS[code] then self:check(text, code) end
    self.notices:error(text, code)
  end
  return kind ~= nil
end

---Resumes the partitions that have room again, and gives up messages of those that are slow to be left.
---@private
---@async
function Reader:housekeep()
  for partition in pairs(self.partitions) do
    local leaving_for = partition.leaving_since and weir.now() - partition.leaving_since
    if not leaving_for then
      if partition.paused and not partition.is_full then self:set_paused(partition, false) end
    elseif self.revoked and leaving_for >= self.poll_interval then
      partition:give_up "all"
    elseif leaving_for >= CATCH_UP_TIME then
      partition:give_up "unbegun"
    end
  end
  if self.revoked then self:finish_revoking() end
end

---@private
---@return boolean
function Reader:is_finished()
  if not self.stopping then return false end
  for partition in pairs(self.partitions) do
    if not partition:is_idle() then return false end
  end
  return true
end

---@async
---@param topics string[]
function Reader:run(topics)
  self:check(self.client:subscribe(topics))
  while true do
    local handled = 0
    while handled < MAX_HELD and self:handle(self.client:poll()) do
      handled = handled + 1
    end
    self:housekeep()
    if self:is_finished() then return end
    if handled == MAX_HELD then -- a busy partition must not keep a paused one from resuming
      weir.yield()
    elseif self.stopping or self.revoked then
      self:wait(LEAVING_TICK)
    else
      self:wait(self.poll_interval / 3)
    end
  end
end

return Reader
