-- json.writer.
local driver = require "weir.driver.json"
local support = require "weir.support"
local writer = require "weir.writer"

---@class weir.JsonRowFormat: weir.RowFormat
local LINES = { name = "json" }

---@param row any
---@return string
function LINES.text_of(_, row)
  if row == nil then support.bad(row, "row", "a value") end
  return driver.encode(row) .. "\n"
end

function LINES.rest() return "" end

function LINES.pack(_, _, text) return text end

function LINES.unpack(_, text) return text end

---@async
---@param path string
---@return weir.Writer
return function(path) return writer.open(path, LINES) end
