-- A producer or a worker that notes on stdout what the store has acknowledged, or what it starts:
--   weir member.lua STORE push FIRST LAST | work
local weir = require "weir"

io.stdout:setvbuf "no"

local store <close> = weir.jobs.open(arg[1])
local q = store:queue("q", { limit = 12, key_limit = 2 })

if arg[2] == "push" then
  for n = tonumber(arg[3]), tonumber(arg[4]) do
    io.write(("pushed %d %d\n"):format(n, q:push({ "double", "square", key = n % 9, unique = n }, n).id))
  end
  return
end

q:work({
  double = function(n)
    io.write("start " .. n .. "\n")
    return 2 * n
  end,
  square = function(n)
    weir.sleep(n % 3 / 1000)
    return n * n
  end,
}, { limit = 4, lease = "200ms", until_empty = true })
