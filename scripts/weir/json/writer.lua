-- json.writer.
local driver = require "weir.driver.json"
local support = require "weir.support"

---@class weir.JsonRowFormat: weir.RowFormat
local LINES = { name = "json" }

---@param row any
---@return string
function LINES.text_of(_, row)
  if row == nil then support.bad(row, "row", "a value") end
  return driver.encode(row) .. "\n"
end

---@async
---@param path string
---@return weir.Writer
return function(path) return support.writer(path, LINES) end
