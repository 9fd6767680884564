local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, refuses, timeline = suite.failing, suite.raises, suite.refuses, suite.timeline

local function nap(seconds)
  weir.sleep(seconds)
  return seconds
end

local function counter(last, pause)
  local count = 0
  return function()
    if pause then weir.sleep(pause) end
    count = count + 1
    return count <= last and count or nil
  end, function() return count end
end

TestMap = {}

function TestMap.test_results_are_in_input_order()
  local q = weir.queue { capacity = 1 }
  lu.assertEquals(q:map({ 3, 1, 2, 0, 1 }, nap), { 3, 1, 2, 0, 1 })
  lu.assertEquals(q:map(counter(3, 1), { nap, tostring }), { "1", "2", "3" })
  lu.assertEquals(q:map({ false, true }, function(flag) return flag or nil end), { nil, true })
end

function TestMap.test_failures_come_at_the_end_with_the_rest()
  local err = raises("failed", weir.map, { "a", 0.5, "b" }, nap)
  lu.assertEquals({ err.count, err.results, err.errors[2].name:match "%(.*" }, { 2, { nil, 0.5 }, '("b")' })
  weir.wait()
end

function TestMap.test_a_stopping_queue_gives_the_failure_and_a_cancelled_one_that()
  local stopping, cancelled = weir.queue { on_error = "stop", capacity = 1 }, weir.queue()
  lu.assertEquals(raises("failed", stopping.map, stopping, counter(100), failing "boom").cause, "boom")
  stopping = weir.queue { on_error = "stop" }
  local culprit = stopping:push(failing("other", 0.5))
  lu.assertEquals(raises("closed", stopping.map, stopping, { 9 }, nap).cause, "other")
  culprit:result()
  raises("cancelled", cancelled.map, cancelled, { cancelled }, cancelled.cancel)
end

