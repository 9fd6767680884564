-- An iterator over the lines of a stream, or over what is made of them.
local iterator = require "weir.common.iterator"
local source = require "weir.text.source"

local next_line = require("weir.driver.fs").line

---@param stream weir.InputStream gives blocks of whole lines
---@param separator? string
---@param convert? fun(line: string, number: integer): any nil leaves the line out
---@return weir.Iterator
local function lines(stream, separator, convert)
  local block, at, number = "", 0, 0

  local function take()
    while true do
      local line, after = next_line(block, at, separator)
      if not line then return nil end
      at, number = after, number + 1
      if not convert then return line end
      local item = convert(line, number)
      if item ~= nil then return item end
    end
  end

  ---@async
  local function fill()
    local text, problem = stream.read()
    if problem then source.refuse(stream, number + 1, problem) end
    block, at = text or "", 0
    return text
  end

  return iterator.handle(iterator.state(take, fill, stream.close))
end

return lines
