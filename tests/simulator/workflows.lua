-- Workflows with children, events, sleeps and undo jobs, under kills and lost replies:
--   weir --virtual-time workflows.lua FIRST_SEED LAST_SEED
local Fleet = require "support.simulated_fleet"
local lu = require "luaunit"
local orders = require "support.order_workflow"
local weir = require "weir"

local random = math.random

local WORKERS, ORDERS, KILLS = 3, 6, 25

local function pick(...) return (select(random(select("#", ...)), ...)) end

local totals = { workflows = 0, kills = 0 }

local function start_worker(run, position)
  run.workers[position] = run.fleet:start(function(store, process)
    local function note(...)
      if not process.is_dead then table.insert(run.notes, table.concat({ ... }, " ") .. "\n") end
    end
    orders.work(store, note, { limit = random(4), lease = 2 }, 1)
  end)
end

local function cause_faults(run)
  for _ = 1, KILLS do
    local position = random(WORKERS)
    weir.sleep(random() * 3)
    totals.kills = totals.kills + 1
    run.workers[position]:kill()
    start_worker(run, position)
  end
end

---Nothing of a job may be left once it has been removed.
local function assert_empty(data)
  for _, queue in pairs(data.queues) do
    lu.assertEquals(queue.jobs, {})
    for kind, entries in pairs(queue.entries) do
      if kind ~= "worker" then lu.assertEquals(entries, {}, kind) end
    end
  end
end

local function simulate(seed)
  math.randomseed(seed)
  local fleet <close> = Fleet.new(pick(0, 0.02, 0.1))
  local run = { fleet = fleet, workers = {}, notes = {} }
  for position = 1, WORKERS do
    start_worker(run, position)
  end
  local customer = fleet:start(function(store)
    local queue = store:queue("orders", { limit = pick(1, 3, nil), key_limit = 1 })
    local parcels = store:queue("parcels", { keep = pick(0, 60), capacity = pick(2, nil) })
    local outcomes = orders.place(store, seed * ORDERS, ORDERS, 10)
    orders.check(outcomes, table.concat(run.notes))
    store:queue("orders", { keep = 0 })
    store:queue("parcels", { keep = 0 })
    lu.assertEquals(#queue + #parcels, 0)
  end)
  weir.timeout("1h", weir.all, { customer.task, function() cause_faults(run) end })
  assert_empty(fleet.store.data)
  totals.workflows = totals.workflows + ORDERS
end

for seed = tonumber(arg[1]), tonumber(arg[2]) do
  local ok, err = weir.spawn(simulate, seed):result()
  if not ok then error(("seed %d: %s"):format(seed, type(err) == "table" and err.message or err), 0) end
end
print(("%d workflows through %d kills"):format(totals.workflows, totals.kills))
