-- Three stages, each of which slows the one before when it falls behind: find files, count their lines four at a
-- time, and append the counts to a report in batches.
--   weir examples/pipeline.lua /usr/share/doc /tmp/lines.txt
local weir = require "weir"
local fs = weir.fs

local directory, report = ...
if not report then
  io.stderr:write "usage: weir pipeline.lua DIRECTORY REPORT\n"
  os.exit(2)
end

local paths = weir.channel(100)
local files, writes = 0, 0

local function find()
  for path in fs.walk(directory) do
    paths:send(path)
  end
  paths:close()
end

---@param rows string[]
local function append(rows)
  fs.append(report, table.concat(rows))
  files, writes = files + #rows, writes + 1
end

---@param path string
---@return integer
local function count_lines(path) return select(2, fs.read(path):gsub("\n", "\n")) end

local function count()
  local writer <close> = weir.batch(append, { size = 50, wait = "1s" })
  for task, path in weir.queue({ limit = 4 }):stream(paths, count_lines) do
    writer:add(("%d\t%s\n"):format(task:await(), path))
  end
end

fs.write(report, "")
weir.all { find, count }
print(("%d files in %d writes"):format(files, writes))
