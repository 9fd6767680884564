---@meta weir.driver.kafka
-- What bindings/modules/kafka gives to weir.kafka. A call that fails returns a text and librdkafka's name for the
-- error. Calls on a closed client raise kind `closed`. Only one task at a time may be in a call that waits.

---@alias weir.KafkaPlace { topic: string, partition: integer }

---@class weir.KafkaClient
---@field set fun(self: weir.KafkaClient, name: string, value: string): string? before `start`
---@field start async fun(self: weir.KafkaClient): string?
---@field wait async fun(self: weir.KafkaClient) for a ring, or for an event after `poll` has given none
---@field ring fun(self: weir.KafkaClient)
---@field subscribe async fun(self: weir.KafkaClient, topics: string[]): string?, string
---@field answer_rebalance async fun(self: weir.KafkaClient): string?, string once for each "assign" and "revoke"
---@field set_paused async fun(self: weir.KafkaClient, topic: string, number: integer, on: boolean): string?, string
---@field store_offset fun(self: weir.KafkaClient, topic: string, number: integer, offset: integer) for the next commit
---@field close async fun(self: weir.KafkaClient): string? why a consumer's last commit is in doubt
local Client = {}

---The next event, or nothing:
---- "message", the message, its size
---- "delivery", tag, partition, offset, and the error if there is one
---- "assign" or "revoke", a list of places, whether they are lost already
---- "error", text, name, whether it is fatal
---- "log", text, facility, level
---@return string? kind
---@return any ...
function Client:poll() end

---@param tag integer for its "delivery"
---@param topic string
---@param value? string
---@param key? string
---@param headers? table<string, string>
---@return string? problem
---@return string code
function Client:produce(tag, topic, value, key, headers) end

---@class weir.driver.kafka
---@field new fun(role: "producer"|"consumer"): weir.KafkaClient
local driver = {}

return driver
