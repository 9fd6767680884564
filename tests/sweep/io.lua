local weir = require "weir"

local fs, run = weir.fs, weir.run
local directory = fs.tempdir()

require "support.sweep"(function(q)
  q:push(function()
    fs.write(directory .. "/file", "one\ntwo\n")
    assert(fs.lines(directory .. "/file")() == "one")
    assert(run({ "cat" }, { stdin = "text", stdout = "capture" }).stdout == "text")
  end):await()
end)
