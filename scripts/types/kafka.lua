---@meta
-- weir.kafka.

---librdkafka's properties by name.
---@class weir.KafkaConfig
---@field dead_letter? string the topic for messages that run out of retries
---@field [string] string|number|boolean

---@class weir.KafkaMessage
---@field value? string
---@field key? string
---@field headers table<string, string>
---@field topic string
---@field partition integer
---@field offset integer
---@field time? number Unix time

---@class weir.KafkaProducer
---@field close async fun(self: weir.KafkaProducer)
local Producer = {}

---Returns once the broker has the message.
---@async
---@param topic string
---@param value? string
---@param key? string
---@param options? { headers: table<string, string>? }
---@return integer partition
---@return integer offset
function Producer:send(topic, value, key, options) end

---@class weir.Kafka
---@field producer async fun(config: weir.KafkaConfig): weir.KafkaProducer
---@field consume async fun(config: weir.KafkaConfig, topics: string|string[], queue: weir.Queue, job: weir.Job)
