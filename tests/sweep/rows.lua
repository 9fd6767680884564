local weir = require "weir"

local path = weir.fs.tempdir() .. "/rows.csv.gz"
weir.run({ "gzip" }, { stdin = 'a\n"1\n2"\n', stdout = { file = path } })

local function read() assert(weir.csv.rows(weir.lines { "cat", path }, { separator = "," })().a == "1\n2") end

read() -- loading the modules would take most of the sweep's time

require "support.sweep"(function(q) q:push(read):await() end)
