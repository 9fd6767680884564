---@meta weir.driver.redis
-- What bindings/modules/redis gives to the Redis store. A failure is nil and a text; then true if the server itself has
-- refused, and has not merely gone away.

---@class weir.RedisConnection
---@field connect async fun(self: weir.RedisConnection, address: string, port: integer): any, string?
---@field send fun(self: weir.RedisConnection, words: (string|integer)[]) it is written by the next `receive`
---@field receive async fun(self: weir.RedisConnection): any, string?, boolean? Redis's nil is false
---@field close fun(self: weir.RedisConnection)

---@class weir.driver.redis
---@field connection fun(): weir.RedisConnection
---@field pack fun(value: any): string as MessagePack
---@field unpack fun(bytes: string): any
---@field resolve async fun(host: string): string[]?, string?
---@field start_tls? async fun(connection: weir.RedisConnection, host: string): any, string?, boolean?
local driver = {}

return driver
