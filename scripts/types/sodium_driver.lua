---@meta weir.driver.sodium
-- What bindings/modules/sodium gives to weir.hash and weir.base64. A digest is in hex unless `raw` is true.

---SHA-256 in pieces, for one task.
---@class weir.Hasher
---@field update async fun(self: weir.Hasher, chunk: string) on the thread pool
---@field finish fun(self: weir.Hasher, raw?: boolean): string

---@class weir.driver.sodium
---@field sha256 fun(text: string, raw?: boolean): string
---@field hmac fun(key: string, text: string, raw?: boolean): string
---@field hasher fun(): weir.Hasher
---@field to_base64 fun(bytes: string): string
---@field from_base64 fun(text: string): string?, integer the bytes; or nil and the position where it cannot go on
local driver = {}

return driver
