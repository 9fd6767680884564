local weir = require "weir"

local fs, run = weir.fs, weir.run
local directory = fs.tempdir()

require "support.sweep"(function(q)
  q:push(function()
    fs.write(directory .. "/file", "one\ntwo\n")
    assert(fs.lines(directory .. "/file")() == "one")
    assert(weir.csv.rows(weir.lines({ "gzip" }, { stdin = 'a\n"1\n2"\n' }))().a == "1\n2")
    assert(run({ "cat" }, { stdin = "text", stdout = "capture" }).stdout == "text")
  end):await()
end)
