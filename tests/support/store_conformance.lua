-- What every kind of job store must do. It holds on the real clock too, but only the virtual one is held to be prompt.
local lose_worker = require "support.lose_worker"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses = suite.raises, suite.refuses
local Client, head = suite.private "weir.jobs.store.client", suite.private "weir.jobs.head"
local is_virtual = suite.private("weir.core").virtual_time

local TICK = 0.05

local function assert_ticks(seconds, ticks)
  lu.assertTrue(seconds > (ticks - 0.5) * TICK, ("after only %gs"):format(seconds))
  if is_virtual then lu.assertAlmostEquals(seconds, ticks * TICK, 1e-4) end
end

local function counts(q)
  local stats, parts = q:stats(), {}
  for name in ("waiting running done failed cancelled retried"):gmatch "%S+" do
    if stats[name] ~= 0 then table.insert(parts, ("%s=%d"):format(name, stats[name])) end
  end
  return table.concat(parts, " ")
end

local function drain(q, handlers, limit) q:work(handlers, { until_empty = true, limit = limit }) end

---The arguments of the jobs called "note", in the order in which they start.
local function order_of(q, limit)
  local seen = {}
  drain(q, { note = function(name) table.insert(seen, name) end }, limit or 1)
  return table.concat(seen, " ")
end

