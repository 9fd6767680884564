---@meta weir.driver.stamp
-- What bindings/modules/stamp gives to graph nodes with files. docs/formats.md describes stamps and digests.

---@class weir.ByteLocks
---@field take fun(self: weir.ByteLocks, offset: integer): boolean?, string?, string? false if another holds it
---@field release fun(self: weir.ByteLocks, offset: integer)

---@class weir.driver.stamp
---@field stat async fun(paths: string[], stamps: table<string, string|false>) adds each path, false if stat fails
---@field locks fun(path: string): weir.ByteLocks?, string?, string?
local driver = {}

---Each file's stamp followed by its digest.
---@async
---@param paths string[]
---@return string[]?
---@return string? code
---@return string? text
---@return string? path
function driver.read(paths) end

return driver
