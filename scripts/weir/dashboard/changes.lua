-- What the page changes in the run itself. Each function gives the HTTP status, and what is wrong.
local core = require "weir.core"
local pauses = require "weir.dashboard.pauses"

local changes = {}

local MAIN = 1 -- its id

local QUEUE_ACTIONS = { pause = true, resume = true, cancel = true, limit = true }

---@param text? string
---@return number?
local function read_limit(text)
  return text == "none" and math.huge or math.tointeger(tonumber((text or ""):match "^0*[1-9]%d*$" or ""))
end

---@param id integer
---@param action string
---@param query weir.HttpLookUp
---@return integer
---@return string?
function changes.queues(id, action, query)
  local queue = QUEUE_ACTIONS[action] and core.find_queue(id)
  if not queue then return 404, "that queue has gone" end
  local limit = action == "limit" and read_limit(query "value")
  if action == "limit" and not limit then return 400, "a limit is a whole number from 1 on, or none" end
  queue[action](queue, limit or nil)
  if action == "pause" then pauses.hold(id, queue) end
  if action == "resume" or action == "cancel" then pauses.release(id) end
  return 204, nil
end

---@param id integer
---@param action string
---@return integer
---@return string?
function changes.tasks(id, action)
  local task = action == "cancel" and core.find_task(id)
  if not task then return 404, "that task has ended" end
  if id == MAIN then return 409, "main is not cancelled from here: send SIGTERM or SIGINT" end
  task:cancel()
  return 204, nil
end

return changes
