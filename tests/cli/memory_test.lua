-- At the memory cap: which task fails, and that nothing stays broken afterwards.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local PRELUDE = [[
  local _, CAP = weir.memory()
  local function text(size) return ("x"):rep(size) end
  local function outcome(task)
    local ok, err = task:result()
    return ok and "done" or err.kind
  end

  ---Adds this share of the cap to `holder`, in pieces. With `pause`, it sleeps after each.
  local function hoard(holder, share, pause)
    for _ = 1, share * 200 do
      holder.kept = { holder.kept, text(CAP // 200) }
      if pause then weir.sleep(pause) end
    end
    return holder
  end

  local ballast = { kept = false }
  local function add_crumb() ballast.kept = { ballast.kept } end
  local function add_grain(grains, index) grains[index] = tostring(-index) end
  local function fill()
    local grains = { text(64):byte(1, -1) }
    ballast.kept = { ballast.kept, grains }
    repeat until not pcall(add_crumb)
    for index = 1, #grains do
      if not pcall(add_grain, grains, index) then break end
    end
  end
  local function leak() ballast.kept = { ballast.kept, text(2000) } end

  ---Calls `meanwhile` with no byte free, and no task to blame: those that have filled the memory have ended.
  local function exhaust(meanwhile, ...)
    local function step() return weir.spawn(leak):result() end
    repeat local called, ok = pcall(step) until not (called and ok)
    pcall(fill)
    pcall(meanwhile, ...)
    ballast.kept = false
    collectgarbage()
  end
]]

---What a script prints on virtual time, under a cap of 4 MiB.
local function output(source, status)
  local result = command.script(PRELUDE .. source, "--memory", "4M", "--virtual-time")
  lu.assertTrue(result.code == (status or 0), result.stderr)
  return result.stdout, result.stderr
end

TestBlame = {}

function TestBlame.test_a_parked_hog_fails_and_not_the_tasks_that_allocate_next()
  local source = [[
    local hog = weir.spawn(function()
      weir.defer(function() print("cleanup", #text(50000)) end)
      local _ = hoard({}, 0.8)
      print(select(2, pcall(weir.sleep, "1h")).kind)
    end)
    local q <close> = weir.queue { limit = 100 }
    for _ = 1, 500 do q:push(function() local _ = text(10000) weir.sleep(1) end) end
    q:wait()
    print(q:stats().done, outcome(hog), weir.now() < 3600)]]
  lu.assertEquals(output(source), "memory\ncleanup\t50000\n500\tmemory\ttrue\n")
end

function TestBlame.test_the_hog_is_found_wherever_it_keeps_its_memory()
  local source = [[
    local function nap() weir.sleep(10) end
    local function in_arguments(...) nap() end
    local function in_a_closure() local kept = hoard({}, 0.6) return function() return kept end end
    for _, keep in ipairs {
      function() in_arguments(hoard({}, 0.6)) end,
      function() weir.defer(in_a_closure()) nap() end,
      function() local _ = { [hoard({}, 0.6)] = true } nap() end,
      function() local _ = setmetatable({}, hoard({}, 0.6)) nap() end,
      function() local _ = coroutine.create(in_a_closure()) nap() end,
      function() coroutine.wrap(function() local _ = hoard({}, 0.6) nap() end)() end,
    } do
      collectgarbage()
      local hog = weir.spawn(keep)
      local other = weir.spawn { function() hoard({}, 0.4, 0.01) end, delay = 1 }
      io.write(outcome(hog), " ", outcome(other), "\n")
    end]]
  lu.assertEquals(output(source), ("memory done\n"):rep(6))
end

function TestBlame.test_what_several_tasks_can_reach_counts_against_none_of_them()
  local source = [[
    local readers, hog = {}, nil
    do
      local common = hoard({}, 0.55)
      for i = 1, 2 do readers[i] = weir.spawn(function() weir.sleep(10) return common ~= nil end) end
    end
    hog = weir.spawn(function() hoard({}, 1, 0.01) end)
    print(outcome(hog), outcome(readers[1]), outcome(readers[2]))]]
  lu.assertEquals(output(source), "memory\tdone\tdone\n")
end

function TestBlame.test_main_may_ask_for_much_at_once_while_a_hog_is_parked()
  local source = [[
    local hog = weir.spawn(function() local _ = hoard({}, 0.85) weir.sleep(10) end)
    weir.sleep(1)
    local kept = text(CAP // 5)
    print(#kept == CAP // 5, outcome(hog))]]
  lu.assertEquals(output(source), "true\tmemory\n")
end

function TestBlame.test_a_hog_that_fills_a_global_table_fails_and_the_others_go_on()
  local source = [[
    cache = {}
    local hog = weir.spawn(function() hoard(cache, 2, 0.1) end)
    local bystander = weir.spawn(function() local _ = hoard({}, 0.1) weir.sleep(100) end)
    for _ = 1, 300 do
      weir.push(function(_) weir.sleep(0.1) end, text(30000)):await()
    end
    print(outcome(hog), outcome(bystander))]]
  lu.assertEquals(output(source), "memory\tdone\n")
end

function TestBlame.test_main_as_the_hog_fails_alone()
  local source = [[
    local tasks = {}
    for i = 1, 5 do
      tasks[i] = weir.spawn(function() for _ = 1, 300 do local _ = text(40000) weir.sleep(0.1) end end)
    end
    print(pcall(hoard, {}, 2, 0.1))
    for _, task in ipairs(tasks) do io.write(outcome(task), " ") end]]
  lu.assertEquals(output(source), "false\tnot enough memory\n" .. ("done "):rep(5))
end

function TestBlame.test_main_that_holds_the_most_is_spared_when_a_task_fills_the_rest()
  local source = [[
    local kept = hoard({}, 0.6)
    local hog = weir.spawn(function() hoard({}, 1, 0.1) end)
    while hog.state ~= "failed" do
      local _ = text(60000)
      weir.sleep(0.1)
    end
    print(outcome(hog), kept ~= nil)]]
  lu.assertEquals(output(source), "memory\ttrue\n")
end

function TestBlame.test_among_many_small_holders_the_largest_fail()
  local source = [[
    local function hold(size) local _ = text(size) weir.sleep(10) end
    local small, large = {}, {}
    for i = 1, 20 do large[i] = weir.spawn(hold, 100000) end
    for i = 1, 80 do small[i] = weir.spawn({ hold, delay = i / 100 }, 25000) end
    local function failures(tasks)
      local count = 0
      for _, task in ipairs(tasks) do count = count + (outcome(task) == "memory" and 1 or 0) end
      return count
    end
    local failed = failures(large)
    print(failures(small), failed > 0 and failed < 10)]]
  lu.assertEquals(output(source), "0\ttrue\n")
end

function TestBlame.test_the_failures_of_each_take_bounded_memory()
  local source = [[
    local read = 0
    local function items()
      read = read + 1
      if read % 500 == 0 then weir.sleep(1) end
      return read <= 30000 and read or nil
    end
    local _, err = pcall(weir.each, items, function() error("no", 0) end)
    weir.wait()
    print(err.count, #err.errors, err.cause)]]
  lu.assertEquals(output(source), "30000\t100\tno\n")
end

function TestBlame.test_a_hog_that_cannot_be_stopped_leaves_the_overdraft_bounded()
  local source = [[
    local hog = weir.spawn(weir.shield, function() local _ = hoard({}, 0.85) weir.sleep(10) end)
    weir.sleep(1)
    local holder, most = {}, 0
    while pcall(hoard, holder, 0.005) do most = weir.memory() end
    holder = nil
    print(most > CAP, most <= 1.5 * CAP, outcome(hog))]]
  lu.assertEquals(output(source), "true\ttrue\tmemory\n")
end

function TestBlame.test_a_hog_that_copies_a_huge_string_gets_no_lasting_overdraft()
  local source = [[
    local kept, piece = "", text(CAP // 100)
    print(outcome(weir.spawn(function() while true do kept = kept .. piece end end)), #kept < 0.55 * CAP)]]
  lu.assertEquals(output(source), "memory\ttrue\n")
end

TestRecovery = {}

function TestRecovery.test_schedules_go_on_and_repeat_no_run()
  local source = [[
    local runs, last_tick, is_repeated = 0, 0, false
    local every = weir.every(60, function() runs = runs + 1 end)
    local cron = weir.cron("* * * * *", function(tick)
      is_repeated, last_tick = is_repeated or tick == last_tick, tick
    end)
    weir.sleep(90)
    exhaust(weir.sleep, 120)
    weir.sleep(1)
    runs = 0
    weir.sleep(180)
    print(every.state, cron.state, runs, weir.time() - last_tick <= 60, is_repeated)
    os.exit(0)]]
  lu.assertEquals(output(source), "running\trunning\t3\ttrue\tfalse\n")
end

function TestRecovery.test_a_signal_handler_answers_once_there_is_memory()
  local source = [[
    local calls = weir.channel(9)
    local handler = weir.signal("USR2", function() calls:send(true) end)
    local sender = io.popen("read _; kill -s USR2 $PPID", "w")
    weir.yield()
    exhaust(function() sender:close() weir.sleep(1) weir.sleep(1) end)
    print(weir.timeout(1, calls), handler.state)
    os.exit(0)]]
  lu.assertEquals(output(source), "true\trunning\n")
end

function TestRecovery.test_a_task_that_fails_at_the_cap_still_wakes_those_that_wait_for_its_permit()
  local source = [[
    local semaphore = weir.semaphore(1)
    local hog = weir.spawn(function()
      local _ <close> = semaphore:acquire()
      weir.sleep(1)
      while true do add_crumb() end
    end)
    weir.yield()
    weir.timeout(5, semaphore.acquire, semaphore)
    ballast.kept = false
    print(outcome(hog), weir.now())]]
  lu.assertEquals(output(source), "memory\t1.0\n")
end

function TestRecovery.test_an_observer_misses_an_event_and_stays_on()
  local source = [[
    local seen = 0
    weir.observe(function()
      seen = seen + 1
      if seen == 1 then text(CAP) end
    end, { events = { "done" } })
    for _ = 1, 3 do weir.spawn(type, 1):await() end
    weir.yield()
    print(seen)]]
  lu.assertEquals({ output(source, 1) }, { "3\n", "weir: 1 events were dropped for lack of memory\n" })
end

function TestRecovery.test_an_etcd_lease_is_renewed_again()
  local server <close> = require("support.etcd").start(1)
  local source = [[
    local cluster, gate = weir.etcd.connect(%q), weir.channel()
    local holder = weir.spawn(cluster.lock, cluster, "a", function() gate:receive() end, { ttl = "5s" })
    repeat weir.sleep(0.01) until weir.dump():find "etcd watch"
    exhaust(weir.sleep, 1.5) -- a renewal is due each second
    weir.sleep(5)
    gate:close()
    print(outcome(holder))]]
  local result = command.script(PRELUDE .. source:format(server.url), "--memory", "4M")
  lu.assertEquals(result.stdout, "done\n", result.stderr)
end

function TestRecovery.test_a_stores_worker_goes_on_and_loses_no_job()
  local source = [[
    local q = weir.jobs.open(%q):queue "q"
    local function work() weir.sleep(1) end
    for i = 1, 12 do q:push({ "work", retry = { retries = 1000, delay = 1, jitter = 0 } }, i) end
    local worker = weir.spawn(q.work, q, { work = work }, { limit = 2, until_empty = true })
    weir.sleep(1.5)
    exhaust(weir.sleep, 2)
    print(outcome(worker), q:stats().done)
    os.exit(0)]]
  lu.assertEquals(output(source:format(weir.fs.tempdir() .. "/jobs.db")), "done\t12\n")
end

function TestRecovery.test_a_coroutine_that_cannot_be_resumed_is_only_an_error()
  local source = [[
    local ended, failed = coroutine.create(type), coroutine.create(error)
    coroutine.resume(ended, 1)
    coroutine.resume(failed)
    coroutine.wrap(function()
      local running = coroutine.running()
      for _, other in ipairs { ended, failed, running } do
        pcall(function() while not coroutine.resume(other) do add_crumb() end end)
        ballast.kept = false
        print((coroutine.resume(other)))
      end
    end)()]]
  lu.assertEquals(output(source), ("false\n"):rep(3))
end

suite.run()
