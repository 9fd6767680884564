local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, timeline = suite.failing, suite.raises, suite.timeline

TestOrder = {}

function TestOrder.test_tasks_start_in_order_once_the_pusher_waits()
  local log, q = timeline(), weir.queue()
  for i, seconds in ipairs { 2, 1, 4, 1, 1 } do
    q:push(log:job(i, seconds))
  end
  log:is ""
  q:wait()
  log:is "1@0 2@0 3@0 4@1 5@2"
end

function TestOrder.test_unshift_beats_priority_and_delay_joins_the_back()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:push { log:job("delayed", 1), delay = 0.5 }
  q:push { log:job("low", 1), priority = math.mininteger }
  q:push(log:job("plain", 1))
  q:push { log:job("high", 1), priority = math.maxinteger }
  q:unshift(log:job("older", 1))
  q:unshift(log:job("newer", 1))
  q:wait()
  log:is "newer@0 older@1 high@2 plain@3 delayed@4 low@5"
end

function TestOrder.test_yield_lets_every_ready_task_run_first()
  local q, ran = weir.queue { capacity = math.huge }, 0
  for _ = 1, 5000 do
    q:push(function() ran = ran + 1 end)
  end
  weir.yield()
  lu.assertEquals(ran, 5000)
end

function TestOrder.test_a_queue_that_feeds_itself_starves_nobody()
  local q = weir.queue { limit = 1 }
  local function again() q:push(again) end
  q:push(again)
  weir.yield()
  weir.yield()
  q:cancel()
  lu.assertTrue(q:stats().done < 10)
end

function TestOrder.test_an_awaiter_acts_before_the_slot_is_reused()
  local log, q = timeline(), weir.queue { limit = 1 }
  local first, second = q:push(log:job("first", 1)), q:push(log:job "second")
  first:await()
  second:cancel()
  log:is "first@0"
end

function TestOrder.test_equal_deadlines_wake_in_order()
  local log = timeline()
  for i, pair in ipairs { { 0, 0.3 }, { 0.1, 0.2 }, { 0.2, 0.1 } } do
    weir.spawn({ weir.sleep, log:job(i), delay = pair[1] }, pair[2])
  end
  weir.sleep(1)
  log:is "1@0.3 2@0.3 3@0.3"
end

function TestOrder.test_equal_priorities_start_in_order_and_after_an_unshift()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:unshift { log:job "front", priority = -1 }
  for i, priority in ipairs { 1, 2, 1, 2, 0 } do
    q:push { log:job(i), priority = priority }
  end
  q:wait()
  log:is "front@0 2@0 4@0 1@0 3@0 5@0"
end

function TestOrder.test_no_way_of_making_a_task_runs_it_and_a_sleep_of_zero_does()
  local log = timeline()
  weir.spawn(log:job "spawned")
  weir.default:try_push(log:job "tried")
  weir.unshift(log:job "unshifted")
  log "maker"
  weir.sleep(0)
  log:is "maker@0 spawned@0 unshifted@0 tried@0"
end

TestBounds = {}

function TestBounds.test_limit_and_pause_change_live()
  local log, q = timeline(), weir.queue { limit = 3 }
  for i = 1, 6 do
    q:push(log:job(i, 2))
  end
  weir.sleep(1)
  lu.assertEquals(q:limit(1), 1)
  weir.sleep(2)
  q:pause()
  weir.sleep(2)
  q:limit(math.huge)
  q:resume()
  q:wait()
  log:is "1@0 2@0 3@0 4@2 5@5 6@5"
  lu.assertEquals(q:limit(), math.huge)
end

function TestBounds.test_rate_burst_cost_and_a_live_change()
  local log, q = timeline(), weir.queue { rate = "2/s", burst = 2 }
  lu.assertEquals({ q:rate() }, { 2, 2 })
  q:push(log:job "a")
  q:push { log:job "heavy", cost = 4 }
  q:push(log:job "b")
  q:wait()
  q:rate("60/min", 1)
  q:push(log:job "c")
  q:wait()
  q:rate(math.huge)
  q:push(log:job "d")
  q:wait()
  log:is "a@0 heavy@0.5 b@2 c@4 d@4"
  lu.assertEquals({ q:rate() }, { math.huge, 1 })
end

function TestBounds.test_a_high_rate_does_not_drift()
  local log, q = timeline(), weir.queue { rate = 30000 }
  for _ = 0, 30000 do
    q:push(type, 1)
  end
  q:wait()
  log:at(1)
end

function TestBounds.test_producers_wait_for_room_in_order()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  local function produce(name)
    return function()
      for i = 1, 2 do
        q:push(log:job(name .. i, 1))
        lu.assertTrue(q:stats().waiting <= 1)
      end
    end
  end
  weir.all { produce "a", produce "b", produce "c" }
  q:wait()
  log:is "a1@0 a2@1 b1@2 c1@3 b2@4 c2@5"
end

