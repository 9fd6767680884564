local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, refuses, timeline = suite.failing, suite.raises, suite.refuses, suite.timeline

TestErrors = {}

function TestErrors.test_any_value_comes_back_unchanged()
  for _, err in ipairs { "text", 5, false, {}, print } do
    local task = weir.push { { failing(err), timeout = 1 }, retry = 1 }
    lu.assertIs(select(2, pcall(task.await, task)), err)
  end
  lu.assertEquals({ weir.push(error):result() }, { false, nil })
end

function TestErrors.test_a_traceback_has_the_scripts_lines_through_scopes_and_awaits()
  local line = debug.getinfo(1, "l").currentline
  local function inner() error {} end
  local origin = weir.spawn { { function() weir.timeout(1, weir.shield, inner) end, name = "fetch" }, retry = 1 }
  local awaiter = weir.spawn(function() weir.all { origin } end)
  awaiter:result()
  local lines = awaiter.traceback:gsub("\t[^\n]*task_test.lua:(%d+)[^\n]*", function(n) return n - line end)
  lu.assertEquals(lines, "stack traceback:\n1\n2\n\tin step 'fetch'\nawaited at:\n3")
  lu.assertNil(weir.current().traceback)
end

function TestErrors.test_endless_recursion_is_an_ordinary_failure()
  local function deep() return 1 + deep() end
  local function scoped() weir.shield(scoped) end
  lu.assertStrContains(select(2, weir.spawn(deep):result()), "stack overflow")
  lu.assertStrContains(select(2, weir.spawn(scoped):result()), "stack overflow")
end

function TestErrors.test_a_finished_task_lets_go_of_its_arguments_and_is_collected()
  local alive = setmetatable({}, { __mode = "k" })
  local function watched(value)
    alive[value] = true
    return value
  end
  local kept = { weir.push(type, 1, watched {}), weir.push(type, watched {}) }
  kept[2]:cancel()
  weir.spawn(function() watched(weir.push(error, watched {})):result() end):await()
  weir.wait()
  collectgarbage()
  lu.assertEquals({ next(alive), kept[1].state }, { nil, "done" })
end

function TestErrors.test_nil_and_an_error_are_a_result()
  local task = weir.push { function() return nil, "no" end, retry = 1 }
  lu.assertEquals({ { task:result() }, task.state, task.attempts }, { { true, nil, "no" }, "done", 1 })
  lu.assertNil(task.traceback)
end

function TestErrors.test_weirs_own_work_as_text()
  local err = raises("timeout", weir.timeout, 1, weir.sleep, 2)
  lu.assertEquals({ tostring(err), "<" .. err, err .. ">" }, { err.message, "<timeout after 1s", "timeout after 1s>" })
end

function TestErrors.test_each_way_of_delivering_a_failure_sees_it()
  local q = weir.queue()
  local function broken() return q:push(error, "boom") end
  for _, deliver in ipairs {
    function() broken():await() end,
    function() weir.all { broken() } end,
    function() weir.race { broken() } end,
    function() q:map({ "boom" }, error) end,
    function() q:graph { node = error } end,
    function() weir.spawn({ print, needs = { broken() } }):await() end,
  } do
    lu.assertFalse(pcall(deliver))
    q:wait()
  end
  q:stream({ "boom" }, error)()
  lu.assertEquals({ raises("failed", q.wait, q).count, q:stats().failed }, { 1, 7 })
end

TestStates = {}

function TestStates.test_a_task_goes_through_them_and_a_late_cancel_does_nothing()
  local task = weir.push(function() return weir.sleep(2) or weir.current() end)
  local states = { task.state }
  weir.sleep(1)
  states[2] = task.state
  task:await()
  task:cancel()
  lu.assertEquals({ states, task.state, task:await() == task }, { { "waiting", "running" }, "done", true })
end

function TestStates.test_ids_are_not_used_again()
  local ids = {}
  for i = 1, 300 do
    local task = (i % 2 == 0 and weir.push or weir.spawn)(os.clock)
    lu.assertEquals({ math.type(task.id), ids[task.id] }, { "integer" })
    ids[task.id] = task:await()
    if i % 100 == 0 then collectgarbage() end
  end
end

TestCancellation = {}

