-- What the page asks for, and the changes that it makes. page/api.d.ts describes both.
local core = require "weir.core"
local history = require "weir.dashboard.history"
local pauses = require "weir.dashboard.pauses"
local present = require "weir.common.present"
local stores = require "weir.dashboard.stores"
local weir = require "weir"

local api = {}

local MAIN = 1 -- its id

local array = weir.json.array

---@param title string
---@param store_only boolean
---@return string
function api.state(title, store_only)
  local state = weir.snapshot() --[[@as table]]
  state.title, state.store_only, state.lag, state.bucket_bounds = title, store_only, state.lag.last, nil
  state.history, state.spans, state.sampled = history.samples, history.spans, state.now < history.sampled_until
  state.failures, state.stores = {}, stores.view()
  for i = #history.failures, 1, -1 do
    table.insert(state.failures, history.failures[i])
  end
  for _, name in ipairs { "queues", "totals", "tasks", "graphs", "history", "spans", "failures" } do
    array(state[name])
  end
  for _, total in ipairs(state.totals) do
    total.wait.buckets, total.run.buckets = nil, nil
  end
  for _, graph in ipairs(state.graphs) do
    for _, node in ipairs(array(graph.nodes)) do
      array(node.needs)
    end
  end
  local encoded, text = pcall(weir.json.encode, state)
  return encoded and text or weir.json.encode(present.plain(state))
end

local QUEUE_ACTIONS = { pause = true, resume = true, cancel = true, limit = true }

---@param id integer
---@param action string
---@param query weir.HttpLookUp
---@return integer
---@return string?
local function change_queue(id, action, query)
  local queue = QUEUE_ACTIONS[action] and core.find_queue(id)
  if not queue then return 404, "that queue has gone" end
  local limit = action == "limit" and math.tointeger(tonumber((query "value" or ""):match "^0*[1-9]%d*$" or ""))
  if action == "limit" and not limit then return 400, "a limit is a whole number from 1 on" end
  queue[action](queue, limit or nil)
  if action == "pause" then pauses.hold(id, queue) end
  if action == "resume" or action == "cancel" then pauses.release(id) end
  return 204, nil
end

---@param id integer
---@param action string
---@return integer
---@return string?
local function change_task(id, action)
  local task = action == "cancel" and core.find_task(id)
  if not task then return 404, "that task has ended" end
  if id == MAIN then return 409, "main is not cancelled from here: send SIGTERM or SIGINT" end
  task:cancel()
  return 204, nil
end

local CHANGES = { queues = change_queue, tasks = change_task, stores = stores.change }

---The function that makes the change at this path, if there is one. It gives the HTTP status, and what is wrong.
---@param path string
---@return (fun(query: weir.HttpLookUp): integer, string?)?
function api.change_at(path)
  local kind, digits, action = path:match "^/api/(%l+)/(%d+)/(%l+)$"
  local id = CHANGES[kind] and math.tointeger(tonumber(digits))
  return id and function(query) return CHANGES[kind](id, action, query) end or nil
end

return api
