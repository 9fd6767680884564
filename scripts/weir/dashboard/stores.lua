-- The job stores on the dashboard. A request cannot wait for one, so tasks look at them and change them on the side.
local core = require "weir.core"
local open_clients = require "weir.jobs.store.open_clients"
local present = require "weir.common.present"
local weir = require "weir"

local stores = {}

local MAX_QUEUES, MAX_FAILURES, MAX_CHANGES, MAX_TEXT = 50, 20, 16, 2000
local TIMEOUT = 2 -- seconds

---@class weir.StoreView
---@field id integer
---@field address string
---@field queues table[]
---@field is_up boolean else its queues are as they last were
---@field problem? string

---@type table<weir.StoreClient, weir.StoreView>
local views = setmetatable({}, { __mode = "k" })

---@type weir.Task?
local looking
local next_look, changes = 0, 0

---@type { text: string, ends: number }?
local complaint

---@param text any
---@return string?
local function abridged(text) return type(text) == "string" and present.abridged(text, MAX_TEXT) or nil end

---@async
---@param client weir.StoreClient
---@param name string
---@param with_failures boolean
---@return table
local function look_at_queue(client, name, with_failures)
  local queue = client:call("stats", name)
  queue.name, queue.limit, queue.failures = name, queue.limit < math.huge and queue.limit or nil, weir.json.array()
  if not with_failures or queue.failed == 0 then return queue end
  for i, record in ipairs(client:call("list", name, { state = "failed", most = MAX_FAILURES }).jobs) do
    local job = require("weir.jobs.view").of(name, record)
    job.arguments, job.error, job.traceback =
      abridged(weir.json.encode(job.arguments)), abridged(job.error), abridged(job.traceback)
    queue.failures[i] = job
  end
  return queue
end

---@async
---@param client weir.StoreClient
---@param with_failures boolean
---@return table[]
local function look_at(client, with_failures)
  local queues = weir.json.array()
  for i, name in ipairs(client:call "queues") do
    if i <= MAX_QUEUES then queues[i] = look_at_queue(client, name, with_failures) end
  end
  return queues
end

---@async
---@param with_failures boolean
local function look_at_all(with_failures)
  local clients = {}
  for client in pairs(open_clients) do
    table.insert(clients, client)
  end
  for _, client in ipairs(clients) do
    local ok, result = pcall(weir.timeout, TIMEOUT, look_at, client, with_failures)
    local queues = result
    if not ok then queues = views[client] and views[client].queues or weir.json.array() end
    views[client] = {
      id = open_clients[client],
      address = client.address,
      queues = queues,
      is_up = ok,
      problem = not ok and core.error_text(result) or nil,
    }
  end
end

---@param real_time number
---@param is_viewed boolean
function stores.tick(real_time, is_viewed)
  local is_looking = looking and not core.ending(looking)
  if is_looking or real_time < next_look - (is_viewed and 1.6 or 0) or not next(open_clients) then return end
  next_look, looking = real_time + 2, core.spawn_unwatched({ look_at_all, name = "the dashboard" }, is_viewed)
end

---@return weir.StoreView[]
function stores.view()
  local list = weir.json.array()
  for client, view in pairs(views) do
    if open_clients[client] then table.insert(list, view) end
  end
  table.sort(list, function(a, b) return a.id < b.id end)
  if list[1] and complaint and core.real_clock() < complaint.ends then
    list[1].problem = list[1].problem or complaint.text
  end
  return list
end

---@async
---@param client weir.StoreClient
local function apply(client, ...)
  weir.defer(function()
    changes, next_look = changes - 1, 0
  end)
  local ok, result = pcall(weir.timeout, TIMEOUT, client.call, client, ...)
  if ok and result then return end
  complaint =
    { text = ok and "that job has changed meanwhile" or core.error_text(result), ends = core.real_clock() + 5 }
end

---Returns the HTTP status, and what is wrong.
---@param id integer
---@param action string
---@param query weir.HttpLookUp
---@return integer
---@return string?
function stores.change(id, action, query)
  local job, wanted = math.tointeger(tonumber(query "job" or "")), query "queue"
  local arguments = ({
    pause = { "pause", { paused = true } },
    resume = { "pause", { paused = false } },
    retry = job and { "retry", { id = job } },
    cancel = job and { "cancel", { id = job, even_failed = true } },
  })[action]
  if not arguments then return 400, "expected pause, resume, or retry or cancel with a job" end
  if changes >= MAX_CHANGES then return 503, "the store is busy" end
  for client, view in pairs(views) do
    for _, queue in ipairs(view.id == id and view.queues or {}) do
      if present.unicode(queue.name) == wanted then
        core.spawn_unwatched(
          { apply, name = "the dashboard" },
          client,
          arguments[1],
          queue.name,
          table.unpack(arguments, 2)
        )
        changes = changes + 1
        return 202, nil
      end
    end
  end
  return 404, "there is no such store or queue"
end

return stores
