-- weir.kafka.producer. It has no task of its own: one of the tasks that wait reads the client's events for them all.
local Notices = require "weir.kafka.notices"
local Waitlist = require "weir.sync.waitlist"
local config = require "weir.kafka.config"
local support = require "weir.support"
local weir = require "weir"

-- Errors that the same message would meet again.
local LASTING_ERRORS = {
  _INVALID_ARG = true,
  _QUEUE_FULL = true,
  CLUSTER_AUTHORIZATION_FAILED = true,
  INVALID_RECORD = true,
  INVALID_REQUIRED_ACKS = true,
  MSG_SIZE_TOO_LARGE = true,
  POLICY_VIOLATION = true,
  RECORD_LIST_TOO_LARGE = true,
  TOPIC_AUTHORIZATION_FAILED = true,
  TOPIC_EXCEPTION = true,
  UNSUPPORTED_COMPRESSION_TYPE = true,
  UNSUPPORTED_FOR_MESSAGE_FORMAT = true,
}

---@class weir.KafkaWaiter
---@field done? boolean
---@field wake? function
---@field partition? integer
---@field offset? integer
---@field problem? string
---@field code? string

---The sends of one key to one topic, in a producer without idempotence.
---@class weir.KafkaKeyLine
---@field name string
---@field turn weir.Semaphore
---@field senders integer
---@field tag integer|false of the message that librdkafka has, until its delivery is reported

---@class weir.KafkaProducerState
---@field package client weir.KafkaClient
---@field package notices weir.KafkaNotices
---@field package turn weir.Semaphore keeps sends in order while they wait for room
---@field package waiters table<integer|"room", weir.KafkaWaiter> by the tag of their message
---@field package lines table<string|integer, weir.KafkaKeyLine> by their name, and by the tag of their message
---@field package is_idempotent boolean
---@field package reader? weir.KafkaWaiter
---@field package last_tag integer
---@field package buffered integer messages, also those whose senders have given up
---@field package sending integer calls
---@field package closers weir.Waitlist
---@field package empty_key_partition? integer
---@field package closed? boolean
local Producer = { __name = "weir.kafka_producer" }
Producer.__index = Producer

---@param self weir.KafkaProducerState
---@param tag integer|"room"
---@return weir.KafkaWaiter
local function release(self, tag)
  local waiter = self.waiters[tag]
  if not waiter then return {} end
  self.waiters[tag], waiter.done = nil, true
  if waiter.wake then waiter.wake() end
  return waiter
end

---@param self weir.KafkaProducerState
---@param line weir.KafkaKeyLine
local function drop_if_idle(self, line)
  if line.senders == 0 and not line.tag then self.lines[line.name] = nil end
end

---@param self weir.KafkaProducerState
---@param tag integer
local function free_key(self, tag)
  local line = self.lines[tag]
  if not line then return end
  self.lines[tag], line.tag = nil, false
  drop_if_idle(self, line)
end

---@param self weir.KafkaProducerState
---@param kind? string
---@return boolean handled
local function take_event(self, kind, ...)
  if kind == "delivery" then
    free_key(self, (...))
    local waiter = release(self, (...))
    waiter.partition, waiter.offset, waiter.problem, waiter.code = select(2, ...)
    self.buffered = self.buffered - 1
    if not waiter.problem then self.notices:contact() end
    if self.waiters.room then release(self, "room") end
  elseif kind == "log" then
    self.notices:log(...)
  elseif kind == "error" then
    self.notices:error(...)
  end
  return kind ~= nil
end

---@async
---@param self weir.KafkaProducerState
---@param waiter weir.KafkaWaiter
local function read_or_sleep(self, waiter)
  local function note_wake(wake) waiter.wake = wake end
  while not waiter.done do
    self.reader = self.reader or waiter
    if self.reader == waiter then
      repeat
      until not take_event(self, self.client:poll())
      if not waiter.done then self.client:wait() end
    else
      weir.suspend(note_wake, "Kafka")
    end
  end
end

---@async
---@param self weir.KafkaProducerState
---@param tag integer|"room"
---@return weir.KafkaWaiter
local function await(self, tag)
  local waiter = {}
  self.waiters[tag] = waiter
  local ok, err = pcall(read_or_sleep, self, waiter)
  self.waiters[tag] = nil
  if self.reader == waiter then self.reader = nil end
  if not self.reader then
    local _, successor = next(self.waiters)
    if successor and successor.wake then successor.wake() end
  end
  if not ok then error(err, 0) end
  return waiter
end

---@param self weir.KafkaProducerState
---@param topic string
---@param problem string
---@param code string
local function fail(self, topic, problem, code)
  -- After a fatal error, a message's own code tells neither that nor the cause.
  local fatal_problem, fatal_code = self.client:fatal_error()
  if fatal_problem then
    problem, code = "the producer has stopped for good, so make a new one: " .. fatal_problem, fatal_code
  end
  local message = ("cannot send to Kafka topic '%s': %s"):format(topic, problem)
  local fields = { code = code:gsub("^_", ""), retryable = not (fatal_problem or LASTING_ERRORS[code]) }
  support.raise(code == "_MSG_TIMED_OUT" and "timeout" or "io", message, fields)
end

