local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, timeline = suite.failing, suite.raises, suite.timeline

TestFullQueue = {}

function TestFullQueue.test_the_first_producer_gets_in_although_a_later_one_waits_for_bytes()
  local q = weir.queue { limit = 2, key_limit = 1, capacity = 1, max_bytes = 100 }
  local began = weir.now()
  q:push({ weir.sleep, key = "slow", bytes = 10 }, 10)
  q:push({ weir.sleep, key = "slow" }, 10)
  q:pause()
  local small = weir.spawn(function() return q:push({ weir.now, key = "small" }):await() end)
  local large = weir.spawn(q.push, q, { weir.now, key = "large", bytes = 95 })
  weir.sleep(1)
  q:resume()
  lu.assertEquals(small:await() - began, 1)
  large:await()
  q:wait()
end

---A queue whose capacity is filled by key "slow", with more producers for that key at the door.
local function backlogged(options)
  options.capacity = 2
  local q = weir.queue(options)
  for _ = 1, 6 do
    weir.spawn(pcall, q.push, q, { weir.sleep, key = "slow" }, 100)
  end
  weir.sleep(1)
  lu.assertEquals(q:stats().waiting, 2)
  return q
end

local function job_of(log, key, seconds) return { log:job(key, seconds), key = key } end

local function cancel(q)
  q:cancel()
  q:wait()
  weir.yield()
end

function TestFullQueue.test_a_task_that_could_start_is_let_in()
  local q, log = backlogged { limit = 4, key_limit = 1 }, timeline()
  q:push(job_of(log, "a", 9))
  lu.assertNotNil(q:try_push(job_of(log, "b", 9)))
  q:push(log:job "keyless"):await()
  for _, job in ipairs { job_of(log, "slow"), job_of(log, "a"), { print, key = "c", delay = 1 } } do
    lu.assertEquals(select(2, q:try_push(job)).kind, "full")
  end
  log:is "a@0 b@0 keyless@0"
  cancel(q)
end

function TestFullQueue.test_a_producer_is_let_in_once_its_key_and_a_slot_are_free()
  local q, log = backlogged { limit = 3, key_limit = 1 }, timeline()
  for _, job in ipairs { job_of(log, "a", 2), job_of(log, "a", 5), job_of(log, "b", 1), job_of(log, "c", 3) } do
    q:push(job)
  end
  q:push(log:job "keyless"):await()
  log:is "a@0 a@2 b@2 c@3 keyless@6"
  cancel(q)
end

function TestFullQueue.test_a_producer_is_let_in_once_its_key_is_due()
  local q, log = backlogged { limit = 3, key_rate = "1/10s" }, timeline()
  q:push(job_of(log, "a"))
  local impatient = weir.spawn(pcall, weir.timeout, 1, q.push, q, job_of(log, "a"))
  weir.yield()
  q:limit(9)
  weir.spawn(pcall, q.push, q, { print, key = "slow" })
  q:push(job_of(log, "a")):await()
  lu.assertFalse(impatient:await())
  log:is "a@0 a@10"
  cancel(q)
end

function TestFullQueue.test_no_more_than_a_limit_of_tasks_are_in_beyond_the_capacity()
  local q = backlogged { limit = 3, key_limit = 1, retry = { retries = 1, delay = 50, jitter = 0 } }
  weir.spawn(pcall, function()
    for key = 1, 100 do
      q:push { error, key = key }
    end
  end)
  weir.sleep(1)
  lu.assertEquals(q:stats().waiting, 2 + 3)
  cancel(q)
end

function TestFullQueue.test_a_large_task_that_waits_for_bytes_keeps_out_only_later_ones()
  local q, log = weir.queue { limit = 3, key_limit = 1, capacity = 1, max_bytes = 10 }, timeline()
  for _, job in ipairs {
    job_of(log, "slow", 5),
    job_of(log, "a", 1),
    job_of(log, "slow", 5),
  } do
    q:push(job)
  end
  for _, job in ipairs { job_of(log, "a"), { log:job "large", bytes = 11 }, job_of(log, "b") } do
    weir.spawn(q.push, q, job)
    weir.sleep(0.6)
  end
  weir.sleep(20)
  log:is "slow@0 a@0 a@1 slow@5 large@10 b@10"
end

function TestFullQueue.test_max_bytes_and_a_pause_hold_for_every_key()
  local q = backlogged { limit = 4, key_limit = 1, max_bytes = 10 }
  lu.assertNil((q:try_push { print, key = "a", bytes = 11 }))
  q:pause()
  lu.assertNil((q:try_push { print, key = "a" }))
  cancel(q)