function TestCancellation.test_pcall_cannot_hide_it()
  local log = timeline()
  local function stubborn()
    log(select(2, pcall(weir.sleep, 9)).kind)
    log(select(2, pcall(weir.yield)).kind)
    return "result"
  end
  raises("timeout", weir.timeout, 1, stubborn)
  local task = weir.spawn { stubborn, log:job "unreached" }
  weir.sleep(1)
  task:cancel()
  raises("cancelled", task.await, task)
  lu.assertEquals(task.state, "cancelled")
  log:is "timeout@1 timeout@1 cancelled@2 cancelled@2"
end

function TestCancellation.test_an_error_while_being_cancelled_is_not_lost()
  local task = weir.spawn(function()
    local _ <close> = suite.on_close(failing "closer")
    weir.sleep(9)
  end)
  weir.sleep(1)
  task:cancel()
  lu.assertEquals({ select(2, task:result()), task.state }, { "closer", "failed" })
end

function TestCancellation.test_the_outer_timeout_wins_and_a_shield_holds_it_off()
  local log = timeline()
  local err = raises("timeout", weir.timeout, 1, function()
    weir.shield(function()
      log(raises("timeout", weir.timeout, 2, weir.sleep, 9).message)
      weir.all { log:job("inside", 1) }
    end)
    weir.timeout(5, weir.sleep, 9)
  end)
  log(err.message)
  log:is "timeout after 2s@2 inside@2 timeout after 1s@3"
end

function TestCancellation.test_cleanups_run_last_first_and_one_that_fails_stops_none()
  local log, q = timeline(), weir.queue { limit = 1 }
  local task = q:push(function()
    weir.defer(log:job("last", 0.25))
    weir.defer(failing "broken")
    weir.defer(function() weir.defer(log:job("nested", 0.25)) end)
    return "result"
  end)
  q:push(log:job "next")
  lu.assertEquals(task:await(), "result")
  lu.assertEquals(raises("failed", q.wait, q).cause, "broken")
  log:is "nested@0 last@0.25 next@0.5"
end

function TestCancellation.test_a_task_that_lets_anothers_cancellation_escape_has_failed()
  local inner = weir.spawn(weir.sleep, 9)
  local outer = weir.spawn({ inner.await, retry = 1 }, inner)
  weir.sleep(1)
  inner:cancel()
  raises("cancelled", outer.await, outer)
  lu.assertEquals({ inner.state, outer.state, outer.attempts }, { "cancelled", "failed", 1 })
end

function TestCancellation.test_it_does_not_reach_what_a_task_has_pushed_or_spawned()
  local children
  local parent = weir.push(function()
    children = { weir.push(weir.sleep, 2), weir.spawn(weir.sleep, 2) }
    children[1]:await()
  end)
  weir.sleep(1)
  parent:cancel()
  weir.sleep(2)
  lu.assertEquals({ parent.state, children[1].state, children[2].state }, { "cancelled", "done", "done" })
end

function TestCancellation.test_cleanups_run_at_the_end_of_each_attempt_however_it_ends()
  local log, endings = timeline(), { failing "boom", function() weir.sleep(9) end, os.clock }
  local function attempt()
    weir.timeout(1, weir.defer, log:job("cleanup", 2))
    log "try"
    endings[weir.current().attempts]()
  end
  weir.push({ attempt, timeout = 1, retry = { retries = 2, delay = 0 } }):await()
  log:is "try@0 cleanup@0 try@2 cleanup@3 try@5 cleanup@5"
  log:at(7)
end

function TestCancellation.test_a_scripts_own_closer_can_wait_only_in_a_shield()
  local log = timeline()
  raises("timeout", weir.timeout, 1, function()
    local _ <close> = suite.on_close(function() log(weir.shield(log:job("shielded", 1))) end)
    local _ <close> = suite.on_close(function() log(raises("timeout", weir.sleep, 5).kind) end)
    weir.sleep(9)
  end)
  log:is "timeout@1 shielded@1 shielded@2"
end

TestSuspend = {}

function TestSuspend.test_the_first_wake_counts()
  local wake
  weir.spawn { function() lu.assertEquals({ wake(1, nil, 3), wake(4) }, { true, false }) end, delay = 1 }
  lu.assertEquals(table.pack(weir.suspend(function(given) wake = given end)), { 1, nil, 3, n = 3 })
  lu.assertEquals(weir.suspend(function(at_once) at_once "now" end), "now")
end

