local weir = require "weir"

-- Loaded beforehand: failing in their loading says nothing new, and is most of the time.
assert(weir.all and weir.default.map and weir.default.stream and weir.default.graph and weir.channel and weir.batch)

require "support.sweep"(function(q)
  local channel = weir.channel()
  local batch <close> = weir.batch(function(items) return items end, { size = 2, wait = 1 })
  local function produce()
    local _ <close> = channel
    channel:send(1)
    channel:send(2)
  end
  local function consume()
    for task in q:stream(channel, batch, { ordered = true }) do
      task:await()
    end
  end
  weir.all { produce, consume }
  weir.race { weir.yield, function() q:map({ 1, 2, 3 }, weir.sleep) end }
  q:graph { a = weir.now, b = { weir.sleep, needs = { "a" } } }
end)
