-- The counts of each open job store. A task looks at them on the side, so that no state or metric waits for a store.
local core = require "weir.core"
local open_clients = require "weir.jobs.store.open_clients"
local present = require "weir.common.present"
local weir = require "weir"

local stores = {}

local TIMEOUT = 2 -- seconds for each request
local PAUSE, PAUSE_WHILE_VIEWED = 2, 0.4

-- The pause after a look is at least this many times as long as the look, however many queues there are.
local REST = 4

-- Queues that are asked about at the same time, and so in one transaction.
local BATCH = 50

---@class weir.StoredQueueView: weir.StoredStats
---@field name string masked, and unlike that of any other queue of the store
---@field bound? weir.Bound
---@field held_seconds table<string, number> by what held it at each look

---@class weir.StoreView
---@field id integer
---@field address string
---@field queues weir.StoredQueueView[]
---@field real_names table<string, string> by the names that are shown
---@field is_up boolean else its queues are as they last were
---@field problem? string
---@field looked_at number

---@type table<weir.StoreClient, weir.StoreView>
local views = setmetatable({}, { __mode = "k" })

---@type weir.Task?
local looking
local rests_until, last_look, is_outdated = 0, -math.huge, false

---@async
---@param client weir.StoreClient
---@return boolean ok
---@return any reply or the error
local function try(client, ...) return pcall(weir.timeout, TIMEOUT, client.call, client, ...) end

---@async
---@param client weir.StoreClient
---@param names string[]
---@return table[]
local function read_stats(client, names)
  local all = {}
  for first = 1, #names, BATCH do
    local tasks = {}
    for i = first, math.min(first + BATCH - 1, #names) do
      tasks[#tasks + 1] = core.spawn_unwatched(try, client, "stats", names[i], { with_bound = true })
    end
    for _, task in ipairs(tasks) do
      local ok, stats = task:await()
      all[#all + 1] = ok and stats or error(stats, 0)
    end
  end
  return all
end

---@param real_names table<string, string>
---@param name string
---@return string
local function add_shown_name(real_names, name)
  local masked = present.plain(name)
  local shown, count = masked, 1
  while real_names[shown] do
    count = count + 1
    shown = ("%s (%d)"):format(masked, count)
  end
  real_names[shown] = name
  return shown
end

---@async
---@param client weir.StoreClient
---@param view weir.StoreView
local function look_at(client, view)
  local names = weir.timeout(TIMEOUT, client.call, client, "queues")
  local queues, real_names, former = read_stats(client, names), {}, {}
  for _, queue in ipairs(view.queues) do
    former[queue.name] = queue.held_seconds
  end
  local elapsed = view.is_up and core.real_clock() - view.looked_at or 0
  for i, queue in ipairs(queues) do
    queue.name, queue.limit = add_shown_name(real_names, names[i]), queue.limit < math.huge and queue.limit or nil
    local held, reason = former[queue.name] or {}, queue.bound and queue.bound.held_by
    if reason then held[reason] = (held[reason] or 0) + elapsed end
    queue.held_seconds = held
  end
  view.queues, view.real_names, view.looked_at = queues, real_names, core.real_clock()
end

---@async
local function look_at_all()
  local clients = {}
  for client in pairs(open_clients) do
    table.insert(clients, client)
  end
  local spent = 0
  for _, client in ipairs(clients) do
    local view = views[client] or { id = open_clients[client], address = client.address, queues = {}, real_names = {} }
    local began = core.real_clock()
    local ok, err = pcall(look_at, client, view)
    views[client], view.is_up, view.problem = view, ok, not ok and present.plain(core.error_text(err)) or nil
    spent = spent + (ok and core.real_clock() - began or 0)
  end
  rests_until = core.real_clock() + REST * spent
end

---@param real_time number
---@param is_viewed boolean
function stores.tick(real_time, is_viewed)
  local is_due = is_outdated or real_time >= last_look + (is_viewed and PAUSE_WHILE_VIEWED or PAUSE)
  if not is_due or real_time < rests_until or looking and not core.ending(looking) then return end
  if not next(open_clients) then return end
  last_look, is_outdated, looking = real_time, false, core.spawn_unwatched { look_at_all, name = "the dashboard" }
end

---Has the next look come soon.
function stores.note_change() is_outdated = true end

---@return weir.StoreView[]
function stores.view()
  local list = {}
  for client, view in pairs(views) do
    if open_clients[client] then table.insert(list, view) end
  end
  table.sort(list, function(a, b) return a.id < b.id end)
  return list
end

---@param id integer
---@return weir.StoreClient?
---@return weir.StoreView?
function stores.find(id)
  for client, view in pairs(views) do
    if view.id == id and open_clients[client] then return client, view end
  end
  return nil, nil
end

return stores
