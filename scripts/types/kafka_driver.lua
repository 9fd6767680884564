---@meta weir.driver.kafka
-- What bindings/modules/kafka gives to weir.kafka. A call that fails returns a text and librdkafka's name for the
-- error. Calls on a closed client raise kind `closed`. Only one task at a time may be in a call that waits.

---@alias weir.KafkaPlace { topic: string, partition: integer }

---Names and values by turns, as they are on the wire: a name may be repeated, and false is a null value.
---@alias weir.KafkaHeaderList (string|false)[]

---@class weir.KafkaClient
---@field set fun(self: weir.KafkaClient, name: string, value: string): string? before `start`
---@field start async fun(self: weir.KafkaClient): string?
---@field wait async fun(self: weir.KafkaClient) for `notify`, or for an event after `poll` has given none
---@field notify fun(self: weir.KafkaClient) ends the wait, or else the next one
---@field fatal_error fun(self: weir.KafkaClient): string?, string why nothing can be sent any more
---@field subscribe async fun(self: weir.KafkaClient, topics: string[]): string?, string
---@field answer_rebalance async fun(self: weir.KafkaClient): string?, string once for each "assign" and "revoke"
---@field set_paused async fun(self: weir.KafkaClient, topic: string, number: integer, on: boolean): string?, string
---@field store_offset fun(self: weir.KafkaClient, topic: string, number: integer, offset: integer) for the next commit
---@field close async fun(self: weir.KafkaClient): string? why a consumer's last commit is in doubt
local Client = {}

---The next event, or nothing:
---- "message", the message without `headers`, its header list or nil, its size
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
---@param headers? weir.KafkaHeaderList
---@param partition? integer in place of the partitioner's choice
---@return string? problem
---@return string code
function Client:produce(tag, topic, value, key, headers, partition) end

---@class weir.driver.kafka
---@field new fun(role: "producer"|"consumer"): weir.KafkaClient
local driver = {}

return driver