function TestSuspend.test_cancellation_calls_the_function_and_a_late_wake_does_nothing()
  local log, wake = timeline(), nil
  raises("timeout", weir.timeout, 1, weir.suspend, function(given)
    wake = given
    return log:job "undone"
  end)
  weir.spawn(wake)
  weir.sleep(1)
  log:is "undone@1"
  log:at(2)
end

TestAllAndRace = {}

function TestAllAndRace.test_they_return_once_all_has_ended()
  local log = timeline()
  local function loser()
    weir.defer(log:job("cleanup", 0.5))
    weir.sleep(9)
  end
  lu.assertEquals(
    weir.all { log:job("a", 2), weir.spawn(tostring, 5), { log:job "b", string.upper } },
    { "a", "5", "B" }
  )
  lu.assertEquals({ pcall(weir.all, { loser, failing("boom", 1) }) }, { false, "boom" })
  lu.assertEquals({ weir.race { loser, function() return 1, 2 end, log:job "unstarted" } }, { 1, 2 })
  raises("timeout", weir.timeout, 1, weir.all, { loser })
  log:is "a@0 b@0 cleanup@3 cleanup@3.5 cleanup@5"
  lu.assertEquals(weir.all {}, {})
end

function TestAllAndRace.test_a_task_in_the_list_is_only_awaited()
  local task = weir.spawn(weir.sleep, 2)
  weir.race { task, function() weir.sleep(1) end }
  task:await()
  lu.assertEquals(task.state, "done")
end

function TestAllAndRace.test_listed_tasks_count_in_the_order_that_they_ended()
  local early, late = weir.spawn(tostring, "early"), weir.spawn(tostring, "late")
  lu.assertEquals({ weir.race { late, early }, weir.race { late, early } }, { "early", "early" })
  local q = weir.queue()
  early, late = q:push(failing "early"), q:push(failing "late")
  lu.assertEquals({ pcall(weir.all, { late, early }) }, { false, "early" })
  q:wait()
end

function TestAllAndRace.test_deep_nesting_is_cancelled_without_recursion()
  local function nest(n)
    weir.all { n > 0 and function() nest(n - 1) end or function() weir.sleep(9) end }
  end
  raises("timeout", weir.timeout, 1, nest, 20000)
end

function TestAllAndRace.test_bad_lists_start_nothing()
  refuses("no nil in it", weir.all, { error, nil, error })
  refuses("bad job", weir.all, { error, 5 })
  refuses("at least one job", weir.race, {})
end

function TestAllAndRace.test_a_failure_can_win_a_race_and_a_timeout_cancels_one()
  local log = timeline()
  local function loser()
    weir.defer(log:job("cleanup", 1))
    weir.sleep(9)
  end
  lu.assertEquals({ pcall(weir.race, { loser, failing("boom", 1) }) }, { false, "boom" })
  raises("timeout", weir.timeout, 1, weir.race, { loser })
  log:is "cleanup@1 cleanup@3"
  log:at(4)
end

TestDeadlock = {}

function TestDeadlock.test_a_cycle_raises_at_once_in_the_latest_wait()
  local me = weir.current()
  local other = weir.spawn { function() return raises("deadlock", me.await, me).message end, name = "other", delay = 1 }
  local bystander = weir.spawn(weir.sleep, 9)
  lu.assertStrMatches(other:await(), ".*other: running at .*, waits for task #%d+ test_a_cycle.*task_test.lua:%d+.*")
  lu.assertEquals(bystander.state, "running")
  bystander:cancel()
  raises("deadlock", me.await, me)
end

function TestDeadlock.test_a_cycle_through_all_does_not_wait_for_timers()
  local log, me, ticking = timeline(), weir.current(), weir.every(1, weir.yield)
  local other = weir.spawn(weir.all, { me })
  raises("deadlock", other.await, other)
  raises("deadlock", weir.all, { function() me:await() end })
  log:at(0)
  ticking:cancel()
end

---Runs `fn` beside a timer that outlasts it, and returns the time that it took.
local function beside_a_timer(fn, ...)
  local log, timer = timeline(), weir.spawn(weir.sleep, 1000)
  fn(...)
  timer:cancel()
  return log:now()
end

local function call_in(q, job, ...) return q:push(job, ...):await() end

