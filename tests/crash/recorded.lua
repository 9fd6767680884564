-- A recorded run that notes on stdout what it starts and what it sees: weir recorded.lua COUNT LIMIT
local weir = require "weir"

io.stdout:setvbuf "no"

local function square(n)
  io.write("start " .. n .. "\n")
  weir.sleep(n % 3 / 1000)
  return { n * n, padding = ("x"):rep(n % 7 * 900) }
end

local items = {}
for i = 1, tonumber(arg[1]) do
  items[i] = i
end

local q = weir.queue { limit = tonumber(arg[2]) }
q:on("done", function(task) io.write("seen " .. task.name .. "\n") end)
local hash = 0
for _, result in ipairs(q:map(items, { square, record = "square", name = tostring })) do
  hash = hash * 31 + result[1] + #result.padding
end
print("result " .. hash)
