-- A worker of workflows.lua: weir workflow_worker.lua STORE NOTES
local orders = require "support.order_workflow"
local weir = require "weir"

-- All workers append to one file, with one write for each line, so that it has the true order and a kill cuts none.
local notes = assert(io.open(arg[2], "a"))
notes:setvbuf "no"

local store <close> = weir.jobs.open(arg[1])
orders.work(
  store,
  function(word, name) notes:write(word .. " " .. name .. "\n") end,
  { limit = 8, lease = "300ms" },
  0.05
)
