---@meta weir.driver.redis
-- What bindings/modules/redis gives to the Redis store. A failure is nil and a text; then true if the server itself has
-- refused, and has not merely gone away.

---@class weir.RedisConnection
---@field connect async fun(self: weir.RedisConnection, address: string, port: integer): any, string?
---@field start_tls async fun(self: weir.RedisConnection, settings: userdata, host: string): any, string?, boolean?
---@field send fun(self: weir.RedisConnection, words: (string|integer)[]) it is written by the next `receive`
---@field watch fun(self: weir.RedisConnection, other: weir.RedisConnection): any, string? until either is closed
---@field close fun(self: weir.RedisConnection)
local Connection = {}

---Redis's nil is false. It returns nothing, and writes nothing more, while a connection that it watches has input.
---@async
---@param never_waits? boolean it also returns nothing if no reply is there
---@return any, string?, boolean?
function Connection:receive(never_waits) end

---@class weir.driver.redis
---@field connection fun(): weir.RedisConnection
---@field pack fun(value: any): string as MessagePack
---@field unpack fun(bytes: string): any
---@field resolve async fun(host: string): string[]?, string?
---@field tls_settings async fun(ca_file: string?, cert_file: string?, key_file: string?): userdata?, string?
local driver = {}

return driver
