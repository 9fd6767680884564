-- weir.kafka.consume: checks its arguments, and sees to it that the consumer is closed however it ends.
local Consumer = require "weir.kafka.consumer"
local config = require "weir.kafka.config"
local feeder = require "weir.flow.feeder"
local support = require "weir.support"
local weir = require "weir"

---@param topics any
---@param dead_letter? string
---@return string[]
local function check_topics(topics, dead_letter)
  if type(topics) == "string" then topics = { topics } end
  if type(topics) ~= "table" or topics[1] == nil then support.bad(topics, "topics", "a name or a list of names") end
  local checked, seen = {}, {}
  for _, topic in ipairs(topics) do
    if not seen[topic] then table.insert(checked, config.topic(topic, "topic")) end
    seen[topic] = true
  end
  if seen[dead_letter] then support.bad(dead_letter, "dead_letter", "a topic other than those that are consumed") end
  return checked
end

---@param message weir.KafkaMessage
---@return string?
local function key_of(message) return message.key end

---A task has its message's key, unless the job has its own or is a finished chain.
---@param job any
---@return weir.Chain
local function with_key(job)
  local chain = weir.chain(job)
  if getmetatable(job) == "weir.chain" then return chain end
  if support.is_callable(job) then return weir.chain { job, key = key_of } end
  local keyed = { key = key_of }
  for name, value in pairs(job) do
    keyed[name] = value
  end
  return weir.chain(keyed)
end

---@async
---@param consumer weir.KafkaConsumer
local function open_and_run(consumer)
  consumer:open()
  local task = feeder.start("a Kafka consumer", consumer)
  feeder.wait(task)
  support.check_cancelled()
  task:await()
end

---@async
---@param given weir.KafkaConfig
---@param topics string|string[]
---@param queue weir.Queue
---@param job weir.Job
local function consume(given, topics, queue, job)
  local settings = config.check(given)
  if (settings.properties["group.id"] or "") == "" then support.misuse "bad config: a consumer needs 'group.id'" end
  if getmetatable(queue) ~= getmetatable(weir.default) then support.bad(queue, "queue", "a queue") end
  local consumer = Consumer.new(settings, check_topics(topics, settings.dead_letter), queue, with_key(job))
  support.finally(open_and_run, Consumer.close, consumer)
end

return consume
