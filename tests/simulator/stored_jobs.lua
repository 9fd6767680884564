-- Stored jobs under kills, lost replies and rollbacks: weir --virtual-time stored_jobs.lua FIRST_SEED LAST_SEED
local Fleet = require "support.simulated_fleet"
local lu = require "luaunit"
local weir = require "weir"

local random = math.random

local WORKERS, PRODUCERS, JOBS_EACH, LEASE = 3, 3, 15, 2

local function pick(...) return (select(random(select("#", ...)), ...)) end

local totals = { jobs = 0, kills = 0, rollbacks = 0, lost = 0 }

local function new_handlers(run, process)
  local function note(order)
    if process.is_dead then return end
    run.starts[order.name] = (run.starts[order.name] or 0) + 1
    local latest = order.key and run.latest[order.key]
    if latest and latest > order.number then run.is_out_of_order = true end
    if order.key then run.latest[order.key] = order.number end
  end
  local function first(order)
    note(order)
    weir.sleep(random() * 0.5)
    if (run.starts[order.name] or 0) <= order.slips then error { retry_after = pick(0.3, nil, nil) } end
    return order.name
  end
  local function second(name)
    weir.sleep(random() * 0.2)
    return "for " .. name
  end
  return { first = first, second = second }
end

local function start_worker(run, position)
  run.workers[position] = run.fleet:start(function(store, process)
    local handlers = new_handlers(run, process)
    if position == 1 then handlers.second = nil end -- it has not been deployed there yet
    store:queue("q", run.settings):work(handlers, { limit = random(4), lease = LEASE })
  end)
end

---Each result must be that of the job which was pushed, unless the error explains why there is none.
local function check_outcome(run, order, task)
  local is_known, ok, result = pcall(task.result, task)
  if not is_known then
    lu.assertTrue(run.has_rolled_back and ok.kind == "closed", tostring(ok))
    totals.lost = totals.lost + 1
  elseif ok then
    lu.assertEquals(result, "for " .. order.name)
  elseif result.kind == "cancelled" then
    lu.assertTrue(order.is_cancelled)
  else
    lu.assertStrContains(tostring(result), "its worker died or froze")
  end
end

local function produce(run, producer, store)
  local q, tasks, orders = store:queue("q", run.settings), {}, {}
  for number = 1, JOBS_EACH do
    local order = { name = producer .. "/" .. number, number = number, slips = pick(0, 0, 1, 2) }
    order.key, order.padding = pick(producer .. "a", producer .. "b", nil), ("x"):rep(pick(0, 0, 0, 20000))
    local job = { "first", "second", key = order.key, retry = { retries = 9, delay = 0.2 } }
    if not order.key then
      job.priority, job.delay, job.unique = pick(-1, 1, nil), pick(random(), nil), pick(order.name, nil)
    end
    tasks[number], orders[number] = q:push(job, order), order
    weir.sleep(random())
    if random(10) == 1 then
      local victim = random(number)
      orders[victim].is_cancelled = true
      tasks[victim]:cancel()
    end
  end
  for number, task in ipairs(tasks) do
    check_outcome(run, orders[number], task)
  end
end

local function cause_faults(run)
  for _ = 1, 12 do
    local roll_back, position = run.may_roll_back and random(4) == 1 and run.fleet:replicate(), random(WORKERS)
    weir.sleep(random() * 2)
    if roll_back then
      run.has_rolled_back, totals.rollbacks = true, totals.rollbacks + 1
      roll_back()
    elseif run.may_cut_off and random(2) == 1 then
      run.workers[position]:cut_off(random() * 2 * LEASE)
    else
      totals.kills = totals.kills + 1
      run.workers[position]:kill()
      start_worker(run, position)
    end
  end
end

local function simulate(seed)
  math.randomseed(seed)
  local fleet <close> = Fleet.new(pick(0, 0.02, 0.1))
  local run = { fleet = fleet, workers = {}, starts = {}, latest = {} }
  run.may_roll_back, run.may_cut_off = seed % 3 == 0, seed % 3 == 1
  run.settings = { limit = pick(2, 6, nil), key_limit = pick(1, 1, 2), rate = pick(8, nil), capacity = pick(5, nil) }
  local tasks = { function() cause_faults(run) end }
  for position = 1, WORKERS do
    start_worker(run, position)
  end
  for producer = 1, PRODUCERS do
    table.insert(tasks, fleet:start(function(store) produce(run, producer, store) end).task)
  end
  weir.timeout("1h", weir.all, tasks)
  totals.jobs = totals.jobs + PRODUCERS * JOBS_EACH
  if run.has_rolled_back then return end
  local state = fleet.store.data.queues.q.state
  lu.assertEquals(
    { state.waiting + state.running, state.done + state.failed + state.cancelled },
    { 0, PRODUCERS * JOBS_EACH }
  )
  -- A worker that is cut off runs on after its lease, beside the one that has taken over.
  if run.settings.key_limit == 1 and not run.may_cut_off then lu.assertNil(run.is_out_of_order) end
end

for seed = tonumber(arg[1]), tonumber(arg[2]) do
  local ok, err = weir.spawn(simulate, seed):result()
  if not ok then error(("seed %d: %s"):format(seed, type(err) == "table" and err.message or err), 0) end
end
print(
  ("%d jobs, %d kills, %d rollbacks; %d handles said that their job was lost"):format(
    totals.jobs,
    totals.kills,
    totals.rollbacks,
    totals.lost
  )
)
