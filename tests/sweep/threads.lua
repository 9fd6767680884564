local weir = require "weir"

local threads, TEXT = weir.threads, ("x"):rep(600)

require "support.sweep"(function()
  local pool <close> = threads("table", { size = 1 })
  assert(pool:call("pack", TEXT, { 2 })[1] == TEXT)
end, { only_memory = true })