---`new_address()` gives that of an empty store.
return function(new_address)
  local function open(address)
    local store = weir.jobs.open(address or new_address())
    weir.defer(function() store:close() end)
    return store
  end

  ---The same queue through two connections, as two processes would have it.
  local function two_views(options)
    local address = new_address()
    return open(address):queue("q", options), open(address):queue "q", address
  end

  ---A worker that does only as it is told. With `dies`, its lease is over as soon as it has claimed.
  local function puppet(address, dies)
    local client = Client.open(address, false)
    weir.defer(function() client:close() end)
    local self = { name = "w" .. client.id, held = {} }
    function self.call(op, request)
      request.worker = self.name
      return client:call(op, "q", request)
    end
    function self.claim(most)
      local names = {}
      for i, job in ipairs(self.call("claim", { most = most, holding = #self.held }).jobs) do
        names[i], self.held[#self.held + 1] = head.unpack(job.head).name, job
      end
      if dies then lose_worker(client, "q", self.name) end
      return table.concat(names, " ")
    end
    self.call("register", { lease = 60, handlers = "" })
    return self
  end

  local tests = {}

  function tests.test_a_job_goes_from_a_producer_to_a_worker_and_its_results_back()
    local producer, worker = two_views()
    local task = producer:push("echo", 1, nil, { k = 2.0 }, "\0\255")
    lu.assertEquals({ task.state, task.name, task.attempts, #worker }, { "waiting", "echo", 0, 1 })
    local results = weir.all {
      function() return table.pack(task:await()) end,
      function()
        drain(worker, { echo = function(...) return ... end })
      end,
    }
    lu.assertEquals(results[1], table.pack(1, nil, { k = 2.0 }, "\0\255"))
    lu.assertEquals({ worker:get(task.id).state, task.attempts, worker:stats().bytes }, { "done", 1, 0 })
    lu.assertNil(worker:get(task.id + 1))
    lu.assertEquals(counts(producer), "done=1")
  end

  function tests.test_queues_are_apart()
    local store = open()
    local a, b = store:queue "a", store:queue "b {x}:é"
    local task = a:push({ "note", unique = "u" }, "a")
    lu.assertNil(b:get(task.id))
    b:push({ "note", unique = "u" }, "b")
    lu.assertEquals({ order_of(b), order_of(a) }, { "b", "a" })
  end

  function tests.test_order()
    for _, key in ipairs { false, "k" } do
      local q = open():queue "q"
      for _, job in ipairs { { "low", -1 << 31 }, { "a", 0 }, { "high", (1 << 31) - 1 }, { "b", 0 }, { "mid", 5 } } do
        q:push({ "note", priority = job[2], key = key or nil }, job[1])
      end
      q:unshift({ "note", priority = -9, key = key or nil }, "second")
      q:unshift("note", "first")
      lu.assertEquals(order_of(q, 7), "first second high mid a b low")
    end
  end

  function tests.test_delay()
    local q, began = open():queue "q", weir.now()
    q:push({ "note", delay = 8 * TICK }, "late")
    q:push("note", "early")
    lu.assertEquals(order_of(q), "early late")
    assert_ticks(weir.now() - began, 8)
  end

  function tests.test_unique()
    local q, other = two_views { capacity = 1 }
    local first = q:push({ "note", unique = "u" }, "first")
    lu.assertEquals(other:push({ "note", unique = "u" }, "second").id, first.id)
    lu.assertEquals(order_of(q), "first")
    lu.assertTrue(q:push({ "note", unique = "u" }, "third") == first)
    lu.assertEquals(counts(q), "done=1")
  end

  function tests.test_a_cancelled_job_frees_its_unique()
    local q = open():queue "q"
    local first = q:push({ "note", unique = "u" }, "first")
    first:cancel()
    q:push({ "note", unique = "u" }, "second")
    lu.assertEquals({ order_of(q), first.state }, { "second", "cancelled" })
  end

  function tests.test_giving_up_a_failed_job_does_not_restart_its_keep()
    local q, _, address = two_views { keep = 10 * TICK }
    local task = q:push "error"
    drain(q, { error = error })
    weir.sleep(6 * TICK)
    local client <close> = Client.open(address, false)
    client:call("cancel", "q", { id = task.id, even_failed = true })
    weir.sleep(5 * TICK)
    lu.assertNil(task.state)
  end

  function tests.test_a_job_that_is_retried_keeps_its_keys_place()
    local q, seen = open():queue("q", { key_limit = 1 }), {}
    q:push_all({ "create", "update", "delete" }, { "note", key = "k", retry = { retries = 1, delay = TICK } })
    drain(q, {
      note = function(name)
        table.insert(seen, name)
        assert(#seen > 1)
      end,
    })
    lu.assertEquals(seen, { "create", "create", "update", "delete" })
  end

  function tests.test_a_worker_leaves_the_jobs_that_it_has_no_handler_for()
    local q = open():queue "q"
    local absent, chain = q:push("new", "a"), q:push({ "note", "newer" }, "b")
    q:push("note", "c")
    local err = raises("failed", order_of, q)
    lu.assertStrContains(err.message, "has no handler called 'new' or 'newer', and only such jobs are left")
    lu.assertEquals({ counts(q), absent.attempts }, { "waiting=2 done=1", 0 })
    drain(q, { new = string.upper, newer = function() return "went on" end })
    lu.assertEquals({ absent:await(), absent.attempts, chain:await() }, { "A", 1, "went on" })
  end

  function tests.test_events_have_a_jobs_real_attempts_and_wait()
    local q, seen = open():queue "q", {}
    q:push { "slip", retry = { retries = 1, delay = 0 } }
    weir.sleep(4 * TICK)
    local observer <close> = weir.observe(function(event)
      if event.name == "slip" then table.insert(seen, event) end
    end, { events = { "start", "failed" } })
    drain(q, { slip = error })
    observer:close()
    assert_ticks(seen[1].waited, 4)
    lu.assertEquals({ seen[#seen].event, seen[#seen].attempt }, { "failed", 2 })
  end

  -- A store may read the next jobs while the worker runs these.
  function tests.test_a_worker_amid_a_backlog_sees_each_change_to_it()
    for _, is_own_store in ipairs { true, false } do
      local address = new_address()
      local q, seen = open(address):queue "q", {}
      local other, tasks = is_own_store and q or open(address):queue "q", {}
      for i = 1, 12 do
        tasks[i] = other:push("note", i)
      end
      local function note(i)
        table.insert(seen, i)
        if i == 4 then other:push({ "note", priority = 1 }, "urgent") end
        if i == 8 then tasks[9]:cancel() end
      end
      drain(q, { note = note }, 1)
      lu.assertEquals(table.concat(seen, " "), "1 2 3 4 urgent 5 6 7 8 10 11 12")
    end
  end

  function tests.test_keep()
    local q = open():queue("q", { keep = 10 * TICK })
    local task = q:push { "note", unique = "u" }
    order_of(q)
    lu.assertEquals(task.state, "done")
    weir.sleep(11 * TICK)
    lu.assertNil(task.state)
    raises("closed", task.await, task)
    lu.assertNotEquals(q:push({ "note", unique = "u" }).id, task.id)
    lu.assertEquals(counts(q), "waiting=1 done=1")
  end

  function tests.test_a_retry_goes_on_from_the_step_that_failed()
    local q, calls, began = open():queue "q", {}, weir.now()
    local task = q:push({ "a", { "b", "c" }, retry = { retries = 2, delay = TICK, jitter = 0 } }, 1)
    local function step(name)
      return function(n)
        table.insert(calls, name .. n)
        return name == "c" and #calls < 5 and error "no" or n + 1
      end
    end
    drain(q, { a = step "a", b = step "b", c = step "c" })
    lu.assertEquals({ table.concat(calls, " "), task:await(), task.attempts }, { "a1 b2 c3 c3 c3", 4, 3 })
    assert_ticks(weir.now() - began, 3)
    lu.assertEquals({ counts(q), q:stats().bytes }, { "done=1 retried=2", 0 })
  end

  function tests.test_an_inner_step_has_its_own_retries()
    local q, calls = open():queue "q", 0
    local task = q:push { { "slow", timeout = TICK, retry = { retries = 1, delay = 0 } } }
    drain(q, {
      slow = function()
        calls = calls + 1
        weir.sleep(calls == 1 and 60 or 0)
      end,
    })
    lu.assertEquals({ task.state, task.attempts, calls }, { "done", 1, 2 })
  end

  function tests.test_failures_are_kept_with_their_errors()
    local q = open():queue "q"
    local retry = { retries = 1, delay = 0 }
    local function push(name, ...)
      return q:push({ name, retry = retry, timeout = name == "sleep" and TICK or nil }, ...)
    end
    local tasks = {
      push("error", { code = 7 }),
      push("error", { retryable = false }),
      push("sleep", 60),
      push "closure",
      push "odd",
    }
    drain(q, {
      error = function(err) error(err) end,
      sleep = weir.sleep,
      closure = function() return print end,
      odd = function() error { message = "odd", code = 8, callback = print } end,
    })
    local errors, attempts = {}, {}
    for i, task in ipairs(tasks) do
      errors[i], attempts[i] = select(2, task:result()), task.attempts
    end
    lu.assertEquals(attempts, { 2, 1, 2, 1, 2 })
    lu.assertEquals(
      { errors[1], errors[3].kind, errors[5].code, tostring(errors[5]) },
      { { code = 7 }, "timeout", 8, "odd" }
    )
    lu.assertStrContains(errors[4], "cannot store a function, at result 1")
    lu.assertStrContains(tasks[1].traceback, "store_conformance.lua")
    lu.assertEquals(counts(q), "failed=5 retried=3")
  end

  function tests.test_limits_hold_across_workers()
    local a, b = two_views { limit = 5, key_limit = 2 }
    local running, most, last = { all = 0, 0, 0, 0, 0 }, { all = 0, 0, 0, 0, 0 }, {}
    local items = {}
    for i = 1, 40 do
      items[i] = { key = i <= 16 and 1 or i % 3 + 2, number = i }
    end
    a:push_all(items, { "work", key = function(item) return item.key end })
    local function work(item)
      if is_virtual then lu.assertTrue(item.number > (last[item.key] or 0) - 2) end
      last[item.key] = item.number
      for _, name in ipairs { "all", item.key } do
        running[name] = running[name] + 1
        most[name] = math.max(most[name], running[name])
      end
      weir.sleep(TICK)
      running.all, running[item.key] = running.all - 1, running[item.key] - 1
    end
    weir.all { function() drain(a, { work = work }, 3) end, function() drain(b, { work = work }, 4) end }
    lu.assertEquals({ most.all, math.max(table.unpack(most)), counts(a) }, { 5, 2, "done=40" })
  end

  function tests.test_a_blocked_key_holds_up_no_other()
    local q, _, address = two_views { key_limit = 1 }
    for _, name in ipairs { "a1", "a2", "a3", "b1", "b2" } do
      q:push { name, key = name:sub(1, 1) }
    end
    q:push "plain"
    local worker = puppet(address)
    lu.assertEquals({ worker.claim(9), worker.claim(9) }, { "a1 b1 plain", "" })
    open(address):queue("q", { key_limit = 2 })
    lu.assertEquals(worker.claim(9), "a2 b2")
  end

  function tests.test_the_rate_holds_across_workers()
    local a, b = two_views { rate = 1 / TICK }
    a:push_all({ 1, 2, 3, 4, 5, 6, 7 }, "note")
    local began, last = weir.now(), nil
    local handlers = { note = function() last = weir.now() end }
    weir.all { function() drain(a, handlers) end, function() drain(b, handlers) end }
    assert_ticks(last - began, 6)
  end

  function tests.test_retry_after_holds_back_the_key_or_the_queue()
    for _, key in ipairs { false, "k" } do
      local q, starts, began = open():queue "q", {}, weir.now()
      q:push { "busy", key = key or nil }
      q:push({ "note", key = key or nil }, "same")
      q:push({ "note", key = "other" }, "other")
      drain(q, {
        busy = function() error { retry_after = 8 * TICK } end,
        note = function(name) starts[name] = weir.now() - began end,
      }, 1)
      assert_ticks(starts.same, 8)
      assert_ticks(starts.other, key and 0 or 8)
    end
  end

  function tests.test_resume_ends_a_hold()
    local q = open():queue "q"
    q:push { "busy", key = "k" }
    q:push "busy"
    drain(q, { busy = function() error { retry_after = 3600 } end })
    lu.assertAlmostEquals(q:stats().held, 3600, 60)
    q:push({ "note", key = "k" }, "free")
    q:resume()
    lu.assertEquals({ order_of(q), q:stats().held }, { "free", 0 })
  end

  function tests.test_what_holds_a_queue_back_is_named()
    local address = new_address()
    local store = open(address)
    local client <close> = Client.open(address, false)
    local handlers = { stay = function() weir.sleep "1h" end, busy = function() error { retry_after = 3600 } end }
    for name, case in pairs {
      limit = { { limit = 1 }, "stay" },
      key_limit = { { key_limit = 1, key_rate = 1000 }, { "stay", key = "k" } },
      key_rate = { { key_rate = "1/h" }, { "stay", key = "k" } },
      rate = { { rate = "1/h", quota = "5/h" }, "stay" },
      quota = { { rate = 1000, quota = "1/h" }, "stay" },
      retry_after = { { limit = 1 }, "busy" },
      ["retry_after of a key"] = { { key_limit = 1 }, { "busy", key = "k" } },
      workers = { {}, "stay", 1 },
      handler = { {}, "unknown" },
    } do
      local q = store:queue(name, case[1])
      local function held_by() return client:call("stats", name, { with_bound = true }).bound.held_by end
      q:push_all({ 1, 2 }, case[2])
      lu.assertEquals(held_by(), "no_worker")
      local worker = weir.spawn(q.work, q, handlers, { limit = case[3] or 3 })
      weir.timeout(30, function()
        repeat
          weir.sleep(TICK)
        until held_by() == name:match "%S+" and (name == "handler" or q:stats().running + q:stats().failed == 1)
      end)
      worker:cancel()
      worker:result()
    end
  end

  function tests.test_large_values_and_hostile_errors()
    local q, large = open():queue "q", ("x"):rep(100000)
    local deep = {}
    for _ = 1, 199 do
      deep = { deep }
    end
    local tasks = { q:push("upper", large), q:push("error", large), q:push { "strict", retry = 1 }, q:push "deep" }
    drain(q, {
      upper = string.upper,
      error = function(text) error { #text } end,
      strict = function() error(setmetatable({}, { __index = error })) end,
      deep = function() error { deep = deep } end,
    })
    lu.assertEquals({ weir.all { tasks[1] }, select(2, tasks[2]:result()) }, { { large:upper() }, { 100000 } })
    lu.assertStrContains(tasks[2].traceback, "store_conformance.lua")
    lu.assertEquals(counts(q), "done=1 failed=3")
  end

  function tests.test_pause()
    local a, b = two_views()
    a:pause()
    local task = a:push "note"
    raises("timeout", weir.timeout, 3 * TICK, order_of, b)
    lu.assertEquals({ task.state, b:stats().paused }, { "waiting", true })
    weir.all { function() order_of(b) end, function() a:resume() end }
    lu.assertEquals(task.state, "done")
  end

  function tests.test_capacity()
    local q = open():queue("q", { capacity = 2 })
    local most = 0
    q:push_all({ 1, 2 }, "fan")
    raises("timeout", weir.timeout, 3 * TICK, q.push, q, "note")
    lu.assertEquals(counts(q), "waiting=2")
    drain(q, { fan = function() q:push_all({ 1, 2, 3 }, "note") end, note = type }, 1)
    local worker = weir.spawn(q.work, q, { note = function() most = math.max(most, q:stats().waiting) end })
    lu.assertEquals(q:push_all({ 1, 2, 3, 4, 5, 6, 7, 8, 9 }, "note"), 9)
    q:push("note"):await()
    worker:cancel()
    worker:result()
    lu.assertTrue(most <= 2)
  end

  function tests.test_settings_that_are_not_given_stay()
    local store = open()
    store:queue("q", { limit = 4 })
    lu.assertEquals(store:queue("q", { capacity = 9 }):stats().limit, 4)
    lu.assertEquals(store:queue("q", { limit = math.huge }):stats().limit, math.huge)
  end

  function tests.test_cancel()
    local q, worker = two_views { key_limit = 1 }
    local started, cleaned = weir.channel(), false
    local running, waiting, after =
      q:push { "hang", key = "k" }, q:push { "hang", key = "k" }, q:push { "hang", key = "k" }
    local function hang()
      if cleaned then return "ran" end
      weir.defer(function() cleaned = true end)
      started:send(true)
      weir.sleep "1h"
    end
    weir.all {
      function() drain(worker, { hang = hang }) end,
      function()
        started:receive()
        waiting:cancel()
        running:cancel()
        raises("cancelled", running.await, running)
        lu.assertTrue(cleaned)
      end,
    }
    after:cancel()
    lu.assertEquals({ waiting.state, after:await(), counts(q) }, { "cancelled", "ran", "done=1 cancelled=2" })
  end

  function tests.test_a_cancelled_worker_gives_its_jobs_back_in_place()
    local q, started = open():queue "q", weir.channel()
    local task = q:push({ "first", "note" }, "a")
    q:push("note", "b")
    local function hang()
      started:send(true)
      weir.sleep "1h"
    end
    weir.race { started, function() drain(q, { first = string.upper, note = hang }, 1) end }
    lu.assertEquals({ counts(q), task.attempts, order_of(q) }, { "waiting=2", 0, "A b" })
  end

  function tests.test_no_moment_of_cancelling_a_worker_costs_a_job()
    local q = open():queue "q"
    q:push_all({ 1, 2, 3 }, "hang")
    for yields = 0, 12 do
      local started = weir.channel(3)
      local worker = weir.spawn(q.work, q, { hang = function() return started:send(true), weir.sleep "1h" end })
      started:receive()
      q:resume()
      for _ = 1, yields do
        weir.yield()
      end
      worker:cancel()
      worker:result()
      lu.assertEquals(counts(q), "waiting=3")
    end
  end

  function tests.test_a_lost_workers_jobs_return_and_its_results_are_refused()
    local q, _, address = two_views { limit = 1 }
    local task = q:push("note", "again")
    local lost = puppet(address, true)
    lu.assertEquals({ lost.claim(1), counts(q) }, { "note", "waiting=1" })
    local next_holder = puppet(address)
    lu.assertEquals(next_holder.claim(1), "note")
    local job = lost.held[1]
    local late = { reports = { { id = job.id, token = job.token } }, holding = 0, most = 0 }
    lu.assertEquals(lost.call("claim", late), { lost = true })
    lu.assertFalse(lost.call("advance", { id = job.id, token = job.token, head = job.head, arguments = "\0" }))
    lu.assertFalse(lost.call("renew", { lease = 60 }))
    puppet(address).call("claim", late)
    next_holder.call("deregister", {})
    lu.assertEquals({ order_of(q), task.attempts }, { "again", 2 })
  end

  function tests.test_a_job_that_kills_its_workers_fails_alone()
    local q, _, address = two_views()
    local poison, neighbour, claims = q:push "poison", q:push "neighbour", {}
    for round = 1, 5 do
      claims[round] = puppet(address, true).claim(9)
    end
    lu.assertEquals(claims, { "poison neighbour", "poison neighbour", "poison", "poison", "poison" })
    lu.assertStrContains(tostring(raises("failed", poison.await, poison)), "its worker died or froze 5 times")
    drain(q, { neighbour = os.clock })
    lu.assertEquals(neighbour.state, "done")
  end

  local function clear_suspects()
    local q, _, address = two_views()
    q:push_all({ 1, 2, 3 }, "meet")
    for _ = 1, 2 do
      puppet(address, true).claim(9)
    end
    local running, all_there = 0, weir.channel(1)
    local function meet()
      running = running + 1
      if running == 3 then all_there:close() end
      all_there:receive()
    end
    weir.timeout("1m", q.work, q, { meet = meet }, { lease = 0.3, until_empty = true })
    lu.assertEquals(counts(q), "done=3")
  end

  -- Leases go by the real clock.
  tests.test_jobs_that_were_kept_apart_run_together_after_a_few_leases = not is_virtual and clear_suspects or nil

  function tests.test_list_retry_and_purge()
    local q, _, address = two_views()
    q:push_all({ 1, 2, 3, 4, 5 }, { "double", "check" })
    drain(q, { double = function(n) return 2 * n end, check = function(n) assert(n == 4) end })
    local client <close>, ids, page = Client.open(address, false), {}, {}
    repeat
      page = client:call("list", "q", { state = "failed", most = 3, cursor = page.cursor })
      for _, job in ipairs(page.jobs) do
        table.insert(ids, job.id)
      end
    until not page.cursor
    table.sort(ids)
    lu.assertEquals({ #ids, client:call "queues" }, { 4, { "q" } })
    lu.assertTrue(client:call("retry", "q", { id = ids[4] }))
    lu.assertFalse(client:call("retry", "q", { id = ids[4] }))
    lu.assertEquals(head.unpack(client:call("list", "q", { state = "waiting", most = 3 }).jobs[1].head).step, 2)
    drain(q, { check = tostring })
    lu.assertEquals({ q:get(ids[4]):await(), counts(q) }, { "10", "done=2 failed=3" })
    for _, removed in ipairs { 2, 1 } do
      lu.assertEquals(client:call("purge", "q", { state = "failed", most = 2 }), removed)
    end
    lu.assertEquals(counts(q), "done=2")
  end

  function tests.test_drop()
    local q, _, address = two_views()
    local dependent = open(address):queue("other"):push { "note", needs = { q:push { "note", delay = 60 } } }
    q:push("note"):cancel()
    q:cron("nightly", "@daily", "note")
    local client <close>, worker, removed = Client.open(address, false), puppet(address), 0
    lu.assertTrue(client:call("drop", "q").has_workers)
    worker.call("deregister", {})
    repeat
      local reply = client:call("drop", "q")
      removed = removed + reply.removed
    until reply.is_gone
    lu.assertEquals({ removed, client:call "queues", dependent.state }, { 2, { "other" }, "cancelled" })
  end

  function tests.test_push_all_in_batches()
    local q, i, sum = open():queue("q", { keep = 0 }), 0, 0
    local function source()
      i = i + 1
      return i <= 2500 and i or error("the source broke", 0)
    end
    lu.assertErrorMsgEquals("the source broke", q.push_all, q, source, "add")
    drain(q, { add = function(n) sum = sum + n end }, math.huge)
    lu.assertEquals({ sum, counts(q), q:push_all({}, "add") }, { 2500 * 2501 // 2, "done=2500", 0 })
  end

  function tests.test_push_all_does_not_wait_for_a_slow_source()
    local q, items = open():queue "q", weir.channel()
    weir.race {
      function() q:push_all(items, "finish") end,
      function()
        q:work { finish = function() items:close() end }
      end,
      function()
        items:send(1)
        weir.sleep "1h"
      end,
    }
    raises("closed", items.send, items, 2)
  end

  function tests.test_closing_stops_workers_and_refuses_calls()
    local store = open()
    local q = store:queue "q"
    local task, worker = q:push "note", weir.spawn(q.work, q, { note = function() store:close() end })
    lu.assertStrContains(select(2, task:result()), "a handler cannot close its own store")
    store:close()
    raises("closed", worker.await, worker)
    raises("closed", q.push, q, "note")
    raises("closed", task.await, task)
  end

  function tests.test_misuse()
    local store = open()
    local q = store:queue "q"
    refuses("bad stored job: expected the name of a handler", q.push, q, print)
    refuses("bad stored job", q.push, q, { "a", nil, "c" })
    refuses("it has no steps", q.push, q, {})
    refuses("'uniq'", q.push, q, { "a", uniq = "u" })
    refuses("'delay'", q.push, q, { { "a", delay = 1 } })
    refuses("bad retry.when", q.push, q, { "a", retry = { retries = 1, when = print } })
    refuses("bad priority", q.push, q, { "a", priority = 1 << 31 })
    refuses("bad key", q.push, q, { "a", key = {} })
    refuses("cannot store a function, at argument 2.f", q.push, q, "a", 1, { f = print })
    refuses("at argument 1 (in item 1)", q.push_all, q, { print }, "a")
    refuses("'deadline' is not for stored jobs", q.push, q, { "a", deadline = 1 })
    refuses("'burst' is not for stored queues", store.queue, store, "q", { burst = 2 })
    refuses("bad queue name", store.queue, store, "")
    refuses("bad limit", store.queue, store, "q", { limit = 0 })
    refuses("bad rate", store.queue, store, "q", { rate = "fast" })
    refuses("bad handler 'a'", q.work, q, { a = 1 })
    refuses("bad handlers", q.work, q, { print })
    refuses("bad lease", q.work, q, {}, { lease = 0 })
    refuses("with ':'", q.push, "a")
    lu.assertEquals(counts(q), "")
  end

  return tests
end
