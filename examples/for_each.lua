-- Runs a command once for each line of a list, with the line as its last argument. Output comes in the order of the
-- list, and a summary of failures at the end.
--   find . -name '*.lua' | weir -j 8 examples/for_each.lua - wc -l
local weir = require "weir"

if #arg < 2 then
  io.stderr:write "usage: weir [-j N] for_each.lua LIST COMMAND [WORD...]\n"
  os.exit(2)
end

---@param item string
---@return string
local function run(item)
  if item == "" then return "" end
  local words = { table.unpack(arg, 2) }
  table.insert(words, item)
  return weir.capture(words, { stderr = "capture" })
end

weir.default:on("failed", function() return true end) -- they are all reported below
local failures = {}
for task, item, line in weir.stream(weir.fs.lines(arg[1]), run, { ordered = true }) do
  local ok, output = task:result()
  if ok then
    io.write(output)
  else
    table.insert(failures, ("  line %d, %s: %s\n"):format(line, item, output))
  end
end

if #failures > 0 then
  io.stdout:flush()
  io.stderr:write(#failures, " failed:\n", table.concat(failures))
  os.exit(1)
end
