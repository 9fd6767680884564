-- A run with something for every part of the dashboard to show. It goes on until it is stopped.
local weir = require "weir"

local MARKUP = '<img src="x" onerror="document.title = 1"><b>bold</b>'

local function linger() weir.sleep "1h" end

local function jam() error("jammed on " .. MARKUP) end

local steady = weir.queue { name = "steady", limit = 2, capacity = 4 }
weir.spawn(function()
  while true do
    steady:push { function() weir.sleep "50ms" end, name = "tick" }
  end
end)

local slow = weir.queue { name = "slow", limit = 1 }
for n = 1, 5 do
  slow:push { linger, name = "linger " .. n }
end

local fragile = weir.queue { name = "fragile" }
fragile:push { function() jam() end, name = "press" }
weir.signal("USR2", function()
  for n = 1, 60 do
    fragile:push({ error, name = "flood " .. n }, "an error of its own: " .. ("x"):rep(n))
  end
end)

local marked_up = weir.queue { name = MARKUP }
marked_up:push({ linger, name = MARKUP }, ("wide"):rep(100))
marked_up:push { jam, name = MARKUP }

weir.queue({ name = "build" }):graph {
  fetch = function() end,
  compile = { linger, needs = { "fetch" } },
  [MARKUP] = { linger, needs = { "fetch" } },
  link = { linger, needs = { "compile", MARKUP } },
}
