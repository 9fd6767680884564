-- The rules of stored jobs on a store in memory, where its clock can be stepped and its requests counted.
local Fleet = require "support.simulated_fleet"
local MemoryStore = require "support.memory_storage"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local function ask(store, op, request, asked_at)
  request.op, request.queue = op, "q"
  return store:apply({ requests = { request }, asked_at = asked_at }).replies[1]
end

local function with_worker(settings)
  local store = MemoryStore.new()
  ask(store, "define", { settings = settings })
  ask(store, "push", { jobs = { "a", "b", "c" }, head = "", token = 1 })
  ask(store, "register", { worker = "w", lease = 30, handlers = "" })
  ask(store, "claim", { worker = "w", holding = 0, most = 1 })
  return store
end

TestLosses = {}

function TestLosses.test_progress_that_comes_with_a_loss_does_not_reset_the_count()
  local store = with_worker {}
  local report = { id = 1, token = 1, state = "lost", progress = "half" }
  for _ = 1, 5 do
    ask(store, "claim", { worker = "w", reports = { report }, holding = 0, most = 1 })
  end
  lu.assertEquals(ask(store, "get", { id = 1 }).state, "failed")
end

TestClock = {}

function TestClock.test_a_step_forward_takes_no_lease_but_time_does()
  local store = with_worker {}
  store.clock_step = 3600
  lu.assertEquals(ask(store, "stats", {}, weir.now()).running, 1)
  weir.sleep(29)
  lu.assertEquals(ask(store, "stats", {}).running, 1)
  weir.sleep(2)
  lu.assertEquals(ask(store, "stats", {}).running, 0)
end

function TestClock.test_a_step_back_neither_stalls_a_rate_nor_lengthens_a_lease()
  local store = with_worker { rate = 1 }
  store.clock_step = -3600
  lu.assertAlmostEquals(ask(store, "claim", { worker = "w", holding = 1, most = 1 }).wait, 1, 1e-3)
  weir.sleep(31)
  lu.assertEquals(ask(store, "stats", {}).running, 0)
end

TestWaiting = {}

---How many requests the store gets while `main(q)` runs.
local function count_requests(settings, main)
  local fleet <close>, count = Fleet.new(0), 0
  function fleet.store.apply(store, batch)
    count = count + #batch.requests
    return MemoryStore.apply(store, batch)
  end
  fleet:start(function(store) main(store:queue("q", settings)) end).task:await()
  return count
end

local function times(count) return ("x"):rep(count):gmatch "." end

function TestWaiting.test_idle_awaits_share_their_looks()
  local function await_for(duration)
    return count_requests({}, function(q)
      local function await() q:push("never"):await() end
      local awaiters <close> = weir.queue { limit = math.huge }
      suite.raises("timeout", weir.timeout, duration, awaiters.map, awaiters, times(100), await)
    end)
  end
  lu.assertTrue(await_for "61m" - await_for "1m" <= 70)
end

function TestWaiting.test_producers_that_wait_for_room_take_turns()
  local function produce(count)
    return count_requests({ capacity = 1, keep = 0 }, function(q)
      local producers <close> = weir.queue { limit = math.huge }
      local function push() q:push "type" end
      weir.race { function() q:work { type = os.clock } end, function() producers:map(times(count), push) end }
    end)
  end
  lu.assertTrue(produce(200) < 12 * produce(20))
end

suite.run()