function TestDeadlock.test_a_cycle_through_slots_does_not_wait_for_timers()
  local a, b = weir.queue { limit = 1, capacity = 1, name = "a" }, weir.queue { limit = 1 }
  for _, wait_for_a in ipairs {
    function() call_in(a, type, 1) end,
    function() weir.spawn(call_in, a, type, 1):await() end,
    function() a:map({ 1, 2, 3 }, type) end,
    function() a:stream(math.random, type)() end,
    function()
      weir.race { function() call_in(a, type, 1) end }
    end,
    function() a:wait() end,
    function() a:push(type, a:push(type, 1)) end,
    function() weir.spawn({ type, needs = { a:push(type, 1) } }, 1):await() end,
  } do
    local took = beside_a_timer(function()
      local ok, err = pcall(call_in, a, call_in, b, wait_for_a)
      lu.assertFalse(ok)
      lu.assertStrMatches(tostring(err), "deadlock: tasks wait for each other in a cycle.*queue 'a': 1 running.*")
      a:wait()
    end)
    lu.assertEquals(took, 0)
  end
end

function TestDeadlock.test_a_cycle_through_a_key_or_a_heavy_task_does_not_either()
  local b, keyed, heavy = weir.queue(), weir.queue { key_limit = 1 }, weir.queue { limit = 2 }
  local again = { call_in, key = "k" }
  lu.assertEquals(beside_a_timer(raises, "deadlock", call_in, keyed, again, b, call_in, keyed, again, b, type, 1), 0)
  local function behind_a_heavy_task()
    heavy:push({ type, slots = 2 }, 1)
    call_in(heavy, type, 1)
  end
  lu.assertEquals(beside_a_timer(raises, "deadlock", call_in, heavy, call_in, b, behind_a_heavy_task), 0)
  heavy:wait()
  keyed:wait()
end

function TestDeadlock.test_any_holder_that_can_go_on_rules_it_out()
  local a, b = weir.queue { limit = 2 }, weir.queue()
  a:push(call_in, b, weir.sleep, 5)
  lu.assertEquals(beside_a_timer(call_in, a, call_in, b, call_in, a, type, 1), 5)
end

function TestDeadlock.test_it_comes_when_the_last_way_out_is_gone()
  local a, b = weir.queue { limit = 2 }, weir.queue()
  a:push(function()
    weir.sleep(5)
    a:limit(1)
  end)
  lu.assertEquals(beside_a_timer(raises, "deadlock", call_in, a, call_in, b, call_in, a, type, 1), 5)
  a:wait()
end

function TestDeadlock.test_one_error_frees_a_cycle_of_many_holders()
  local a, b, tasks, failed = weir.queue { limit = 500 }, weir.queue { limit = 500 }, {}, 0
  local took = beside_a_timer(function()
    for i = 1, 500 do
      tasks[i] = a:push(call_in, b, call_in, a, type, 1)
    end
    for _, task in ipairs(tasks) do
      if not task:result() then failed = failed + 1 end
    end
  end)
  lu.assertEquals({ took, failed }, { 0, 1 })
end

function TestDeadlock.test_a_standstill_says_what_each_task_waits_for()
  local q = weir.queue { name = "mail", capacity = 1 }
  q:pause()
  q:push({ print, name = "letter" }, "to Paris")
  local message = raises("deadlock", q.push, q, print).message
  lu.assertStrMatches(message, ".*%.lua:%d+, waits for room in queue 'mail'.*")
  lu.assertStrContains(message, 'letter ("to Paris"): waiting, for its queue to be resumed')
  q:cancel()
end

function TestDeadlock.test_waiting_for_ones_own_queue()
  local q = weir.queue()
  for _, task in ipairs { q:push(q.wait, q), q:push(weir.all, { function() q:wait() end }) } do
    raises("deadlock", task.await, task)
  end
end

function TestDeadlock.test_a_shield_or_a_signal_handler_does_not_hide_one()
  local handler = weir.signal("HUP", print)
  raises("deadlock", weir.shield, weir.suspend, function() end)
  handler:cancel()
end

function TestDeadlock.test_a_standstill_waits_for_the_last_timer_and_every_is_one()
  local log, ticking = timeline(), nil
  ticking = weir.every(1, function() return log:now() == 5 and ticking:cancel() end)
  raises("deadlock", weir.channel())
  log:at(5)
end

function TestDeadlock.test_io_that_is_under_way_is_no_standstill()
  local channel = weir.channel()
  weir.spawn(function() channel:send(weir.capture "sleep 0.02; echo late") end)
  lu.assertEquals(channel:receive(), "late\n")
end

suite.run()
