-- Hashes every file under a directory with parallel sha256sum processes, and prints the lines in path order.
--   weir examples/checksum.lua /usr/share/doc
local weir = require "weir"

if #arg ~= 1 then
  io.stderr:write "usage: weir checksum.lua DIRECTORY\n"
  os.exit(2)
end

---@param path string
---@return string
local function checksum(path) return weir.capture { "sha256sum", "--", path } end

weir.limit(weir.cores)
for task in weir.stream(weir.fs.walk(arg[1]), checksum, { ordered = true }) do
  -- A failure that is left alone gets printed and sets the exit status, and the other files go on.
  if task.state == "done" then io.write(task:await()) end
end
