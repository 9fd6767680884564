-- Lua's own files, which weir watches for failed writes.
local weir = require "weir"

local path = weir.fs.tempdir() .. "/file"

require "support.sweep"(function()
  weir.fs.atomic(path, function(draft)
    local out <close> = assert(io.open(draft, "w"))
    assert(out:write "one")
  end)
  local appended <close> = assert(io.open(path, "a"))
  assert(appended:write("two"):flush())
  local _ <close> = assert(io.tmpfile())
  local pipe <close> = assert(io.popen("cat", "w"))
  assert(pipe:write "")
end)
