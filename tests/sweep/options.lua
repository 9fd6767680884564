local weir = require "weir"

local cleanup = setmetatable({}, { __call = os.clock })

require "support.sweep"(function()
  local q <close> = weir.queue { name = "named", quota = { "5/s", tokens = { "9/s", "99/min" } }, key_rate = 5 }
  local function work(...)
    weir.defer(cleanup)
    return ...
  end
  local task = q:push({ work, cost = { 2, tokens = 3 }, key = cleanup }, string.byte(("x"):rep(40), 1, -1))
  assert(select("#", task:await()) == 40)
end)
