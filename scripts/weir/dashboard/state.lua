-- The state of the run as the page gets it. page/api.d.ts describes it.
local core = require "weir.core"
local failures = require "weir.dashboard.failures"
local graphs = require "weir.observe.graphs"
local history = require "weir.dashboard.history"
local httpd = require "weir.driver.httpd"
local memory = require("weir.observe.snapshot").memory
local stores = require "weir.dashboard.stores"
local weir = require "weir"

local MAX_STORED_QUEUES = 200
local COUNTS = { "waiting", "running", "done", "failed", "cancelled", "retried" }

-- Tells the page that another process has taken this one's address.
local RUN = httpd.random_hex()

local array = weir.json.array

---@param a weir.StoredQueueView
---@param b weir.StoredQueueView
---@return boolean
local function needs_more_attention(a, b)
  if a.failed ~= b.failed then return a.failed > b.failed end
  if a.waiting + a.running ~= b.waiting + b.running then return a.waiting + a.running > b.waiting + b.running end
  return a.name < b.name
end

---@param store weir.StoreView
---@param text string in the names of the queues that are listed
---@return table
local function describe_store(store, text)
  local totals, listed = { paused = 0, busy = 0 }, array()
  for _, name in ipairs(COUNTS) do
    totals[name] = 0
  end
  for _, queue in ipairs(store.queues) do
    for _, name in ipairs(COUNTS) do
      totals[name] = totals[name] + queue[name]
    end
    totals.paused, totals.busy = totals.paused + (queue.paused and 1 or 0), totals.busy + math.min(queue.running, 1)
    if queue.name:lower():find(text:lower(), 1, true) then table.insert(listed, queue) end
  end
  local matching = #listed
  if matching > MAX_STORED_QUEUES then
    table.sort(listed, needs_more_attention)
    listed = array(table.move(listed, 1, MAX_STORED_QUEUES, 1, {}))
    table.sort(listed, function(a, b) return a.name < b.name end)
  end
  local shown = { id = store.id, address = store.address, problem = store.problem, totals = totals }
  shown.queues, shown.queue_count, shown.matching = listed, #store.queues, matching
  return shown
end

---@param state table
---@param query weir.HttpLookUp
local function add_tasks(state, query)
  local text, queue, wanted = query "task_text", math.tointeger(tonumber(query "task_queue" or "")), query "task_state"
  state.tasks = array((core.list_tasks ""))
  if not (text or queue or wanted) then return end
  local tasks, is_cut_short = core.list_tasks(text or "", queue, wanted)
  state.found = { tasks = array(tasks), is_cut_short = is_cut_short }
end

---@param about { title: string, store_only: boolean }
---@param query weir.HttpLookUp
---@return table
local function describe(about, query)
  local state = core.snapshot(0, true) --[[@as table]]
  state.run, state.title, state.store_only = RUN, about.title, about.store_only
  state.lag, state.bucket_bounds, state.memory = state.lag.last, nil, memory()
  state.history, state.spans, state.sampled = history.samples, history.spans, state.now < history.sampled_until
  state.failures, state.graphs, state.stores = failures.view(), graphs.view(true), {}
  add_tasks(state, query)
  for i, store in ipairs(stores.view()) do
    state.stores[i] = describe_store(store, query "stored_text" or "")
  end
  for _, name in ipairs { "queues", "totals", "graphs", "history", "spans", "stores" } do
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
  return state
end

return { describe = describe, RUN = RUN }
