-- A call ends, with its result or an error, wherever its thread runs out of memory.
local weir = require "weir"

local pool <close> = weir.threads("table", { size = 1 })
local TEXT = ("x"):rep(600)

pool:call "pack"

require "support.sweep"(function()
  assert(pool:call("pack", TEXT, { 2 })[1] == TEXT)
  assert(pool:call("concat", { "a", "b" }) == "ab")
end, { in_threads = true })
