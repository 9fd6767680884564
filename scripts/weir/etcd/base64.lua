-- etcd's gateway carries keys and values as base64.
local base64 = {}

local ALPHABET = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"

local DIGITS, VALUES = {}, { [("="):byte()] = 0 }
for value = 0, 63 do
  DIGITS[value] = ALPHABET:byte(value + 1)
  VALUES[DIGITS[value]] = value
end

---@param three string
---@return string four
local function encode_group(three)
  local bits = (">I3"):unpack(three)
  return string.char(DIGITS[bits >> 18], DIGITS[bits >> 12 & 63], DIGITS[bits >> 6 & 63], DIGITS[bits & 63])
end

---@param four string
---@return string three
local function decode_group(four)
  local a, b, c, d = four:byte(1, 4)
  return (">I3"):pack(VALUES[a] << 18 | VALUES[b] << 12 | VALUES[c] << 6 | VALUES[d])
end

---@param bytes string
---@return string
function base64.encode(bytes)
  local padding = -#bytes % 3
  local text = (bytes .. ("\0"):rep(padding)):gsub("...", encode_group)
  return text:sub(1, #text - padding) .. ("="):rep(padding)
end

---@param text? string the gateway leaves out an empty one
---@return string
function base64.decode(text)
  if not text then return "" end
  local bytes, padding = text:gsub("....", decode_group), text:sub(-2):match "=*$"
  return bytes:sub(1, #bytes - #padding)
end

return base64
