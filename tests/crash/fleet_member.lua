-- A producer or a worker of fleet.lua: weir fleet_member.lua URL push COUNT | work LOG
local weir = require "weir"

local store <close> = weir.jobs.open(arg[1])
local q = store:queue("q", { limit = 24 })

if arg[2] == "push" then
  local n = 0
  local count = q:push_all(function()
    n = n + 1
    if n % 500 == 0 then weir.sleep(0.1) end -- so that it meets outages too
    return n <= tonumber(arg[3]) and { n, ("x"):rep(200) } or nil
  end, "square")
  print(count, weir.snapshot().memory.peak)
  return
end

-- One write for each line, so that a kill cuts none.
local log = assert(io.open(arg[3], "a"))
log:setvbuf "no"

q:work({
  square = function(item)
    local began = weir.time()
    weir.sleep(item[1] % 4 / 1000)
    log:write(("%d %.6f %.6f\n"):format(item[1], began, weir.time()))
    return item[1] ^ 2
  end,
}, { limit = 16, lease = "1s" })
