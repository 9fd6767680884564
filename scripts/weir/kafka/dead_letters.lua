-- Sends the messages that have failed to a consumer's topic of dead letters.
local producer = require "weir.kafka.producer"

-- Bytes of an error in a header.
local MAX_ERROR = 1024

-- The most that librdkafka allows. What could be read must not be refused here: the size is the broker's to judge,
-- and the consumer bounds how much is on its way.
local NO_LIMITS = { ["message.max.bytes"] = "1000000000", ["queue.buffering.max.kbytes"] = "2097151" }

local TOO_LARGE = { MSG_SIZE_TOO_LARGE = true, RECORD_LIST_TOO_LARGE = true }

local OWN_HEADERS = { ["weir-topic"] = true, ["weir-partition"] = true, ["weir-offset"] = true, ["weir-error"] = true }

---@class weir.KafkaDeadLetters
---@field private producer weir.KafkaProducerState
---@field private topic string
local DeadLetters = {}
DeadLetters.__index = DeadLetters

---@async
---@param settings weir.KafkaSettings
---@return weir.KafkaDeadLetters
function DeadLetters.open(settings)
  local properties = {}
  for name, value in pairs(settings.properties) do
    properties[name] = value
  end
  for name, value in pairs(NO_LIMITS) do
    properties[name] = value
  end
  local self = setmetatable({ topic = settings.dead_letter }, DeadLetters)
  self.producer = producer.open { properties = properties, servers = settings.servers }
  return self
end

---The message's own, without those of an earlier failure, and then weir's.
---@param entry weir.KafkaEntry
---@param reason string
---@return weir.KafkaHeaderList
local function headers_of(entry, reason)
  local own, headers = entry.header_list or {}, {}
  local function add(name, value)
    table.insert(headers, name)
    table.insert(headers, value)
  end
  for i = 1, #own, 2 do
    if not OWN_HEADERS[own[i]] then add(own[i], own[i + 1]) end
  end
  add("weir-topic", entry.partition.topic)
  add("weir-partition", tostring(entry.partition.number))
  add("weir-offset", tostring(entry.offset))
  add("weir-error", reason:sub(1, MAX_ERROR))
  return headers
end

---Returns once the broker has it.
---@async
---@param entry weir.KafkaEntry
---@param reason string
---@return boolean has_own_headers false if it fitted only as it came
function DeadLetters:send(entry, reason)
  local sender = self.producer
  ---@type boolean, any
  local ok, err = pcall(sender.send_checked, sender, self.topic, entry.value, entry.key, headers_of(entry, reason))
  if ok then return true end
  if not TOO_LARGE[err.code] then error(err, 0) end
  sender:send_checked(self.topic, entry.value, entry.key, entry.header_list)
  return false
end

---@async
function DeadLetters:close() self.producer:abort() end

return DeadLetters
