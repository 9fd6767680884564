local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, script = command.expect, command.script

local function spin()
  while true do
    local _ = 1
  end
end

local function stubborn(fn)
  return function()
    while true do
      pcall(fn)
    end
  end
end

TestInterrupts = {}

-- Only a real clock starts a long timeout late, and only from a runner's second task on.
function TestInterrupts.test_a_long_default_timeout_stops_tasks_that_wait_or_compute()
  local q = weir.queue { limit = 2, timeout = 2 }
  q:each({ 0, 0 }, weir.sleep)
  local began = weir.now()
  for _, task in ipairs { q:push(weir.sleep, 60), q:push(spin) } do
    suite.raises("timeout", task.await, task)
    lu.assertTrue(weir.now() - began >= 2)
  end
end

function TestInterrupts.test_a_source_that_never_runs_lua_or_waits_is_stopped()
  local q = weir.queue { capacity = math.huge }
  q:pause()
  suite.raises("timeout", weir.timeout, 0.01, q.each, q, os.clock, spin)
  lu.assertEquals(#q, 0)
end

function TestInterrupts.test_code_that_never_waits_is_stopped_and_its_closers_run()
  local closed = 0
  local function guarded()
    local _ <close> = suite.on_close(function() closed = closed + 1 end)
    spin()
  end
  suite.raises("timeout", weir.timeout, "20ms", guarded)
  suite.raises("timeout", weir.timeout, "20ms", coroutine.wrap(guarded))
  suite.raises("timeout", weir.timeout, "20ms", table.sort, { 1, 2 }, guarded)
  lu.assertEquals(closed, 3)
  lu.assertNil(debug.gethook())
end

function TestInterrupts.test_force_ends_what_pcall_and_coroutines_hide_and_frees_what_it_held()
  local q, semaphore, cleanups = weir.queue { limit = 1, timeout = "20ms" }, weir.semaphore(1), 0
  for _, hider in ipairs { spin, weir.yield, function() coroutine.resume(coroutine.create(stubborn(spin))) end } do
    local task = q:push(function()
      local _ <close> = semaphore:acquire()
      weir.defer(function() cleanups = cleanups + 1 end)
      stubborn(hider)()
    end)
    suite.raises("timeout", task.await, task)
  end
  lu.assertEquals({ cleanups, semaphore:acquire() ~= nil }, { 3, true })
end

function TestInterrupts.test_tasks_that_are_cancelled_together_share_the_second_before_force()
  local q, turns, closed = weir.queue { limit = 4 }, { 0, 0, 0 }, false
  local function counting(index, fn)
    return stubborn(function()
      turns[index] = turns[index] + 1
      fn(1000)
    end)
  end
  q:push(counting(1, weir.sleep))
  q:push(counting(2, weir.sleep))
  q:push(function()
    pcall(weir.sleep, 1000)
    counting(3, type)()
  end)
  q:push(function()
    local _ <close> = suite.on_close(function() closed = not pcall(weir.yield) end)
    weir.sleep(1000)
  end)
  weir.yield()
  q:cancel()
  q:wait()
  lu.assertTrue(turns[1] > 100 and turns[2] <= 100 and turns[3] < 100000, table.concat(turns, " "))
  lu.assertTrue(closed)
end

function TestInterrupts.test_a_shield_may_compute_for_longer()
  local finished = false
  suite.raises("timeout", weir.timeout, "10ms", weir.shield, function()
    local began = weir.now()
    repeat
      finished = weir.now() - began > 1.2
    until finished
  end)
  lu.assertTrue(finished)
end

function TestInterrupts.test_so_may_a_cleanup()
  local finished = false
  local function compute()
    weir.current():cancel()
    local began = weir.now()
    repeat
      finished = weir.now() - began > 1.2
    until finished
  end
  weir.spawn(weir.defer, compute):result()
  lu.assertTrue(finished)
end

function TestInterrupts.test_a_scripts_own_hook_is_put_back()
  local function hook() end
  debug.sethook(hook, "c")
  suite.raises("timeout", weir.timeout, "30ms", spin)
  local present, mask = debug.gethook()
  debug.sethook()
  lu.assertEquals({ present, mask }, { hook, "c" })
end

function TestInterrupts.test_a_task_that_holds_the_loop_gets_one_warning()
  local busy = "\nlocal began = weir.now() repeat until weir.now() - began > 0.7"
  local warning = "weir: stdin:2: warning: task main has held the loop for over 250 ms while others are due\n"
  lu.assertEquals(script("weir.push(type, 1)" .. busy).stderr, warning)
  lu.assertEquals(script(busy).stderr, "")
end

function TestInterrupts.test_timers_and_io_are_served_during_a_flood()
  local done = false
  weir.spawn { function() done = weir.capture { "echo" } end, delay = "10ms" }
  local q <close> = weir.queue()
  while not done do
    q:push(weir.yield)
  end
  lu.assertEquals(done, "\n")
end

function TestInterrupts.test_timers_that_are_always_due_do_not_starve_io()
  local child = weir.spawn(weir.run, { "true" })
  while child.state ~= "done" do
    weir.sleep(1e-9)
  end
  lu.assertEquals(child:await().code, 0)
end

function TestInterrupts.test_a_deadline_and_the_end_of_the_grace_stop_a_busy_loop_too()
  local task = weir.spawn { spin, deadline = "20ms" }
  suite.raises("deadline", task.await, task)
  expect(script("weir.stop() while true do end", "--grace", "20ms"), 143, "")
end

function TestInterrupts.test_no_other_task_runs_between_two_waits()
  local other, began = weir.spawn({ type, delay = "1ms" }, 1), weir.now()
  repeat
  until weir.now() - began > 0.05
  lu.assertEquals(other.state, "waiting")
  other:await()
end

TestMemory = {}

function TestMemory.test_a_waiting_cleanup_does_not_give_the_reserve_away()
  local source = [[
    weir.spawn(function() weir.defer(function() weir.sleep(5) end) weir.current():cancel() weir.yield() end)
    weir.sleep(1)
    local kept
    weir.spawn(function()
      weir.defer(function() print(#("x"):rep(2000)) end)
      while true do kept = { kept } end
    end):result()]]
  expect(script(source, "--memory", "4M", "--virtual-time"), 0, "2000\n")
end

function TestMemory.test_a_running_hog_can_catch_its_error_and_its_neighbours_finish()
  local result = script(
    [[
    local function hog() local kept = {} for i = 1, math.huge do kept[i] = { i, tostring(i) } end end
    local neighbour = weir.push(function() weir.sleep(1) return #("x"):rep(1 << 20) end)
    local task = weir.push(function() weir.defer(function() print "cleanup" end) print(pcall(hog)) hog() end)
    print(select(2, task:result()).kind, neighbour:await(), select(2, weir.memory()))
    print(select(2, weir.push(string.rep, "x", 1 << 30):result()).kind)]],
    "--memory",
    "16M",
    "--virtual-time"
  )
  expect(result, 0, "false\tnot enough memory\ncleanup\nmemory\t1048576\t16777216\nmemory\n")
end

function TestMemory.test_main_at_the_cap_ends_the_run()
  local result = script("while true do weir.spawn(weir.sleep, '1h') end", "--memory", "8M")
  lu.assertStrContains(expect(result, 1).stderr, "not enough memory")
end

function TestMemory.test_what_closures_hold_slows_the_producer()
  expect(
    script(
      [[
    local q <close> = weir.queue { limit = 2 }
    for i = 1, 300 do
      local payload = ("x"):rep(200000) .. i
      q:push(function() weir.sleep(1) return #payload end)
    end]],
      "--memory",
      "16M",
      "--virtual-time"
    ),
    0,
    "",
    ""
  )
end

function TestMemory.test_garbage_with_finalizers_or_string_buffers_is_no_cause_to_fail()
  expect(
    script(
      [[
    local kept = ("x"):rep(5 << 20)
    for _ = 1, 200 do setmetatable({ ("y"):rep(500000) }, { __gc = type }) end]],
      "--memory",
      "12M"
    ),
    0,
    "",
    ""
  )
end

function TestMemory.test_floods_of_tasks_failures_keys_and_queues_fit_a_small_cap()
  expect(
    script(
      [[
    local q <close> = weir.queue { limit = 64, key_limit = 1 }
    q:on("failed", function() return true end)
    for i = 1, 30000 do
      q:push({ error, key = i }, "boom")
      weir.queue():push(weir.yield):await()
    end
    local count = 0
    for _ in q:stream(function() count = count + 1 return count <= 30000 or nil end, type) do end]],
      "--memory",
      "4M"
    ),
    0,
    "",
    ""
  )
end

function TestMemory.test_the_default_cap_is_at_most_half_of_the_machine()
  local total = weir.fs.read("/proc/meminfo"):match "MemTotal:%s*(%d+)" * 1024
  local used, cap = weir.memory()
  lu.assertTrue(used > 0 and used < cap and cap <= total / 2)
  lu.assertTrue(
    weir.cores >= 1 and weir.cores <= tonumber(weir.capture({ "nproc" }, { env = { OMP_NUM_THREADS = false } }))
  )
end

function TestMemory.test_beyond_three_quarters_a_queue_with_waiting_tasks_is_full()
  local source = [[
    local q, kept = weir.queue(), {}
    for i = 1, 52 do kept[i] = ("x"):rep(1 << 16) end
    print(q:try_push(type, 1) ~= nil, select(2, q:try_push(type, 1)).kind)
    kept = nil
    collectgarbage()
    print(q:try_push(type, 1) ~= nil)]]
  expect(script(source, "--memory", "4M", "--virtual-time"), 0, "true\tfull\ntrue\n", "")
end

function TestMemory.test_a_crawl_that_is_wider_than_the_cap_goes_on_in_depth()
  local source = [[
    local function page(n)
      for link = 2 * n, math.min(2 * n + 1, 200000) do weir.push(page, link) end
    end
    weir.push(page, 1)
    weir.wait()
    print(weir.default:stats().done)]]
  expect(script(source, "--memory", "4M"), 0, "200000\n", "")
end

function TestMemory.test_the_cap_bounds_a_queues_own_pushes_and_the_buffers_of_io()
  local source = [[
    local function kind_of(task) return select(2, task:result()).kind end
    local q = weir.queue { limit = 1 }
    local flood = q:push(function() weir.defer(function() q:pause() end) while true do q:push(type, 1) end end)
    flood:result()
    q:cancel()
    print(kind_of(flood), kind_of(weir.spawn(weir.capture, { "yes" })), kind_of(weir.spawn(weir.fs.read, "/dev/zero")))]]
  expect(script(source, "--memory", "4M"), 0, "memory\tmemory\tmemory\n")
end

function TestMemory.test_iterators_stream_a_file_that_is_larger_than_the_cap()
  local path = weir.fs.tempdir() .. "/numbers"
  weir.fs.write(path, ("1" .. (" "):rep(998) .. "\n"):rep(5000))
  local source = [[
    for _, open in ipairs { weir.fs.lines, weir.json.lines, weir.csv.rows } do
      local count = 0
      for _ in open(%q) do count = count + 1 end
      print(count)
    end]]
  expect(script(source:format(path), "--memory", "3M"), 0, "5000\n5000\n4999\n", "")
end

function TestMemory.test_the_cores_follow_the_affinity()
  local core = weir.fs.read("/proc/self/status"):match "Cpus_allowed_list:%s*(%d+)"
  lu.assertEquals(weir.capture { "taskset", "-c", core, command.weir, "-e", "print(require('weir').cores)" }, "1\n")
end

suite.run()