end

TestKeys = {}

function TestKeys.test_a_blocked_key_holds_up_no_other()
  local log, q = timeline(), weir.queue { limit = 3, key_limit = 1 }
  for _, key in ipairs { "a", "a", "a", 1, 1.0, "1" } do
    q:push { log:job(key, 1), key = key }
  end
  q:push(log:job("none", 1))
  q:wait()
  log:is "a@0 1@0 1@0 a@1 1.0@1 none@1 a@2"
end

function TestKeys.test_a_rate_is_remembered_while_its_key_is_idle()
  local log, q = timeline(), weir.queue { key_rate = "1/10s", burst = 2 }
  for _ = 1, 4 do
    q:push({ log:job "a", key = "a" }):await()
    q:push({ log:job "b", key = "b", cost = 0 }):await()
  end
  log:is "a@0 b@0 a@0 b@0 a@10 b@10 a@20 b@20"
end

function TestKeys.test_idle_keys_cost_no_memory()
  local q = weir.queue { key_limit = 1, key_rate = 1 }
  local function used_after(first, last)
    for i = first, last do
      q:push({ type, key = tostring }, i)
    end
    q:wait()
    weir.sleep(2)
    collectgarbage()
    return (weir.memory())
  end
  local before = used_after(1, 2000)
  lu.assertAlmostEquals(used_after(2001, 30000), before, 100000)
end

function TestKeys.test_retry_after_holds_back_the_key_or_the_queue_that_first_raised_it()
  local log, q, other = timeline(), weir.queue { limit = 1 }, weir.queue()
  local busy = { retry_after = 5 }
  local keyed = q:push { failing(busy), key = "a" }
  other:push(keyed.await, keyed):result()
  other:push(log:job "other")
  q:push { log:job "a", key = "a" }
  q:push { log:job "b", key = "b" }
  q:wait()
  q:push(weir.all, { failing(busy) }):result()
  q:push({ log:job "b", key = "b" }):await()
  log:is "other@0 b@0 a@5 b@10"
end

function TestKeys.test_a_blocked_key_of_higher_priority_holds_up_no_other()
  local log, q = timeline(), weir.queue { limit = 1, key_rate = 1 }
  for _, key in ipairs { "a", "a", "b", "b" } do
    q:push { log:job(key), key = key, priority = key == "a" and 1 or 0 }
  end
  q:wait()
  log:is "a@0 b@0 a@1 b@1"
end

function TestKeys.test_retry_after_from_an_inner_step_holds_back_the_key_too()
  local log, q = timeline(), weir.queue()
  local function busy_once()
    if log:now() == 0 then error { retry_after = 5 } end
  end
  q:push { { busy_once, retry = 1 }, log:job "retried", key = "a" }
  weir.sleep(1)
  q:push { log:job "a", key = "a" }
  q:push(log:job "keyless")
  q:wait()
  table.sort(log)
  log:is "a@5 keyless@1 retried@5"
end

TestQuotas = {}

function TestQuotas.test_all_windows_hold_and_a_cheaper_task_does_not_overtake()
  local log, q = timeline(), weir.queue { quota = { "3/s", tokens = { "10/2s", "15/min" } } }
  for _, tokens in ipairs { 6, 6, 1, 0, 0, 3 } do
    q:push { log:job(tokens), cost = { tokens = tokens } }
  end
  q:wait()
  log:is "6@0 6@2 1@2 0@2 0@3 3@60"
end