function TestMap.test_a_broken_source_or_a_timeout_cancels_and_joins()
  local log, q = timeline(), weir.queue { limit = 1 }
  local function job()
    weir.defer(log:job("cleanup", 1))
    weir.sleep(9)
  end
  raises("timeout", weir.timeout, 1, q.map, q, { 1, 2 }, job)
  local items = { 1 }
  lu.assertEquals(
    { pcall(q.map, q, function() return table.remove(items) or failing("source", 1)() end, job) },
    { false, "source" }
  )
  log:is "cleanup@1 cleanup@3"
  lu.assertEquals(#q, 0)
end

function TestMap.test_bad_arguments()
  refuses("bad source", weir.map, { name = "value" }, print)
  refuses("bad source", weir.map, "text", print)
  refuses("pass the list itself", weir.map, ipairs { 1 }, print)
  refuses("options go in the job", weir.map, {}, print, { retry = 1 })
  refuses("bad job", weir.map, {}, nil)
  refuses("did you mean 'ordered'?", weir.stream, {}, print, { order = true })
end

function TestMap.test_an_item_with_bad_options_fails_alone_but_a_bad_job_raises()
  local q = weir.queue { quota = "10/s" }
  local err = raises("failed", q.map, q, { 1, 0, 2 }, { tostring, name = "job", slots = function(n) return n end })
  lu.assertEquals({ err.count, err.results, err.errors[1].name }, { 1, { "1", nil, "2" }, "job" })
  lu.assertStrMatches(err.cause, ".*bad slots: .*, for item 2 %(0%)")
  lu.assertEquals(raises("failed", q.map, q, { 1 }, { print, key = failing(q) }).cause, q)
  refuses("can never fit", q.map, q, { 1, 2 }, { print, cost = 11 })
end

function TestMap.test_a_channel_is_a_source_and_only_first_results_count()
  local items = weir.channel()
  weir.spawn(function()
    local _ <close> = items
    items:send "a"
    items:send "b"
  end)
  lu.assertEquals(weir.map(items, function(item) return item, "second" end), { "a", "b" })
end

TestStream = {}

function TestStream.test_results_flow_while_the_source_waits()
  local log = timeline()
  for task, item, index in weir.stream(counter(2, 10), nap) do
    log(("%d:%d:%d"):format(index, item, task:await()))
  end
  log:is "1:1:1@11 2:2:2@22"
end

function TestStream.test_it_reads_only_so_far_ahead()
  for _, ordered in ipairs { false, true } do
    local source, read = counter(50)
    local given = 0
    for _, _, index in
      weir.queue({ limit = 2, capacity = 3 }):stream(source, function(n) nap(n % 7) end, { ordered = ordered })
    do
      given = given + 1
      weir.sleep(given % 2 * 30)
      lu.assertTrue(read() <= given + 5 and (index == given or not ordered))
    end
    lu.assertEquals(given, 50)
  end
end

function TestStream.test_it_is_cancelled_by_close_or_the_end_of_its_caller()
  local q = weir.queue()
  weir
    .spawn(function()
      q:stream(counter(math.huge), nap)()
      lu.assertTrue(#q > 0)
    end)
    :await()
  lu.assertEquals(#q, 0)
  do
    local stream <close> = q:stream(weir.channel(), nap)
    raises("timeout", weir.timeout, 1, stream)
  end
end

function TestStream.test_an_error_of_the_source_comes_after_the_results()
  local items = { 0.5 }
  local stream = weir.stream(function() return table.remove(items) or error("source", 0) end, nap)
  lu.assertEquals(stream():await(), 0.5)
  lu.assertEquals({ pcall(stream) }, { false, "source" })
  lu.assertNil(stream())
end

function TestStream.test_tasks_come_as_they_end_well_or_not()
  for ordered, expected in pairs { [false] = "2 failed@0 3 done@1 1 done@2", [true] = "1 done@2 2 failed@2 3 done@2" } do
    local log = timeline()
    for task, _, index in weir.stream({ 2, "bad", 1 }, nap, { ordered = ordered }) do
      log(index .. " " .. task.state)
      task:result()
    end
    log:is(expected)
  end
end

local function numbers(count)
  local list = {}
  for i = 1, count do
    list[i] = i
  end
  return list
end

function TestStream.test_after_a_break_it_starts_a_limit_of_tasks_and_leaves_the_queue_to_others()
  for _, ordered in ipairs { false, true } do
    for _, key in ipairs { "one", tostring } do
      local q, started = weir.queue { limit = 4, key_limit = 1, capacity = 20 }, 0
      local function job()
        started = started + 1
        nap(1)
      end
      for task in q:stream(numbers(100), { job, key = key }, { ordered = ordered }) do
        if task:result() then break end
      end
      local before = started
      q:wait()
      lu.assertEquals({ started - before, #q }, { 4, 0 })
      lu.assertEquals(#q:map(numbers(50), tostring), 50)
    end
  end
end

function TestStream.test_a_slow_reader_holds_back_its_tasks()
  local ended, max_unread = 0, 0
  local function job()
    nap(1)
    ended = ended + 1
  end
  for _, _, index in weir.queue({ limit = 4 }):stream(numbers(100), job, { ordered = true }) do
    nap(10)
    max_unread = math.max(max_unread, ended - index)
  end
  lu.assertEquals({ ended, max_unread }, { 100, 7 })
end

function TestStream.test_a_reader_that_waits_keeps_every_slot_busy()
  local log, items = timeline(), numbers(40)
  local function nap_long_first(n) nap(n == 1 and 39 or 1) end
  for _ in weir.queue({ limit = 2 }):stream(items, nap_long_first, { ordered = true }) do
  end
  log:at(39)
  local job = { function() nap(1) end, key = function(n) return n <= 20 end }
  for _ in weir.queue({ limit = 2, key_limit = 1 }):stream(items, job) do
  end
  log:at(39 + 20)
end

function TestStream.test_withheld_tasks_keep_their_order_and_others_wait_for_them_while_they_are_read()
  local q, order = weir.queue { limit = 1 }, {}
  local stream = q:stream(numbers(6), { nap, priority = function(n) return n % 2 end })
  nap(10)
  local reader = weir.spawn(function()
    for _, item in stream do
      table.insert(order, item)
    end
  end)
  weir.yield()
  q:wait()
  lu.assertEquals(q:stats().done, 6)
  reader:await()
  lu.assertEquals(order, { 1, 3, 5, 2, 4, 6 })
end

function TestStream.test_unread_results_and_withheld_items_count_against_max_bytes()
  local q, started, text = weir.queue { limit = 2, max_bytes = 1000 }, 0, ("x"):rep(100)
  local function job(n)
    started = started + 1
    nap(n == 1 and 1000 or 1)
    return text
  end
  local stream <close> = q:stream(numbers(100), job, { ordered = true })
  raises("timeout", weir.timeout, 999, stream)
  lu.assertEquals(started, 1 + 10)
  for _ = 1, 100 do
    lu.assertEquals(stream():await(), text)
  end

  local count, read = counter(100)
  local _ <close> = q:stream(function() return count() and text end, type)
  nap(1)
  lu.assertAlmostEquals(read(), 12, 2)
end

function TestStream.test_an_item_with_bad_options_fails_alone()
  local q, outcomes = weir.queue { quota = { tokens = "100/min" }, retry = 3 }, {}
  local job = { tostring, cost = function(n) return { tokens = n + 0 } end }
  for task in q:stream({ 1, 500, "many", 2 }, job, { ordered = true }) do
    table.insert(outcomes, ("%d %s"):format(task.attempts, select(2, task:result())))
  end
  lu.assertEquals({ outcomes[1], outcomes[4] }, { "1 1", "1 2" })
  lu.assertStrMatches(outcomes[2], "0 .*bad cost: 500 can never fit a quota of 100 .*, for item 2 %(500%)")
  lu.assertStrMatches(outcomes[3], '0 .*flow_test.lua:%d+: .*, for item 3 %("many"%)')
end

function TestStream.test_break_cancels_nothing_and_close_does()
  local log, q = timeline(), weir.queue()
  do
    local stream <close> = q:stream({ 1, 2, 9 }, nap)
    for _, item in stream do
      if item == 1 then break end
    end
    lu.assertEquals(stream():await(), 2)
  end
  lu.assertEquals({ log:now(), #q, q:stats().cancelled }, { 2, 0, 1 })
end

function TestStream.test_its_own_task_or_source_can_close_it()
  local stream
  local function close() local _ <close> = stream end
  local function job(how)
    return function(seconds)
      if nap(seconds) == 2 then how() end
    end
  end
  local function source(read)
    return function() return read() or job(close)(2) end
  end
  for _, arguments in ipairs {
    { { 1, 2, 9 }, job(close) },
    { { 1, 2, 9 }, job(function() weir.all { close } end) },
    { source(counter(1)), nap },
  } do
    local log, q = timeline(), weir.queue()
    stream = q:stream(table.unpack(arguments))
    for _, item in stream do
      log(item)
    end
    log:is "1@1"
    lu.assertEquals({ log:now(), #q }, { 2, 0 })
  end
end

function TestStream.test_tasks_that_close_each_others_streams_are_a_deadlock()
  local streams, kinds = {}, {}
  local function close(other) local _ <close> = streams[other] end
  local function job(other)
    weir.shield(weir.sleep, 1)
    local ok, err = pcall(close, other)
    table.insert(kinds, ok and "ok" or err.kind)
  end
  streams[1], streams[2] = weir.stream({ 2 }, job), weir.stream({ 1 }, job)
  lu.assertNil(streams[1]())
  lu.assertNil(streams[2]())
  lu.assertEquals(kinds, { "deadlock", "ok" })
end

TestGraph = {}

function TestGraph.test_skipped_nodes_are_told_from_failed_ones()
  local nodes = { a = failing "broken", b = { print, needs = { "a" } }, c = { print, needs = { "b" } } }
  local err = raises("failed", weir.graph, nodes)
  lu.assertEquals({ err.message, err.count }, { "1 task failed (and 2 skipped): a: broken", 3 })
end

function TestGraph.test_arguments_order_and_targets()
  local log, q = timeline(), weir.queue { limit = 2 }
  local nodes = {
    left = log:job("left", 1),
    right = log:job("right", 1),
    z = { log:job("z", 1), needs = { "left" } },
    a = { log:job("a", 1), needs = { "right" } },
    both = { function(...) return table.concat { ... } end, needs = { "z", "a", "z" } },
    unwanted = log:job "unwanted",
  }
  lu.assertEquals(
    q:graph(nodes, { targets = { "both" } }),
    { left = "left", right = "right", z = "z", a = "a", both = "zaz" }
  )
  log:is "left@0 right@0 a@1 z@1"
end

function TestGraph.test_dependents_of_a_failure_are_skipped()
  local err = raises("failed", weir.graph, {
    broken = failing "boom",
    fine = weir.chain { function() return 1 end, priority = 1 },
    second = { print, needs = { "fine", "broken" } },
    third = { print, needs = { "second", "broken" } },
  })
  lu.assertEquals({ err.count, err.cause, err.results }, { 3, "boom", { fine = 1 } })
  lu.assertEquals({ err.errors[2].name, err.errors[2].error.kind, err.errors[2].attempts }, { "second", "skipped", 0 })
end

function TestGraph.test_a_bad_graph_runs_nothing()
  local function needing(...) return { error, needs = { ... } } end
  refuses("cycle: b -> c -> b", weir.graph, { a = needing "b", b = needing "c", c = needing "b", free = error })
  refuses("node 'a' needs 'x', which is not in the graph", weir.graph, { a = needing "x", free = error })
  refuses("target 'x' is not in the graph", weir.graph, { a = error }, { targets = { "x" } })
  refuses("did you mean 'timeout'?, in node 'a'", weir.graph, { a = { error, timout = 1 } })
  refuses("bad needs of node 'a'", weir.graph, { a = { error, needs = "b" } })
end

function TestGraph.test_a_long_line_and_a_wide_join()
  local nodes, names = {}, {}
  for i = 1, 20000 do
    names[i] = "n" .. i
    nodes[names[i]] = { function(n) return (n or 0) + 1 end, needs = { names[i - 1] } }
  end
  nodes.all = { function(...) return select("#", ...) + select(-1, ...) end, needs = names }
  lu.assertEquals(weir.graph(nodes).all, 40000)
end

function TestGraph.test_a_failure_waits_for_the_rest_and_a_timeout_cancels_and_joins()
  local log, q = timeline(), weir.queue()
  local function slow()
    weir.defer(log:job("cleanup", 1))
    return nap(3)
  end
  local nodes = { slow = slow, after = { log:job "after", needs = { "slow" } } }
  raises("timeout", weir.timeout, 1, q.graph, q, nodes)
  nodes.broken = failing "boom"
  lu.assertEquals(raises("failed", q.graph, q, nodes).results, { slow = 3, after = "after" })
  log:is "cleanup@1 cleanup@5 after@6"
end

suite.run()
