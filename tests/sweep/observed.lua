local weir = require "weir"

weir.observe(os.clock)
weir.snapshot()

require "support.sweep"(function(q)
  local failing = q:push({ error, key = "k", retry = { retries = 1, delay = 0 } }, { message = "no" })
  q:push { os.clock, needs = { failing } }
  weir.snapshot()
  pcall(q.wait, q)
end)
