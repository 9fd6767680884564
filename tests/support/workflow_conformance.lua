-- What workflows must do on every kind of job store: one test or more for each line of docs/workflows.md. It needs
-- virtual time.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local Client, view = suite.private "weir.jobs.store.client", suite.private "weir.jobs.view"
local current, raises, refuses, step = weir.jobs.current, suite.raises, suite.refuses, weir.step

local NO_PAUSE = { retries = 5, delay = 0 }

local function drain(q, handlers, limit) q:work(handlers, { until_empty = true, limit = limit }) end

local function assert_times(log, expected)
  for position, event in ipairs(log) do
    log[position] = event:gsub("@(.*)", function(time) return ("@%g"):format(math.floor(time * 100 + 0.5) / 100) end)
  end
  log:is(expected)
end

local function failure_of(task)
  local ok, err = task:result()
  lu.assertFalse(ok)
  return err
end

local function count_to(last)
  local items = {}
  for i = 1, last do
    items[i] = i
  end
  return items
end

---`new_address()` gives that of an empty store.
return function(new_address)
  local tests, address = {}, nil

  ---A queue in a new store, a timeline, and the store.
  local function open(options)
    address = new_address()
    local store = weir.jobs.open(address)
    weir.defer(function() store:close() end)
    return store:queue("q", options), suite.timeline(), store
  end

  ---As `weir jobs` does it.
  local function operate(op, task)
    local client <close> = Client.open(address, false)
    if op == "show" then return view.whole(client, "q", task.id) end
    return client:call(op, "q", op == "purge" and task or { id = task.id, even_failed = true })
  end

  ---Runs one job with this handler, and returns its task.
  local function run(q, handler, options, ...)
    local job = { "main" }
    for name, value in pairs(options or {}) do
      job[name] = value
    end
    local task = q:push(job, ...)
    drain(q, { main = handler, echo = function(...) return ... end, error = error })
    return task
  end

  function tests.test_the_current_job_is_known_in_branches_and_nowhere_else()
    local q = open()
    local task = run(q, function()
      local job = current()
      lu.assertEquals(
        { weir.all({ current })[1], weir.race { current }, weir.map({ 1 }, current)[1] },
        { job, job, job }
      )
      lu.assertIs(weir.graph({ node = current }).node, job)
      lu.assertNil(weir.spawn(current):await())
      return job.id, job.queue, job.unique, job.attempts, job.token
    end, { unique = "u" })
    local id, queue, unique, attempts, token = task:await()
    lu.assertEquals({ id, queue, unique, attempts, current() }, { task.id, "q", "u", 1 })
    lu.assertNotEquals(run(open(), function() return current().token end):await(), token)
  end

  function tests.test_a_retry_repeats_only_the_step_that_failed()
    local q, log = open()
    local task = run(q, function()
      local none, why = step("nil", function() return log "nil", "an error" end)
      weir.chain { log:job "record", record = "r" }()
      weir.map({ 1 }, { log:job "item", record = "r" })
      weir.push({ log:job "pushed", record = "r" }):await()
      step("slip", function() assert(log "slip" or current().attempts > 1) end)
      return none, why
    end, { retry = NO_PAUSE })
    lu.assertEquals({ task:await() }, { nil, "an error" })
    log:is "nil@0 record@0 item@0 pushed@0 slip@0 slip@0"
  end

  function tests.test_a_retry_inside_the_handler_reuses_its_steps_too()
    local q, log = open()
    local function both()
      step("charge", log:job "charge")
      step("ship", function() assert(log "ship" or #log > 2) end)
    end
    run(q, function()
      weir.chain { both, retry = NO_PAUSE }()
      current():sleep(1)
      step("charge", log:job "again")
    end):await()
    assert_times(log, "charge@0 ship@0 ship@0 again@1")
  end

  function tests.test_steps_go_by_branch_label_and_turn()
    local q, calls = open(), 0
    local function slow(delay)
      calls = calls + 1
      weir.sleep(delay)
      return calls
    end
    local runs, results = 0, {}
    run(q, function()
      runs = runs + 1
      local function branch(position)
        weir.sleep((position + runs) % 2) -- they come in another order each time
        return step("same", slow, 0.1) .. step("same", function() return step("same", slow, 0.1) end, 0.1)
      end
      local nodes =
        { b = function() return branch(1) end, c = function() return branch(2) end, a = runs > 1 and os.clock or nil }
      local all = weir.all { nodes.b, nodes.c }
      local graph = weir.graph(nodes)
      results[runs] = { all, weir.map({ 1, 2 }, branch), graph.b, graph.c, step("same", slow, 0) }
      current():sleep(1)
    end):await()
    lu.assertEquals({ runs, calls, results[2] }, { 2, 13, results[1] })
  end

  function tests.test_a_race_keeps_its_winner()
    local q, log = open()
    local task = run(q, function()
      local winner = weir.race {
        function() return step("slow", log:job("slow", 2)) end,
        function() return step("quick", log:job("quick", 1)) end,
      }
      local plain = weir.race { log:job("loser", 2), function() return weir.sleep(1) or "timer" end }
      current():sleep(10)
      return winner, plain
    end)
    lu.assertEquals({ task:await() }, { "quick", "timer" })
    assert_times(log, "slow@0 quick@0 loser@1")
  end

  function tests.test_a_race_that_leads_to_a_failure_is_run_again()
    local q = open()
    local task = run(q, function()
      local attempts = current().attempts
      return assert(
        weir.race { function() return weir.sleep(3 - attempts) or "fetched" end, function() weir.sleep(1.5) end }
      )
    end, { retry = NO_PAUSE })
    lu.assertEquals(task:await(), "fetched")
  end

  function tests.test_new_code_takes_up_old_jobs()
    local q, log = open()
    local task = q:push "main"
    local function old()
      step("a", log:job "a")
      current():sleep(10)
    end
    raises("timeout", weir.timeout, 5, drain, q, { main = old })
    drain(q, {
      main = function()
        weir.all { function() step("new", log:job "new") end }
        local kept = step("a", error)
        current():sleep "1h"
        return kept
      end,
    })
    lu.assertEquals(task:await(), "a")
    assert_times(log, "a@0 new@10")
    log:at(10)
  end

  function tests.test_a_step_with_other_arguments_halts_the_job_until_a_rollback_or_a_cancel()
    for _, op in ipairs { "retry", "cancel" } do
      local q, log = open()
      local amount, child = 1, nil
      local handlers = { note = function(text) log(text) end, nap = function() current():sleep(100) end }
      function handlers.main()
        current():undo("note", "undone")
        child = current():push(q, "nap")
        pcall(step, "charge", log:job "charge", amount)
        amount = 2
        pcall(current().sleep, current(), 1)
        step("after", log:job "after")
      end
      local task = q:push { "main", retry = 3 }
      raises("timeout", weir.timeout, 10, drain, q, handlers)
      lu.assertStrContains(tostring(failure_of(task)), "the step 'step charge#1' was kept with other arguments")
      lu.assertEquals({ task.attempts, child.state }, { 1, "waiting" })
      amount = 1
      lu.assertTrue(operate(op, task))
      drain(q, handlers)
      assert_times(log, op == "retry" and "charge@0 after@10" or "charge@0 undone@10")
      lu.assertEquals(child.state, op == "retry" and "done" or "cancelled")
    end
  end

  function tests.test_an_effect_outside_a_step_makes_the_next_durable_wait_raise()
    local q, path = open(), weir.fs.tempdir() .. "/file"
    local effects = {
      ["a command"] = function() weir.run { "true" } end,
      ["fs.append"] = function() weir.fs.append(path, "x") end,
      ["a POST request"] = function() pcall(weir.http.post, "http://127.0.0.1:1") end,
      ["a push of a stored job"] = function() q:push "echo" end,
    }
    for name, effect in pairs(effects) do
      local careless = run(q, function() current():sleep(effect() or 1) end, { retry = 3 })
      local line = debug.getinfo(effect, "S").linedefined
      lu.assertStrMatches(
        failure_of(careless),
        ".*" .. name .. " at .*workflow_conformance.lua:" .. line .. " outside any step.*"
      )
      lu.assertEquals(careless.attempts, 1)
      run(q, function() current():sleep(step("careful", effect) or 1) end):await()
      run(q, function() effect(current():sleep(1)) end):await()
      local inside = run(q, function()
        step("outer", function() current():sleep(effect() or 1) end)
      end)
      lu.assertStrContains(failure_of(inside), "directly in the step 'outer'")
    end
    run(q, function() current():sleep(pcall(weir.http.get, "http://127.0.0.1:1") and 1 or 1) end):await()
  end

  function tests.test_a_caught_failure_is_kept_and_the_last_is_not()
    local q, log = open()
    local task = run(q, function()
      local _, err = pcall(step, "caught", function() error { code = log "caught" or 7 } end)
      local ok, problem = pcall(step, "last", function() assert(log "last" or current().attempts > 2, "no") end)
      if current().attempts == 2 then step("tidy", log:job "tidy") end
      return assert(ok, problem) and err.code
    end, { retry = NO_PAUSE })
    lu.assertEquals(task:await(), 7)
    log:is "caught@0 last@0 last@0 tidy@0 last@0"
  end

  function tests.test_a_caught_failure_of_all_replays_with_no_step_begun_again()
    local q, log = open()
    local task = run(q, function()
      local function try(name, fails)
        return pcall(weir.all, {
          function() step("work", log:job(name, 2)) end,
          function()
            step("slip", function() assert(weir.sleep(1) or not fails, "slipped") end)
          end,
        })
      end
      local _, err = try("first", true)
      try("second", false)
      current():sleep(1)
      return err
    end)
    lu.assertStrContains(task:await(), "slipped")
    assert_times(log, "first@0 second@1")
  end

  function tests.test_a_failure_that_is_raised_again_after_tidying_up_is_retried()
    local log
    local function slip(err) assert(log "slip" or #log > 2, err or { code = 7 }) end
    local function careful(rethrow, fn, ...)
      local ok, err = pcall(step, "work", fn, ...)
      if ok then return end
      step("tidy", log:job "tidy")
      pcall(step, "more", error, "it fails too")
      rethrow(err)
    end
    local function plain() careful(error, slip) end
    for _, main in ipairs {
      plain,
      function()
        careful(error, function() step("inner", slip) end)
      end,
      function()
        careful(error, function() careful(error, slip) end)
      end,
      function() weir.map({ 1 }, plain) end,
      function()
        careful(function(err) error("no charge: " .. err) end, slip, "declined")
      end,
    } do
      for _, is_inside in ipairs { false, true } do
        local q
        q, log = open()
        local retry = { retries = 1, delay = 0 }
        local task = is_inside and run(q, { main, retry = retry }) or run(q, main, { retry = retry })
        lu.assertEquals({ task.state, log[#log] }, { "done", "slip@0" })
      end
    end
  end

  function tests.test_a_failure_that_a_suspension_has_stored_is_retried()
    for _, is_inside in ipairs { false, true } do
      local q, log = open()
      local function main()
        weir.map({ 1, 2 }, function(item)
          if item == 2 then return current():sleep(5) end
          step("slip", function() assert(log "slip" or #log > 1) end)
        end)
      end
      local retry = { retries = 1, delay = 0 }
      local task = is_inside and run(q, { main, retry = retry }) or run(q, main, { retry = retry })
      lu.assertEquals(task.state, "done")
      assert_times(log, "slip@0 slip@5")
    end
  end

  function tests.test_a_caught_failure_stays_kept_when_a_replay_fails_for_another_reason()
    local q, log = open()
    local runs = 0
    run(q, function()
      runs = runs + 1
      local ok = pcall(step, "card", function() assert(log "card" or runs > 1, "declined") end)
      assert(runs ~= 2, "a lookup has failed")
      if not ok then step("invoice", log:job "invoice") end
      current():sleep(1)
    end, { retry = NO_PAUSE }):await()
    log:is "card@0 invoice@0"
  end

  function tests.test_a_step_that_finishes_in_a_cancelled_branch_is_kept()
    local q, log = open()
    run(q, function()
      weir.all {
        function()
          step("charge", function() weir.shield(log:job("charge", 2)) end)
        end,
        function() assert(weir.sleep(1) or current().attempts > 1) end,
      }
    end, { retry = NO_PAUSE }):await()
    log:is "charge@0"
  end

  function tests.test_a_caught_timeout_of_a_step_that_finishes_too_late_is_kept()
    local q, log = open()
    run(q, function()
      local _, err = pcall(weir.timeout, 1, step, "late", function() weir.shield(weir.sleep, 2) end)
      log(err and err.kind or "in time")
      current():sleep(1)
    end):await()
    assert_times(log, "timeout@2 timeout@3")
  end

  function tests.test_a_step_that_finishes_beside_one_with_other_arguments_is_kept()
    local q, log = open()
    local amount = 1
    local function main()
      weir.map({ 1, 2 }, function(item)
        if item == 1 then return step("ship", log:job("ship", 2), current():sleep(1)) end
        if amount == 2 then weir.sleep(1) end
        step("charge", type, amount)
      end)
    end
    local task = q:push "main"
    raises("timeout", weir.timeout, 0.5, drain, q, { main = main })
    amount = 2
    drain(q, { main = main })
    amount = 1
    lu.assertTrue(operate("retry", task))
    drain(q, { main = main })
    task:await()
    assert_times(log, "ship@1")
  end

  function tests.test_a_sleep_frees_the_slots_once_all_branches_wait()
    local q, log = open { limit = 1, capacity = 1 }
    local task = q:push "main"
    local function main()
      weir.all {
        function() step("woke", log:job "woke", current():sleep(1), current():sleep(99)) end,
        function() step("busy", log:job("busy", 5)) end,
      }
      return current().attempts
    end
    weir.all {
      function() drain(q, { main = main, note = log:job "other" }, 1) end,
      function()
        weir.sleep(2)
        q:push "note"
        weir.sleep(10)
        local stats = q:stats()
        lu.assertEquals({ task.state, #q, stats.suspended, stats.running, stats.oldest }, { "waiting", 1, 1, 0, 0 })
        q:push "note"
      end,
    }
    lu.assertEquals(task:await(), 1)
    assert_times(log, "busy@0 other@5 other@12 woke@100")
  end

  function tests.test_a_map_whose_items_all_sleep_is_suspended()
    local q, log = open { limit = 1 }
    q:push "main"
    q:push "note"
    local function main()
      weir
        .queue({ limit = 2, capacity = 1 })
        :map(count_to(5), function(i) step("s", log:job(i), current():sleep(10)) end)
    end
    drain(q, { main = main, note = log:job "other" })
    assert_times(log, "other@0 1@10 2@10 3@20 4@20 5@30")
  end

  function tests.test_nested_keyed_and_streamed_maps_are_suspended_too()
    local function nap() current():sleep(10) end
    for _, main in ipairs {
      function()
        weir.map(count_to(4), function() weir.map({ 1, 2 }, nap) end)
      end,
      function() weir.queue({ limit = 5, key_limit = 1 }):map(count_to(3), { nap, key = "k" }) end,
      function()
        for _ in weir.queue({ limit = 2 }):stream(count_to(9), type) do
          nap()
        end
      end,
    } do
      local q, log = open()
      local task = q:push "main"
      q:push "note"
      drain(q, { main = main, note = log:job "other" }, 1)
      task:await()
      assert_times(log, "other@0")
    end
  end

  function tests.test_only_an_unfinished_recorded_task_keeps_its_job_from_being_suspended()
    local job = { weir.sleep, record = "r" }
    for expected, push in pairs {
      ["other@0"] = function()
        weir.push(job, 5):cancel()
        local closed = weir.queue()
        closed:close()
        lu.assertNil(closed:try_push(job, 5))
      end,
      ["other@5"] = function() weir.push(job, 5) end,
    } do
      local q, log = open()
      local task = q:push "main"
      q:push "note"
      local function main()
        push()
        current():sleep(10)
      end
      drain(q, { main = main, note = log:job "other" }, 1)
      task:await()
      assert_times(log, expected)
    end
  end

  function tests.test_a_failure_that_a_stream_has_yet_to_give_waits_for_the_next_run()
    local function work(i) step("s", assert, i == 1, "bad item") end
    for _, ordered in ipairs { true, false } do
      local q = open()
      local task = q:push "main"
      local function main()
        local outcomes = {}
        for item, i in weir.queue({ limit = 2 }):stream({ 1, 2 }, work, { ordered = ordered }) do
          outcomes[i] = item:result()
          current():sleep(10)
        end
        return outcomes
      end
      drain(q, { main = main })
      lu.assertEquals(task:await(), { true, false })
    end
  end

  function tests.test_parents_that_share_the_slots_of_a_map_leave_room_for_their_children()
    local q, pool = open(), weir.queue { limit = 2 }
    local function main()
      local last = 0
      local function source()
        weir.sleep(1) -- so that each parent gets one slot
        last = last + 1
        return last <= 3 and last or nil
      end
      return pool:map(source, function(item) return current():push(q, "echo", item):await() end)
    end
    local first, second = q:push "main", q:push "main"
    weir.timeout("1h", drain, q, { main = main, echo = function(item) return item end }, 2)
    lu.assertEquals({ first:await(), second:await() }, { { 1, 2, 3 }, { 1, 2, 3 } })
  end

  function tests.test_a_long_history_in_memory_gives_up_slots_that_others_wait_for()
    local q, log = open()
    local pool = weir.queue { limit = 1 }
    q:push "main"
    q:push { "other", delay = 5 }
    drain(q, {
      main = function()
        current():map(q, count_to(70), "type")
        pool:map({ 1 }, function() current():sleep "1h" end)
      end,
      other = function() pool:push(log:job "other"):await() end,
      type = type,
    })
    assert_times(log, "other@5")
  end

  function tests.test_pcall_cannot_undo_a_suspension_and_cleanups_run()
    local q, log = open()
    local task = run(q, function()
      local job = current()
      weir.defer(log:job "defer")
      local _ <close> = suite.on_close(log:job "close")
      pcall(weir.shield, job.sleep, job, 5)
      pcall(weir.shield, step, "a", log:job "step")
      pcall(weir.shield, job.push, job, q, "echo")
      return weir.now()
    end)
    assert_times(log, "close@0 defer@0 step@5 close@5 defer@5")
    lu.assertEquals({ task.state, q:stats().done }, { "done", 2 })
  end

  function tests.test_a_timeout_counts_only_the_time_that_a_job_runs()
    for rounds, state in pairs { [2] = "done", [3] = "failed" } do
      local task = run(open(), function()
        for _ = 1, rounds do
          step("work", weir.sleep, 4)
          current():sleep "1d"
        end
      end, { timeout = 10 })
      lu.assertEquals({ task.state, task.attempts }, { state, 1 })
    end
  end

  function tests.test_a_durable_wait_is_refused_in_a_race_or_a_timeout()
    local q = open()
    local function nap() current():sleep(1) end
    for advice, main in pairs {
      ["inside weir.race; use job:receive"] = function() weir.race { nap } end,
      ["inside weir.timeout or"] = function() weir.timeout(9, weir.all, { nap }) end,
      ["a step's `timeout`; use"] = function() step("s", { nap, timeout = 9 }) end,
      ["weir.timeout or a step's"] = function() weir.timeout(9, weir.all, { current():push(q, "echo") }) end,
    } do
      lu.assertStrMatches(failure_of(run(q, main)), ".*" .. advice:gsub("%p", "%%%0") .. ".*")
    end
  end

  function tests.test_events_wait_in_order_and_a_timeout_is_kept()
    local q, log = open()
    local task = q:push { "main", unique = 42 }
    lu.assertEquals(
      { task:send("a", 1, { unique = "e" }), task:send("a", 2, { unique = "e" }), task:send("a", false) },
      { true, false, true }
    )
    refuses("nil is what `receive` gives", task.send, task, "a", nil)
    local large = ("x"):rep(5000)
    local function main()
      local job = current()
      local got = { job:receive "a", job:receive "a", job:receive("b", 5) or "none" }
      step("then", log:job "timed out")
      return got, job:receive "c", job:receive("b", 1)
    end
    weir.all {
      function() drain(q, { main = main }) end,
      function()
        weir.sleep(6)
        q:find(42):send("b", "late")
        weir.sleep(1)
        task:send("c", large)
      end,
    }
    lu.assertEquals({ task:await() }, { { 1, false, "none" }, large, "late" })
    lu.assertEquals({ task:send("a", 3), q:find "other" }, { false })
    assert_times(log, "timed out@5")
  end

  function tests.test_an_event_reaches_a_branch_while_another_is_busy()
    local q, log = open()
    local task = q:push "main"
    local function main()
      weir.all { function() log(current():receive "e") end, log:job("busy", 100) }
    end
    weir.all { function() drain(q, { main = main }) end, function() task:send("e", weir.sleep(7) or "got") end }
    assert_times(log, "busy@0 got@7")
  end

  function tests.test_an_event_after_the_deadline_is_not_taken_for_one_in_time()
    local q = open()
    local task, handlers = q:push "main", {}
    function handlers.main() return current():receive("e", 5), current():receive "e" end
    raises("timeout", weir.timeout, 1, drain, q, handlers)
    weir.sleep(10)
    task:send("e", "late")
    drain(q, handlers)
    lu.assertEquals({ task:await() }, { nil, "late" })
  end

  function tests.test_a_handler_sends_an_event_once()
    local q = open()
    local task = q:push "main"
    drain(q, {
      main = function()
        local child = current():push(q, "listen")
        child:send("e", "once")
        current():sleep(1)
        return child:await()
      end,
      listen = function() return current():receive "e", current():receive("e", 5) end,
    })
    lu.assertEquals({ task:await() }, { "once" })
  end

  function tests.test_children_are_pushed_once_and_awaited_with_no_slot()
    local q, _, store = open { limit = 1 }
    local other, large = store:queue("other", { keep = 0, capacity = 2 }), ("x"):rep(20000)
    local task = q:push "main"
    local handlers = { upper = string.upper, error = error }
    function handlers.main()
      local job = current()
      local own, far = job:push(q, "upper", "a"), job:push(other, "upper", large)
      local _, err = job:push(other, "error", { code = 7 }):result()
      local mixed = weir.all { own, function() return job:sleep(1) or "slept" end }
      return weir.all { far, own },
        mixed,
        err.code,
        job:map(other, { "b", "c", "d", "e", "f" }, "upper"),
        job:map(q, {}, "upper")
    end
    weir.race { function() other:work(handlers) end, function() drain(q, handlers, 1) end }
    lu.assertEquals({ task:await() }, { { large:upper(), "A" }, { "A", "slept" }, 7, { "B", "C", "D", "E", "F" }, {} })
    lu.assertEquals({ q:stats().done, other:stats().done, other:stats().failed }, { 2, 6, 1 })
  end

  function tests.test_a_map_fails_as_that_of_a_queue_does()
    local q = open()
    local task = q:push "main"
    drain(q, {
      main = function()
        return select(2, pcall(current().map, current(), q, count_to(4), { "odd", retry = { retries = 1, delay = 0 } }))
      end,
      odd = function(n) return n % 2 == 1 and n or error { n = n } end,
    })
    local err = task:await()
    lu.assertEquals({ err.kind, err.count, err.cause, err.results }, { "failed", 2, { n = 2 }, { 1, nil, 3 } })
    lu.assertEquals(err.errors[2], { name = "odd", error = { n = 4 }, attempts = 2 })
  end

  function tests.test_a_map_of_several_pages_notices_other_items()
    local q = open { keep = "1h" }
    for problem, second in pairs { ["fewer items"] = 1101, ["more items"] = 1099, none = 1100 } do
      local runs = 0
      local task = run(q, function()
        runs = runs + 1
        local results = current():map(q, count_to(current().attempts == 1 and 1100 or second), "echo")
        return assert(current().attempts > 1) and results[1100]
      end, { retry = NO_PAUSE })
      if problem == "none" then lu.assertEquals({ task:await(), runs }, { 1100, 2 }) end
      if problem ~= "none" then lu.assertStrContains(tostring(failure_of(task)), problem) end
    end
  end

  function tests.test_all_on_children_raises_the_first_failure_and_the_rest_are_cancelled()
    local q, log = open()
    local task, slow = q:push "main", nil
    drain(q, {
      main = function()
        slow = current():push(q, "nap")
        weir.all { slow, current():push(q, { "error", delay = 1 }, { code = 7 }) }
      end,
      nap = function() current():sleep "1d" end,
      error = error,
    })
    lu.assertEquals({ failure_of(task), slow.state }, { { code = 7 }, "cancelled" })
    assert_times({ "end@" .. log:now(), is = log.is }, "end@1")
  end

  function tests.test_a_parent_wakes_however_its_child_ends()
    local q = open()
    local task, child = q:push "main", nil
    local function main()
      child = current():push(q, { "main", delay = "1d" })
      return select(2, child:result()).kind
    end
    raises("timeout", weir.timeout, 1, drain, q, { main = main })
    child:cancel()
    operate("purge", { state = "cancelled", most = 9 })
    drain(q, { main = main })
    lu.assertEquals(task:await(), "cancelled")
  end

  function tests.test_a_child_with_the_unique_of_another_job_shares_it()
    local q = open()
    local ended, waiting =
      run(q, function() return "ended" end, { unique = "a" }), q:push({ "echo", unique = "b", delay = 5 }, "b")
    local task = run(q, function()
      local first, second = current():push(q, { "error", unique = "a" }), current():push(q, { "error", unique = "b" })
      return first == ended and second == waiting and weir.all { first, second }
    end)
    lu.assertEquals(task:await(), { "ended", "b" })
  end

  function tests.test_cancelling_reaches_every_descendant()
    local q = open()
    local task = q:push("main", 0)
    local function main(depth)
      current():map(q, depth == 0 and count_to(3) or count_to(400), { "main", delay = depth > 0 and "1d" or nil })
    end
    raises("timeout", weir.timeout, 1, drain, q, { main = main })
    task:cancel()
    lu.assertEquals({ #q, q:stats().cancelled }, { 0, 1204 })
  end

  function tests.test_retrying_a_parent_retries_the_children_that_failed_or_were_stopped()
    local q, log = open()
    local is_mended = false
    local handlers =
      { work = function(name, seconds) return log(name), weir.sleep(seconds), assert(is_mended or name ~= "bad") end }
    function handlers.main()
      local job = current()
      weir.all { job:push(q, "work", "good", 0), job:push(q, "work", "bad", 1), job:push(q, "work", "slow", 5) }
    end
    local task = q:push "main"
    drain(q, handlers)
    is_mended = true
    lu.assertTrue(operate("retry", task))
    drain(q, handlers)
    task:await()
    assert_times(log, "good@0 bad@0 slow@0 bad@1 slow@1")
  end

  function tests.test_undo_jobs_run_last_first_one_after_another()
    for _, keep in ipairs { 0, 60 } do
      local q, log = open { keep = keep }
      local task = q:push { "main", retry = NO_PAUSE }
      drain(q, {
        main = function()
          current():undo("note", "first")
          current():undo("error", "a failed one holds up no other")
          current():undo("note", "last")
          error "no"
        end,
        note = function(name) log:job(name, 1)() end,
        error = error,
      })
      assert_times(log, "last@0 first@1")
      if keep > 0 then lu.assertEquals(operate("retry", task), "undone") end
    end
  end

  function tests.test_a_retry_before_the_undo_jobs_have_begun_withdraws_them()
    local q, log = open()
    local task, handlers = q:push "main", { note = log:job "undone" }
    function handlers.main()
      current():undo { "note", delay = 60 }
      assert(current().attempts > 1)
    end
    raises("timeout", weir.timeout, 1, drain, q, handlers)
    lu.assertTrue(operate("retry", task))
    drain(q, handlers)
    lu.assertEquals({ task.state, #log }, { "done", 0 })
  end

  function tests.test_a_worker_that_is_stopped_undoes_nothing()
    local q, log = open()
    local task, handlers = q:push "main", { note = log:job "undone" }
    function handlers.main()
      current():undo "note"
      step("work", log:job("work", 5))
    end
    raises("timeout", weir.timeout, 1, drain, q, handlers)
    drain(q, handlers)
    lu.assertEquals({ task.state, task.attempts }, { "done", 1 })
    assert_times(log, "work@0 work@1")
  end

  function tests.test_a_suspended_job_keeps_its_keys_place_for_its_descendants_and_undo_jobs()
    local q, log = open { key_limit = 1 }
    local handlers = { note = function(name) log:job(name, 1)() end }
    function handlers.main()
      local job = current()
      job:undo({ "note", key = "k" }, "undo")
      job:sleep(5)
      local child = job:push(q, { "middle", key = "k" })
      job:push(q, { "note", key = "k" }, "sibling")
      step("own", log:job("own", 1))
      child:await()
      job:sleep(5)
      error "no"
    end
    function handlers.middle() current():push(q, { "note", key = "k" }, "grandchild"):await() end
    q:push { "main", key = "k" }
    q:push({ "note", key = "k", priority = 0 }, "next")
    q:push({ "note", key = "other" }, "other")
    drain(q, handlers, 9)
    assert_times(log, "other@0 own@5 grandchild@6 sibling@7 undo@12 next@13")
  end

  function tests.test_progress()
    local q = open()
    local task, seen = q:push "main", nil
    local function main()
      for i = 1, 20000 do
        current():progress { done = i }
      end
      weir.sleep(1)
      seen = task.progress
      current():progress "all"
    end
    drain(q, { main = main })
    lu.assertEquals({ seen, task.progress }, { { done = 20000 }, "all" })
  end

  function tests.test_a_restart_forgets_the_steps_and_keeps_unread_events()
    local q, log = open()
    local task = q:push("main", 1)
    for i = 1, 3 do
      task:send("e", i)
    end
    drain(q, {
      main = function(round)
        local job = current()
        job:undo "main"
        step("note", log:job(round .. job:push(q, "echo", job:receive "e"):await()))
        return round == 3 and job.attempts or job:restart(round + 1)
      end,
      echo = function(value) return value end,
    })
    lu.assertEquals(task:await(), 1)
    log:is "11@0 22@0 33@0"
  end

  function tests.test_a_child_from_before_a_restart_is_not_taken_for_a_later_one()
    local q = open()
    local old, is_mended = nil, false
    local handlers = { old = function() return assert(is_mended) and "old" end, new = function() return "new" end }
    function handlers.main(is_restarted)
      local job = current()
      if is_restarted then return job:push(q, { "new", delay = 10 }):await() end
      old = job:push(q, "old")
      old:result()
      job:restart(true)
    end
    local task = q:push "main"
    raises("timeout", weir.timeout, 1, drain, q, handlers)
    is_mended = true
    lu.assertTrue(operate("retry", old))
    drain(q, handlers)
    lu.assertEquals({ old:await(), task:await() }, { "old", "new" })
  end

  function tests.test_a_job_that_was_given_back_with_kept_steps_has_begun()
    local q = open()
    local handlers = {}
    function handlers.main(version)
      local text = step("read", function() return version end)
      weir.sleep(5)
      return text
    end
    function handlers.fail()
      current():undo("main", "undo")
      error "no"
    end
    local first, failed = q:push({ "main", unique = "doc" }, "a"), q:push "fail"
    raises("timeout", weir.timeout, 1, drain, q, handlers)
    lu.assertEquals(operate("retry", failed), "undone")
    local second = q:push({ "main", unique = "doc", replace = true }, "b")
    drain(q, handlers)
    lu.assertEquals({ first:await(), second:await() }, { "a", "b" })
  end

  function tests.test_a_long_loop_is_not_replayed_at_each_sleep_and_holds_no_slot()
    local q, log = open { limit = 1 }
    local runs, sum = 0, 0
    local task = q:push { "main", timeout = 5 }
    q:push { "note", delay = 150.5 * 60 }
    local function main()
      runs = runs + 1
      for i = 1, 200 do
        step("add", function() sum = sum + i end)
        current():sleep "1m"
      end
    end
    drain(q, { main = main, note = log:job "other" }, 1)
    lu.assertEquals({ task.state, sum, runs < 40 }, { "done", 20100, true })
    assert_times(log, "other@9030")
  end

  function tests.test_a_long_loop_that_moves_between_workers_is_not_replayed_and_repeats_nothing()
    local rounds = {
      sleep = function(job, note) note(job:sleep(1)) end,
      receive = function(job, note) note(job:receive "e") end,
      child = function(job, note, q) note(job:push(q, { "type", delay = 1 }, 1):await()) end,
      inside = function(job, _, _, count)
        step("both", function() count(job:sleep(1)) end)
      end,
    }
    for name, round in pairs(rounds) do
      local q, runs, seen = open(), {}, {}
      local task = q:push "main"
      local function count(value) table.insert(seen, value or true) end
      local function note(value) step("note", count, value) end
      local function work(worker)
        local function main()
          table.insert(runs, worker)
          current():map(q, count_to(64), "type")
          for _ = 1, 20 do
            round(current(), note, q, count)
          end
        end
        drain(q, { main = main, type = type })
      end
      local function send()
        for i = 1, 20 do
          task:send("e", weir.sleep(1) or i)
        end
      end
      weir.all { function() work "a" end, function() work "b" end, send }
      lu.assertEquals({ task.state, #seen }, { "done", 20 })
      if name == "receive" then lu.assertEquals(seen, count_to(20)) end
      if name ~= "inside" then lu.assertTrue(#runs <= 2) end
    end
  end

  function tests.test_needs()
    local q, log, store = open()
    local other = store:queue "other"
    local handlers = { note = function(name) log:job(name, 1)() end, error = error }
    local good, bad, dropped =
      other:push("note", "need"), other:push("error", { code = 7 }), other:push { "note", delay = 9 }
    q:push({ "note", needs = { good, q:push("note", "own") } }, "after")
    q:push({ "note", needs = { good }, delay = 5 }, "delayed")
    local skipped, cancelled =
      q:push({ "note", needs = { good, bad } }, "mended"), q:push { "note", needs = { dropped } }
    local further = q:push({ "note", needs = { skipped } }, "further")
    dropped:cancel()
    lu.assertEquals(q:stats().blocked, 4)
    weir.all { function() drain(q, handlers) end, function() drain(other, handlers) end }
    local err = failure_of(further)
    lu.assertEquals(
      { err.kind, err.cause, failure_of(skipped).kind, cancelled.state },
      { "skipped", { code = 7 }, "skipped", "cancelled" }
    )
    lu.assertEquals(failure_of(q:push { "note", needs = { bad } }).kind, "skipped")
    handlers.error = type
    operate("retry", further)
    weir.all { function() drain(q, handlers) end, function() drain(other, handlers) end }
    table.sort(log)
    assert_times(log, "after@1 delayed@5 further@7 mended@6 need@0 own@0")
    operate("purge", { state = "done", most = 99 })
    raises("closed", q.push, q, { "note", needs = { further } })
  end

  function tests.test_replace_debounces()
    local q, log = open()
    local function push(version) return q:push({ "note", unique = "doc", replace = true, delay = 5 }, version) end
    weir.race {
      function()
        q:work { note = function(version) log:job(version, 2)() end }
      end,
      function()
        local first = push "a"
        weir.sleep(3)
        lu.assertEquals(push("b").id, first.id)
        weir.sleep(6)
        local second = push "c"
        lu.assertTrue(second ~= first and q:find "doc" == second)
        second:await()
      end,
    }
    assert_times(log, "b@8 c@14")
  end

  function tests.test_each_tick_of_a_schedule_becomes_one_job()
    for missed, expected in pairs { skip = { 1, 2, 6 }, delay = { 1, 2, 3, 6 }, burst = { 1, 2, 3, 4, 5, 6 } } do
      weir.sleep(3600 - weir.time() % 3600 + 1)
      local q, hours, began = open(), {}, weir.time() - 1
      local handlers = { tick = function(time) table.insert(hours, math.floor((time - began) / 3600 + 0.5)) end }
      local function work_for(duration)
        q:cron("hourly", "0 * * * *", "tick", { missed = missed, tz = "UTC" })
        raises(
          "timeout",
          weir.timeout,
          duration,
          weir.all,
          { function() q:work(handlers) end, function() q:work(handlers) end }
        )
      end
      work_for "2h30m"
      weir.sleep "3h"
      work_for "1h"
      q:cron("hourly", false)
      raises("timeout", weir.timeout, "2h", q.work, q, handlers)
      lu.assertEquals(hours, expected)
    end
  end

  function tests.test_key_rate_and_quota_hold_across_workers()
    for expected, options in pairs {
      ["a@0 a@2 a@4 b@0 b@2"] = { key_rate = "1/2s" },
      ["a@0 a@0 a@10 b@10 b@60"] = { quota = { "2/10s", "4/min" } },
      ["a@0 a@10 a@20 b@30 b@40"] = { quota = { tokens = "10/10s" } },
    } do
      local q, log = open(options)
      q:push_all({ "a", "a", "a", "b", "b" }, { "note", key = tostring, cost = { tokens = 6 } })
      local handlers = { note = function(name) step("note", log:job(name), current():sleep(0)) end }
      weir.all { function() drain(q, handlers, 1) end, function() drain(q, handlers, 1) end }
      table.sort(log)
      assert_times(log, expected)
    end
    local q = open { quota = { tokens = "10/s" } }
    refuses("11 can never fit a quota of 10", q.push, q, { "a", cost = { tokens = 11 } })
    refuses("there is no quota 'token'", q.push, q, { "a", cost = { token = 1 } })
  end

  function tests.test_a_queues_retry_and_timeout_are_defaults()
    local q = open { retry = { retries = 2, delay = 0 }, timeout = 1 }
    local usual, own = q:push("sleep", 5), q:push({ "sleep", retry = 0, timeout = 3 }, 2)
    drain(q, { sleep = weir.sleep })
    lu.assertEquals({ failure_of(usual).kind, usual.attempts, own.state }, { "timeout", 3, "done" })
  end

  function tests.test_keys_take_turns_in_a_fair_queue()
    local q, seen = open { fair = true }, {}
    q:push_all({ "a", "a", "a", "b", "b", "c" }, { "note", key = tostring })
    q:push({ "note", key = "a", priority = 1 }, "first")
    drain(q, { note = function(name) table.insert(seen, name) end }, 2)
    lu.assertEquals(table.concat(seen, " "), "first a b c a b a")
  end

  function tests.test_stats_tell_delayed_jobs_and_the_oldest_that_is_ready()
    local q = open()
    q:push { "a", delay = 100 }
    q:push { "a", priority = -1 }
    weir.sleep(7)
    q:push "a"
    local stats = q:stats()
    lu.assertEquals({ stats.waiting, stats.delayed, stats.suspended }, { 3, 1, 0 })
    lu.assertAlmostEquals(stats.oldest, 7, 1e-3)
  end

  function tests.test_show_has_steps_the_wait_children_and_earlier_errors()
    local q = open()
    local task = q:push { "main", retry = NO_PAUSE }
    local function main()
      local job = current()
      step("charge", string.upper, "paid")
      assert(job.attempts > 1, "slipped")
      job:progress(0.5)
      job:push(q, { "main", delay = "1d" })
      job:receive "approval"
    end
    raises("timeout", weir.timeout, 1, drain, q, { main = main })
    local shown = operate("show", task)
    lu.assertEquals(shown.history[1], { step = "step charge#1", state = "done", results = { "PAID" } })
    lu.assertEquals(
      { shown.waits_for, shown.progress, shown.children.jobs[1].state },
      { "the event 'approval'", 0.5, "waiting" }
    )
    lu.assertStrContains(shown.errors[1].error, "slipped")
  end

  function tests.test_show_tells_a_finished_sleep_from_one_that_goes_on()
    local q = open()
    local task = q:push "main"
    raises("timeout", weir.timeout, 5, drain, q, { main = function() current():sleep(current():sleep(1) or 99) end })
    local history = operate("show", task).history
    lu.assertEquals({ history[1].state, history[2].state }, { "done", "begun" })
  end

  function tests.test_misuse()
    local q, _, store = open()
    local foreign = open()
    local job
    run(q, function()
      job = current()
      refuses("a stored queue, before the job", job.push, job, "echo")
      refuses("must be in its parent's store", job.push, job, foreign, "echo")
      refuses("call its methods with ':'", job.sleep, 1)
      refuses("bad event name", job.receive, job)
      refuses("cannot be its own child", job.push, job, q, { "echo", unique = "own" })
      refuses("option 'unique' is not for an undo job", job.undo, job, { "a", unique = "u" })
      refuses("cannot store a function, at argument 1", step, "s", type, print)
      refuses("cannot store a function, at result 1", step, "s", function() return print end)
      weir.spawn(refuses, "work only in its handler", job.sleep, job, 1):await()
    end, { unique = "own" }):await()
    refuses("only stored tasks", q.push, q, { "a", needs = { weir.current() } })
    refuses("the same store", q.push, q, { "a", needs = { foreign:push "a" } })
    refuses("'replace' needs a `unique`", q.push, q, { "a", replace = true })
    refuses("bad cron expression", q.cron, q, "n", "often", "a")
    refuses("a name, an expression and a job", q.cron, q, "0 * * * *", "a")
    refuses("bad quota", store.queue, store, "q", { quota = "many" })
  end

  return tests
end
