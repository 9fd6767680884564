-- Percent-encoding, as in URLs.
local percent = {}

---@param byte string
---@return string
local function escape(byte) return ("%%%02X"):format(byte:byte()) end

---@param text string
---@param unsafe? string a pattern for the bytes to encode; by default, all that may mean something in a URL
---@return string
function percent.encode(text, unsafe) return (text:gsub(unsafe or "[^%w._~-]", escape)) end

---@param text string
---@return string
function percent.decode(text)
  return (text:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

return percent
