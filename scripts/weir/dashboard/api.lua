-- The routes under /api that are about one queue, task or store. page/api.d.ts describes them.
local changes = require "weir.dashboard.changes"
local core = require "weir.core"
local state = require "weir.dashboard.state"
local stores = require "weir.dashboard.stores"
local weir = require "weir"

local api = {}

local TIMEOUT = 20 -- seconds

---Gives the HTTP status, and a value or what is wrong; or a function that does so in a task, given the request's body.
---@alias weir.ApiRoute fun(query: weir.HttpLookUp): integer|(async fun(body: string): integer, any), any

local PARAMETERS = { "queue", "job", "cursor", "state", "text", "field", "pattern", "most", "latest", "name" }
local ABOUT_A_JOB = { job = true, retry = true, cancel = true, send = true }
local ABOUT_A_QUEUE = { pause = true, resume = true }

---Any request to a store would make the queue that it names, so only known names get through.
---@param id integer
---@param action string
---@param query weir.HttpLookUp
---@return weir.StoreCall?
---@return integer? status
---@return string? problem
local function read_store_call(id, action, query)
  local client, store = stores.find(id)
  if not store then return nil, 404, "there is no such store" end
  local given = {}
  for _, name in ipairs(PARAMETERS) do
    given[name] = query(name)
  end
  local call = { client = client, store = store, given = given, queues = { given.queue } }
  call.queue, call.job = store.real_names[given.queue], math.tointeger(tonumber(given.job or ""))
  call.cursor = require("weir.dashboard.job_scan").read_cursor(given.cursor)
  local needs_queue = given.queue or ABOUT_A_JOB[action] or ABOUT_A_QUEUE[action]
  if needs_queue and not call.queue then return nil, 404, "there is no such queue" end
  if ABOUT_A_JOB[action] and not call.job then return nil, 400, "expected the id of a job" end
  if call.cursor == false then return nil, 400, "that is no cursor" end
  for i, queue in ipairs(given.queue and {} or store.queues) do
    call.queues[i] = queue.name
  end
  return call
end

---@param id integer
---@param action string
---@return weir.ApiRoute?
---@return string? method
local function store_route(id, action)
  local jobs = require "weir.dashboard.stored_jobs"
  local perform = jobs.reads[action] or jobs.changes[action]
  if not perform then return nil, nil end
  local function route(query)
    local call, status, problem = read_store_call(id, action, query)
    if not call then return status, problem end
    ---@async
    return function(body)
      call.body = body
      if jobs.changes[action] then weir.defer(stores.note_change) end
      if core.virtual_time then return perform(call) end -- a virtual timeout would pass at once
      return weir.timeout(TIMEOUT, perform, call)
    end
  end
  return route, jobs.changes[action] and "POST" or "GET"
end

---The route at this path, if there is one, and its method.
---@param path string
---@return weir.ApiRoute?
---@return string? method
function api.route_at(path)
  local kind, digits, action = path:match "^/api/(%l+)/(%d+)/([%l_]+)$"
  local id = kind and math.tointeger(tonumber(digits))
  if id and kind == "stores" then return store_route(id, action) end
  if not id or not changes[kind] then return nil, nil end
  return function(query) return changes[kind](id, action, query) end, "POST"
end

---A page that still shows an earlier run would change the queue or task that has the same id in this one.
---@param query weir.HttpLookUp
---@return boolean
function api.is_for_another_run(query) return (query "run" or state.RUN) ~= state.RUN end

return api
