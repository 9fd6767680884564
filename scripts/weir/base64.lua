-- weir.base64.
local driver = require "weir.driver.sodium"
local support = require "weir.support"

local base64 = {}

---@param bytes string
---@return string
function base64.encode(bytes)
  if type(bytes) ~= "string" then support.bad(bytes, "data", "a string") end
  return driver.to_base64(bytes)
end

---@param text string
---@return string
function base64.decode(text)
  if type(text) ~= "string" then support.bad(text, "base64 text", "a string") end
  local bytes, position = driver.from_base64(text)
  if bytes then return bytes end
  if position > #text then return support.raise("parse", "bad base64: it is cut off, or lacks its padding of '='") end
  local found = text:match("^[!-~]", position)
  found = found and ("'%s'"):format(found) or ("byte 0x%02X"):format(text:byte(position))
  return support.raise("parse", ("bad base64 at position %d: unexpected %s"):format(position, found))
end

return base64
