-- Keeps a run going while a queue is paused from the dashboard. Someone is there to resume it, so the standstill that
-- follows is no deadlock.
local core = require "weir.core"
local weir = require "weir"

local pauses = {}

local MAIN, LOOK_PAUSE = 1, 0.1

---@type table<integer, weir.Task> by the queue's id
local holders = {}

---A snapshot may leave an idle queue out.
---@param id integer
---@return boolean
local function has_been_resumed(id)
  for _, queue in ipairs(core.snapshot(0).queues) do
    if queue.id == id then return not queue.paused end
  end
  return false
end

---@param id integer
function pauses.release(id)
  if holders[id] then holders[id]:cancel() end
  holders[id] = nil
end

---@param id integer
---@param queue weir.Queue
function pauses.hold(id, queue)
  ---@async
  local function hold()
    while (#queue > 0 or core.find_task(MAIN)) and not has_been_resumed(id) and not weir.stopping() do
      weir.sleep(LOOK_PAUSE)
    end
    holders[id] = nil
  end
  holders[id] = holders[id] or core.spawn_unwatched { hold, name = "a pause from the dashboard" }
end

return pauses