function TestQuotas.test_a_cost_that_cannot_fit_or_has_no_quota_raises()
  local q = weir.queue { quota = { "5/s", tokens = "10/s" } }
  suite.refuses("6 can never fit a quota of 5", q.push, q, { print, cost = 6 })
  suite.refuses("11 can never fit", q.push, q, { print, cost = { tokens = 11 } })
  suite.refuses("unknown quota 'token': did you mean 'tokens'?", q.push, q, { print, cost = { token = 1 } })
  lu.assertEquals(#q, 0)
end

function TestQuotas.test_a_window_rolls_and_is_half_open()
  local log, q = timeline(), weir.queue { quota = "2/10s" }
  q:push(log:job "a")
  weir.sleep(6)
  q:map({ "b", "c", "d" }, log)
  log:is "a@0 b@6 c@10 d@16"
end

function TestQuotas.test_a_number_is_spent_only_against_the_unnamed_ones()
  local log, q = timeline(), weir.queue { quota = { "5/10s", tokens = "1/min" } }
  q:map({ 3, 2, 1 }, { log, cost = tonumber })
  log:is "3@0 2@0 1@10"
end

TestWeights = {}

function TestWeights.test_lighter_tasks_do_not_overtake()
  local log, q = timeline(), weir.queue { limit = 3 }
  q:push(log:job("light", 1))
  q:push { log:job("all", 1), slots = math.huge }
  q:push { log:job("two", 1), slots = function() return 2 end }
  q:push(log:job("last", 1))
  q:wait()
  log:is "light@0 all@1 two@2 last@2"
end

function TestWeights.test_default_bytes()
  local q, large = weir.queue(), {}
  for i = 1, 33 do
    large[i] = "x"
  end
  q:push(type, "12345", { "123", name = "12", { "nested" } }, large, 99)
  lu.assertEquals(q:stats().bytes, 10)
  q:push(type, { table.unpack(large, 1, 32) })
  lu.assertEquals(q:stats().bytes, 42)
  q:wait()
end

function TestWeights.test_an_own_push_beyond_max_bytes_goes_first()
  local log, q = timeline(), weir.queue { limit = 1, max_bytes = 10 }
  q:push(function()
    q:push { log:job "fits", bytes = 10 }
    q:push { log:job "overflows", bytes = 1 }
  end)
  q:push(log:job "second")
  q:wait()
  log:is "overflows@0 second@0 fits@0"
end

function TestWeights.test_an_adaptive_limit_halves_once_a_wave_and_then_grows_slowly()
  local q = weir.queue { limit = { min = 2, max = 8 } }
  local function wave(job)
    for _ = 1, q:limit() do
      q:push(job, 1)
    end
    pcall(q.wait, q)
    return q:limit()
  end
  lu.assertEquals({ wave(weir.sleep), wave(weir.sleep), wave(weir.sleep) }, { 4, 8, 8 })
  lu.assertEquals({ wave(failing("plain", 0.5)), wave(failing({ overload = true }, 0.5)) }, { 8, 4 })
  lu.assertEquals({ wave(weir.sleep), wave { weir.sleep, timeout = 0.5 } }, { 5, 2 })
end

function TestWeights.test_an_adaptive_limit_minds_retried_attempts_and_keeps_to_its_minimum()
  local q = weir.queue { limit = { min = 3, max = 8 } }
  lu.assertEquals(q:limit(), 3)
  q:map({ 1, 1, 1, 1, 1, 1 }, weir.sleep)
  local limits = { q:limit() }
  q:push { failing { overload = true }, retry = { retries = 1, delay = 2, jitter = 0 } }
  weir.sleep(1)
  limits[2] = q:limit()
  raises("failed", q.wait, q)
  lu.assertEquals({ limits[1], limits[2], q:limit() }, { 8, 4, 3 })
end

TestOwnPushes = {}

function TestOwnPushes.test_they_never_wait_for_room_but_try_push_tells_of_it()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  local function push(name)
    return function() return q:push(log:job(name)) end
  end
  q:push(function()
    push "a"()
    push "b"()
    q:unshift(log:job "front")
    weir.all { push "all" }
    weir.race { push "race" }
    log(select(2, q:try_push(print)).kind)
    weir.sleep(1)
  end):await()
  q:wait()
  log:is "full@0 front@1 a@1 b@1 all@1 race@1"
end

function TestOwnPushes.test_what_a_task_spawns_is_an_outsider()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  local outsider
  q:push(function()
    q:push(type, 1)
    outsider = weir.spawn({ q.push, log:job "pushed" }, q, os.clock)
    weir.sleep(1)
  end):await()
  outsider:await()
  q:wait()
  log:is "pushed@1"
end

TestSteppingAside = {}

function TestSteppingAside.test_children_go_first_in_order_and_the_parent_beats_an_unshift()
  local log, q = timeline(), weir.queue { limit = 1, key_limit = 1 }
  local function parent()
    weir.all { q:push { log:job("a", 1), key = "k" }, q:push(log:job("b", 1)) }
    log "back"
    weir.sleep(1)
  end
  q:push { parent, key = "k" }
  q:push(log:job "other")
  weir.sleep(1.5)
  lu.assertEquals({ q:stats().running, q:stats().waiting }, { 1, 2 })
  q:unshift(log:job "unshifted")
  q:pause()
  weir.sleep(2.5)
  q:resume()
  q:wait()
  log:is "a@0 b@1 back@2 unshifted@4 other@4"
end

function TestSteppingAside.test_a_timeout_takes_the_slot_back_beyond_the_limit()
  local log, q = timeline(), weir.queue { limit = 1 }
  q:push(function()
    local child = q:push(log:job("child", 2))
    raises("timeout", weir.timeout, 1, child.await, child)
    lu.assertEquals(q:stats().running, 2)
    weir.sleep(2)
  end)
  q:push(log:job "next")
  q:wait()
  log:is "child@0 next@3"
end

function TestSteppingAside.test_deep_recursion_at_limit_one()
  local q = weir.queue { limit = 1, capacity = 1 }
  local function depth(n) return n == 0 and 0 or q:push(depth, n - 1):await() + 1 end
  lu.assertEquals(q:push(depth, 20000):await(), 20000)
end

function TestSteppingAside.test_a_stream_in_its_own_queue()
  local q, order = weir.queue { limit = 1, capacity = 1 }, {}
  q:push(function()
    for _, item in q:stream({ 1, 2, 3, 4, 5 }, weir.sleep) do
      table.insert(order, item)
    end
  end):await()
  lu.assertEquals(order, { 1, 2, 3, 4, 5 })
end

function TestSteppingAside.test_a_child_stays_within_its_priority_and_the_rate_which_the_parent_ignores()
  local log, q = timeline(), weir.queue { limit = 1, rate = "1/10s" }
  q:push(function()
    q:push { log:job "urgent", priority = 1 }
    q:push(log:job "child"):result()
    log "back"
  end)
  q:push(log:job "other")
  q:wait()
  log:is "urgent@10 child@20 back@20 other@30"
end

function TestSteppingAside.test_it_gives_up_all_of_its_slots_and_waits_for_them_again()
  local log, q = timeline(), weir.queue { limit = 2 }
  q:push { function() q:push(log:job("child", 1)):await() end, log:job("back", 1), slots = 2 }
  q:push(log:job("a", 3))
  q:push(log:job "b")
  q:wait()
  log:is "child@0 a@0 back@3 b@4"
end

function TestSteppingAside.test_map_graph_and_race_in_their_own_queue()
  local log, q = timeline(), weir.queue { limit = 1, capacity = 1 }
  q:push(function()
    q:map({ 1, 2, 3 }, log)
    q:graph { a = log:job "a", b = { log:job "b", needs = { "a" } } }
    weir.race { q:push(log:job "raced") }
  end):await()
  log:is "1@0 2@0 3@0 a@0 b@0 raced@0"
end

function TestSteppingAside.test_one_job_of_all_lends_its_callers_slot_and_the_others_go_on()
  local log, q = timeline(), weir.queue { limit = 1 }
  local waiter = { function() q:push(log:job("child", 2)):await() end, log:job "back" }
  q:push(weir.all, { waiter, { log:job("sibling", 1), log:job("goes on", 2) } })
  q:push(log:job "other")
  q:wait()
  log:is "sibling@0 child@0 goes on@1 back@2 other@3"
end

function TestSteppingAside.test_a_wait_through_spawn_or_another_queue_keeps_the_slot()
  for _, start in ipairs { weir.spawn, weir.push } do
    local log, q = timeline(), weir.queue { limit = 1 }
    local function middle()
      local child = q:push(log:job "child")
      weir.race { child, function() weir.sleep(5) end }
    end
    q:push(function() start(middle):await() end):await()
    q:wait()
    weir.yield()
    log:is "child@5"
  end
end

TestNeeds = {}

function TestNeeds.test_success_failure_and_cancellation()
  local log, q = timeline(), weir.queue { limit = 1 }
  local slow, broken, dropped = weir.spawn(weir.sleep, 2), weir.spawn(failing("boom", 1)), weir.spawn(weir.sleep, 9)
  local skipped = q:push { log:job "never", needs = { slow, broken } }
  local further = q:push { log:job "never", needs = { skipped } }
  local follower = q:push { log:job "never", needs = { dropped } }
  q:push { log:job "after", needs = { slow, slow }, delay = 1 }
  dropped:cancel()
  lu.assertEquals(follower.state, "cancelled")
  lu.assertEquals(raises("skipped", further.await, further).cause.cause, "boom")
  collectgarbage()
  local late = q:push { log:job "never", needs = { broken } }
  lu.assertEquals(raises("skipped", late.await, late).cause, "boom")
  q:wait()
  log:is "after@2"
end

suite.run()
