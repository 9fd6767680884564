---@meta weir.driver.json
-- What bindings/modules/json gives to weir.json.

---@class weir.driver.json
---@field null userdata
---@field array_metatable table
---@field encode fun(value: any, options?: { indent: integer? }): string
---@field decode fun(text: string): any, string, integer, integer the value; or nil, the cause, its line and column
local driver = {}

return driver