function TestBounds.test_a_producer_that_gives_up_passes_its_turn_on()
  local log, q = timeline(), weir.queue { limit = 1, max_bytes = 10 }
  q:push { log:job("running", 5), bytes = 6 }
  local big = weir.spawn { function() q:push { log:job "big", bytes = 9 } end, timeout = 1 }
  weir.yield()
  q:push { log:job "small", bytes = 1 }
  log:at(1)
  raises("timeout", big.await, big)
  q:wait()
  log:is "running@0 small@5"
end

function TestBounds.test_try_push_and_unshift_on_a_full_queue()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  q:push(log:job("a", 1))
  local task, err = q:try_push(print)
  lu.assertEquals({ task, err.kind }, { nil, "full" })
  q:unshift(log:job("b", 1))
  q:unshift(log:job("c", 1))
  log:at(1)
  q:close()
  lu.assertEquals(select(2, q:try_push(print)).kind, "closed")
  log:is "b@0 c@1 a@2"
end

function TestBounds.test_the_defaults()
  local q, line, count = weir.queue(), debug.getinfo(1, "l").currentline, 0
  while q:try_push(type, 1) do
    count = count + 1
  end
  q:wait()
  lu.assertEquals({ count, q:limit(), q:rate() }, { 1024, 3, math.huge, 1 })
  lu.assertStrMatches(tostring(q), "queue '.*queue_test.lua:" .. line .. "'")
  q:push({ type, bytes = "255M" }, 1)
  lu.assertNotNil(q:try_push({ type, bytes = "1M" }, 1))
  lu.assertNil((q:try_push(type, "x")))
  q:wait()
end

function TestBounds.test_a_task_beyond_max_bytes_is_let_in_alone()
  local log, q = timeline(), weir.queue { max_bytes = 10 }
  for _, bytes in ipairs { 1, 99, 2, 8 } do
    q:push { log:job(bytes, 1), bytes = bytes }
  end
  q:wait()
  log:is "1@0 99@1 2@2 8@2"
end

