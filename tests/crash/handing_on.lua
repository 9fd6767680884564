-- A recorded crawl whose pages print, write, push and batch, all with no flush: weir handing_on.lua COUNT DIRECTORY
local weir = require "weir"

local count, directory = tonumber(arg[1]), arg[2]
local written, batched = assert(io.open(directory .. "/written", "a")), assert(io.open(directory .. "/batched", "a"))
local batch = weir.batch(function(pages)
  weir.sleep(0.001)
  for _, n in ipairs(pages) do
    batched:write("\npage " .. n .. "\n")
  end
end, { size = 20, wait = 0.005 })
local q = weir.queue { limit = 8 }

local function page(n)
  weir.sleep(n % 3 / 1000)
  io.write("\npage " .. n .. "\n")
  written:write("\npage " .. n .. "\n")
  batch:add(n)
  for link = 2 * n, math.min(2 * n + 1, count) do
    q:unshift({ page, record = "page" }, link)
  end
end

print "seen"
q:push({ page, record = "page" }, 1)
