---@meta weir.driver.inflate
-- What bindings/modules/inflate gives to the readers of text.

---@class weir.DriverInflater
---@field feed fun(self: weir.DriverInflater, bytes: string) once `next` has given ""
---@field next fun(self: weir.DriverInflater): string?, string? up to 64 KiB; or nil and what is damaged
---@field is_whole fun(self: weir.DriverInflater): boolean whether the bytes so far end where a gzip member does

---@class weir.driver.inflate
---@field new fun(): weir.DriverInflater
local driver = {}

return driver
