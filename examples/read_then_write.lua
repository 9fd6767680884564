-- Copies a tree of files in upper case. Each write is unshifted, so it runs before any further read and the
-- contents never pile up in memory. With `push` in its place, all files would be read first.
--   weir examples/read_then_write.lua FROM TO
local weir = require "weir"
local fs = weir.fs

local from, to = ...
if not to then
  io.stderr:write "usage: weir read_then_write.lua FROM TO\n"
  os.exit(2)
end

local q = weir.queue { limit = 4 }
local held, max_held = 0, 0

---@param path string
---@param text string
local function write(path, text)
  fs.mkdir(path:match "^.*/")
  fs.write(path, text)
  held = held - 1
end

---@param path string
local function read(path)
  local text = fs.read(path):upper()
  held = held + 1
  max_held = math.max(max_held, held)
  q:unshift(write, to .. "/" .. path:sub(#from + 1), text)
end

for path in fs.walk(from) do
  q:push(read, path)
end
q:close()
print(("%d files, at most %d in memory at once"):format(q:stats().done // 2, max_held))