function TestBounds.test_weirs_own_calls_act_on_the_default_queue_and_spawn_on_none()
  local log, done = timeline(), weir.default:stats().done
  weir.limit(1)
  weir.rate "1/2s"
  lu.assertEquals({ weir.default:limit(), weir.default:rate() }, { 1, 0.5, 1 })
  local spawned = {}
  for i = 1, 2000 do
    spawned[i] = weir.spawn(weir.sleep, 1)
  end
  lu.assertEquals(#weir.default, 0)
  weir.all(spawned)
  weir.map({ 1 }, log:job "map")
  weir.stream({ 1 }, log:job "stream")()
  weir.graph { node = log:job "graph" }
  weir.limit(3)
  weir.rate(math.huge)
  log:is "map@1 stream@3 graph@5"
  lu.assertEquals(weir.default:stats().done - done, 3)
end

TestEnding = {}

function TestEnding.test_close_refuses_all_but_its_own_tasks()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  q:push { log:job("parent", 1), function() q:push(log:job "child") end }
  q:push(log:job "second")
  local blocked = weir.spawn(q.push, q, log:job "blocked")
  weir.sleep(0.5)
  q:close()
  raises("closed", blocked.await, blocked)
  log:is "parent@0 second@1 child@1"
end

function TestEnding.test_as_a_close_variable_it_waits_or_cancels()
  local log = timeline()
  local function block(err)
    local q <close> = weir.queue()
    q:push(function()
      weir.defer(log:job("cleanup", 1))
      weir.sleep(5)
    end)
    weir.sleep(1)
    if err then error(err, 0) end
  end
  block()
  lu.assertEquals({ pcall(block, "boom") }, { false, "boom" })
  raises("timeout", weir.timeout, 2, block)
  log:is "cleanup@5 cleanup@7 cleanup@10"
  log:at(11)
end

function TestEnding.test_on_error_stop()
  local q = weir.queue { limit = 2, on_error = "stop" }
  q:push(failing("first", 1))
  local running, waiting = q:push(weir.sleep, 9), q:push(print)
  local err = raises("failed", q.wait, q)
  lu.assertEquals({ err.count, running.state, waiting.state }, { 1, "cancelled", "cancelled" })
  lu.assertEquals(raises("closed", q.push, q, print).cause, "first")
end

function TestEnding.test_wait_lists_the_first_hundred_unseen_failures_once()
  local q, tasks = weir.queue(), {}
  for i = 1, 150 do
    tasks[i] = q:push { failing(i), name = "job " .. i }
  end
  tasks[1]:result()
  local err = raises("failed", q.wait, q)
  lu.assertEquals({ err.count, #err.errors, err.cause }, { 149, 100, 2 })
  lu.assertEquals(err.errors[100], { name = "job 101", error = 101, attempts = 1 })
  lu.assertEquals(tostring(err), "149 tasks failed, the first was job 2: 2")
  tasks[150]:result()
  q:wait()
  lu.assertEquals(
    q:stats(),
    { waiting = 0, running = 0, done = 0, failed = 150, cancelled = 0, retried = 0, bytes = 0, limit = 3 }
  )
end

function TestEnding.test_a_queue_with_tasks_survives_collection()
  local task = weir.queue({ rate = 1, key_limit = 1 }):push({ weir.sleep, key = "k", delay = 1 }, 1)
  collectgarbage()
  task:await()
  collectgarbage()
  lu.assertEquals(task.state, "done")
end

function TestEnding.test_a_finalizer_may_cancel_it_or_bring_it_back()
  local q = weir.queue { limit = math.huge, capacity = math.huge }
  for _ = 1, 20000 do
    q:push(weir.sleep, 1)
  end
  collectgarbage()
  setmetatable({}, { __gc = function() q:cancel() end })
  q:wait()
  lu.assertEquals(q:stats().cancelled, 20000)

  local revived
  weir
    .spawn(function()
      local keyed = weir.queue { key_rate = 1 }
      keyed:push({ type, key = "a" }, 1):await()
      setmetatable({ keyed }, { __gc = function(holder) revived = holder[1]:push({ type, key = "b" }, 1) end })
    end)
    :await()
  for _ = 1, 4 do
    collectgarbage()
    weir.sleep(0.5)
  end
  lu.assertEquals(revived.state, "done")
end

function TestEnding.test_close_and_a_close_variable_raise_as_wait_does()
  local function block(ending)
    local q <close> = weir.queue()
    q:push(failing("boom", 1))
    ending(q)
  end
  lu.assertEquals(raises("failed", block, function(q) q:close() end).cause, "boom")
  lu.assertEquals(raises("failed", block, function() end).cause, "boom")
end

function TestEnding.test_cancel_does_not_wait_and_refuses_even_its_own_tasks()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:push(function()
    weir.defer(function() log(raises("closed", q.push, q, print).kind) end)
    weir.defer(log:job("cleanup", 1))
    weir.sleep(9)
  end)
  q:push(log:job "unstarted")
  weir.sleep(1)
  q:cancel()
  log("left " .. #q)
  q:wait()
  log:is "left 1@1 cleanup@1 closed@2"
  lu.assertEquals({ q:stats().cancelled, q:stats().failed }, { 2, 0 })
end

function TestEnding.test_an_attempt_that_is_retried_stops_no_queue()
  local q = weir.queue { on_error = "stop", retry = 1 }
  q:push(function() assert(weir.current().attempts > 1) end)
  q:push(weir.sleep, 1)
  q:wait()
  lu.assertEquals({ q:stats().done, q:stats().retried }, { 2, 1 })
end

TestListeners = {}

function TestListeners.test_a_stream_left_open_in_one_costs_no_slot()
  local q = weir.queue { limit = 1 }
  q:on("retry", function()
    q:stream(function() q:push(weir.sleep, 1):await() end, print)
    weir.yield()
  end)
  lu.assertEquals({ q:push({ failing "boom", retry = 1 }):result() }, { false, "boom" })
  q:wait()
  lu.assertEquals(q:stats().running, 0)
end

function TestListeners.test_they_run_in_the_slot_and_may_wait()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:on("done", function(task, ...)
    log(task.state .. table.concat { ... } .. task:await())
    weir.sleep(1)
  end)
  q:on("failed", function(_, err)
    log(err.kind)
    weir.sleep(1)
    return true
  end)
  q:push(function() return 1, 2 end)
  q:push { print, deadline = 0.5 }
  q:push(tostring, 3)
  q:push(print):cancel()
  q:wait()
  log:is "done121@0 deadline@0.5 done33@1"
end

function TestListeners.test_an_error_in_one_is_a_failure_of_its_own()
  local q, told = weir.queue(), false
  q:on("done", failing "deaf")
  q:on("done", function() told = true end)
  lu.assertEquals(q:push({ tostring, name = "job" }, 1):await(), "1")
  local err = raises("failed", q.wait, q)
  lu.assertEquals({ told, err.cause, err.errors[1].name }, { true, "deaf", "a listener of job" })
end

function TestListeners.test_a_retry_is_told_in_the_slot_with_its_error_and_pause()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:on("retry", function(task, err, pause)
    log(("%s %s %g"):format(task.name, err, pause))
    weir.sleep(2)
  end)
  local task = q:push { log:job "try", failing "boom", name = "job", retry = { retries = 1, delay = 1, jitter = 0 } }
  q:push(log:job "other")
  task:result()
  log:is "try@0 job boom 1@0 other@2 try@3"
end

function TestListeners.test_only_true_sees_a_failure()
  local q = weir.queue()
  q:on("failed", function(_, err) return err end)
  q:push(error, true)
  q:push(error, 1)
  lu.assertEquals(raises("failed", q.wait, q).errors[1].error, 1)
end

suite.run()
