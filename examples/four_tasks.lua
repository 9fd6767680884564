-- Four tasks share three slots. Two are chains, which keep their slot from the first step to the last.
--   weir examples/four_tasks.lua          (with --virtual-time, the seven seconds pass at once)
local weir = require "weir"

---@param seconds number
---@return weir.Job
local function work(seconds)
  return function() weir.sleep(seconds) end
end

local q <close> = weir.queue { limit = 3 }
q:on("done", function(task) print(("%s ended at %.0f s"):format(task.name, weir.now())) end)

q:push { work(2), name = "task 1" }
q:push { work(3), work(1), work(1), work(1), work(1), name = "task 2" }
q:push { work(1), work(1), work(1), work(1), name = "task 3" }
q:push { work(3), name = "task 4" } -- starts when task 1 has freed its slot