---Returns the message's tag once librdkafka has taken it.
---@async
---@param self weir.KafkaProducerState
---@param topic string
---@return integer
local function hand_over(self, topic, ...)
  local _ <close> = self.turn:acquire()
  self.last_tag = self.last_tag + 1
  while true do
    local problem, code = self.client:produce(self.last_tag, topic, ...)
    if not problem then break end
    if code ~= "_QUEUE_FULL" or self.buffered == 0 then fail(self, topic, problem, code) end
    await(self, "room")
    support.check_cancelled()
  end
  self.buffered = self.buffered + 1
  return self.last_tag
end

---@async
---@param self weir.KafkaProducerState
---@param line weir.KafkaKeyLine
---@return weir.KafkaWaiter
local function deliver_in_turn(self, line, ...)
  local _ <close> = line.turn:acquire()
  if line.tag then await(self, line.tag) end -- its sender has given up, but it may still be retried
  support.check_cancelled()
  line.tag = hand_over(self, ...)
  self.lines[line.tag] = line
  return await(self, line.tag)
end

---Without idempotence, librdkafka gets one message of a key at a time. `max.in.flight = 1` would not keep their order:
---librdkafka builds the next request while one is in flight, and sends that before it retries the first.
---@async
---@param self weir.KafkaProducerState
---@param topic string
---@param value? string
---@param key? string
---@return weir.KafkaWaiter
local function deliver(self, topic, value, key, ...)
  if self.is_idempotent or not key then return await(self, hand_over(self, topic, value, key, ...)) end
  local name = topic .. " " .. key
  local line = self.lines[name] or { name = name, turn = weir.semaphore(1), senders = 0, tag = false }
  self.lines[name] = line
  line.senders = line.senders + 1
  local ok, delivery = pcall(deliver_in_turn, self, line, topic, value, key, ...)
  line.senders = line.senders - 1
  drop_if_idle(self, line)
  if not ok then error(delivery, 0) end
  return delivery
end

---@param headers any
---@return weir.KafkaHeaderList?
local function check_headers(headers)
  if headers == nil then return nil end
  if type(headers) ~= "table" then support.bad(headers, "headers", "strings by name") end
  local checked = {}
  for name, value in pairs(headers) do
    if type(name) ~= "string" or type(value) ~= "string" then support.bad(headers, "headers", "strings by name") end
    table.insert(checked, name)
    table.insert(checked, value)
  end
  return checked
end

---@async
---@param topic string
---@param value? string
---@param key? string
---@param headers? weir.KafkaHeaderList
---@return integer partition
---@return integer offset
function Producer:send_checked(topic, value, key, headers)
  if self.closed then support.raise("closed", "the Kafka producer is closed") end
  self.sending = self.sending + 1
  local ok, delivery = pcall(deliver, self, topic, value, key, headers, key == "" and self.empty_key_partition or nil)
  self.sending = self.sending - 1
  self.closers:nudge()
  if not ok then error(delivery, 0) end
  if delivery.problem then fail(self, topic, delivery.problem, delivery.code) end
  return delivery.partition, delivery.offset
end

---@async
---@param topic string
---@param value? string
---@param key? string
---@param options? { headers: table<string, string>? }
---@return integer partition
---@return integer offset
function Producer:send(topic, value, key, options)
  config.topic(topic, "topic")
  if key ~= nil and type(key) ~= "string" then support.bad(key, "key", "a string") end
  if value ~= nil and type(value) ~= "string" then support.bad(value, "value", "a string") end
  support.note_effect "a send to Kafka"
  return self:send_checked(topic, value, key, check_headers(support.options(options, { "headers" }).headers))
end

---Refuses new sends, and waits for those under way. If that is cancelled they raise kind `closed`: the reader wakes
---to a closed client, and so does each successor.
---@async
function Producer:close()
  self.closed = true
  local ok, err = pcall(self.closers.wait, self.closers)
  self.client:close()
  if not ok then error(err, 0) end
end

---Closes without waiting for the sends under way, which raise kind `closed`.
---@async
function Producer:abort()
  self.closed = true
  self.client:close()
end

---@async
---@param err any
function Producer:__close(err)
  support.wait_for_begun_tasks(err)
  if err == nil or support.is_drain(err) then return self:close() end
  self:abort()
end

---@async
---@param settings weir.KafkaSettings
---@return weir.KafkaProducerState
local function open(settings)
  local self = {
    client = config.start(settings, "producer"),
    notices = Notices.new(settings),
    turn = weir.semaphore(1),
    waiters = {},
    lines = {},
    is_idempotent = config.is_idempotent(settings),
    last_tag = 0,
    buffered = 0,
    sending = 0,
  }
  -- librdkafka's default partitioner takes an empty key for none. Its CRC32, by which other keys are placed, is 0.
  if (settings.properties.partitioner or "consistent_random") == "consistent_random" then
    self.empty_key_partition = 0
  end
  self.closers = Waitlist.new("sends to Kafka", function() return self.sending == 0 end)
  return setmetatable(self, Producer)
end

local handle = support.facade(Producer, "a Kafka producer", { "send", "close" })

---@async
---@param given weir.KafkaConfig
---@return weir.KafkaProducer
local function new(given) return handle(open(config.check(given))) end

return { new = new, open = open }
