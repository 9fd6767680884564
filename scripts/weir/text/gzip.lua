-- Decompresses bytes that begin as gzip does, and passes on any others.
local finder = require "weir.text.marks"
local weir = require "weir"

local MARKS = { ["\x1F\x8B"] = true }

---@param read weir.Read
---@param head string
---@return weir.Read
local function inflating(read, head)
  local inflater = require("weir.driver.inflate").new()
  inflater:feed(head)
  ---@async
  return function()
    weir.yield() -- one read can hold a thousand times its size
    local bytes, damage = inflater:next()
    if not bytes then return nil, "the gzip data is damaged: " .. damage end
    if bytes ~= "" then return bytes end
    local chunk = read()
    if not chunk then return nil, not inflater:is_whole() and "the gzip data is cut off" or nil end
    inflater:feed(chunk)
    return ""
  end
end

---@param read weir.Read
---@return weir.Read
local function gunzip(read)
  local find_mark = finder(read, MARKS) ---@type function?
  ---@async
  return function()
    if not find_mark then return read() end
    local head, mark = find_mark()
    read, find_mark = mark and inflating(read, head) or read, nil
    return mark and "" or head
  end
end

return gunzip
