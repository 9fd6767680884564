---@meta weir.driver.codec
-- What bindings/modules/codec gives to weir's own Lua.

---@class weir.driver.codec
---@field store fun(noun: string, ...): string raises, with `noun` in the path, for what would not come back exactly
---@field seal fun(noun: string, ...): string as `store`, with a checksum
---@field fingerprint fun(noun: string, ...): string 8 bytes, equal for equal values; raises as `store` does
---@field copy fun(...): string for a thread: of any size, and without a script's own metatables
---@field decode fun(bytes: string?): ... raises kind `parse` if they are damaged
local driver = {}

return driver
