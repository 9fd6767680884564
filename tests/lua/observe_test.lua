local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local refuses = suite.refuses

local before_any_observer = weir.snapshot()
weir.observe(print, { events = {} })

---The events of the tasks in the queue called `name`, while `scenario` runs.
local function events_of(name, scenario)
  local events, began = {}, weir.now()
  local observer = weir.observe(function(event)
    event.at = math.floor((event.now - began) * 1e6 + 0.5) / 1e6
    if event.queue == name then table.insert(events, event) end
  end)
  scenario(weir.queue { name = name, limit = 1 })
  observer:close()
  local story = {}
  for i, event in ipairs(events) do
    story[i] = ("%s:%s@%g"):format(event.name, event.event, event.at)
  end
  return table.concat(story, " "), events
end

local function find(list, name)
  for _, entry in ipairs(list) do
    if entry.name == name then return entry end
  end
end

local function total_of(name) return find(weir.snapshot().totals, name) end

TestEvents = {}

function TestEvents.test_a_tasks_life()
  local retry = { retries = 1, delay = 5, jitter = 0 }
  local story, events = events_of("life", function(q)
    local first = q:push({ weir.sleep, name = "a", key = 7 }, 2)
    local second =
      q:push({ suite.failing({ kind = "odd", message = "no" }, 1), name = "b", retry = retry, needs = { first } }, "x")
    q:push({ print, name = "c" }):cancel()
    second:result()
  end)
  lu.assertEquals(
    story,
    "a:push@0 b:push@0 c:push@0 c:cancelled@0 a:start@0 a:done@2 b:start@2 b:retry@3 b:start@8 b:failed@9"
  )
  lu.assertEquals({ events[1].key, events[1].argument, events[2].needs, events[4].ran }, { "7", "2", { events[1].id } })
  lu.assertEquals(
    { events[6].ran, events[7].waited, events[8].pause, events[8].ran, events[9].waited },
    { 2, 2, 5, 1, 5 }
  )
  local failed = events[10]
  lu.assertEquals({ failed.error, failed.kind, failed.attempt, failed.argument }, { "no", "odd", 2, "x" })
  lu.assertStrContains(failed.traceback, "suite.lua")
  lu.assertAlmostEquals(failed.time, weir.time(), 1e-3)
end

function TestEvents.test_steps_cleanups_and_skips()
  local story, events = events_of("sides", function(q)
    local attempts = 0
    local function flaky()
      attempts = attempts + 1
      assert(attempts > 1)
      weir.defer(suite.failing "untidy")
    end
    q:push { { flaky, retry = { retries = 1, delay = 0 } }, name = "a" }
    q:push { print, name = "b", deadline = 1, delay = 2 }
    suite.raises("failed", q.wait, q)
  end)
  lu.assertEquals(story, "a:push@0 b:push@0 a:start@0 a:retry@0 a:error@0 a:done@0 b:failed@1")
  lu.assertEquals({ events[4].step, events[5].error, events[7].kind }, { true, "untidy", "deadline" })
end

function TestEvents.test_a_graphs_edges()
  local _, events = events_of(
    "graph",
    function(q) q:graph { a = os.clock, b = os.clock, c = { os.clock, needs = { "a", "b" } } } end
  )
  lu.assertEquals(find(events, "c").needs, { find(events, "a").id, find(events, "b").id })
end

function TestEvents.test_they_come_before_an_awaiter_goes_on_and_not_after_close()
  local seen = 0
  do
    local _ <close> = weir.observe(function() seen = seen + 1 end, { events = { "done" } })
    weir.push(os.clock):await()
    lu.assertEquals(seen, 1)
  end
  weir.push(os.clock):await()
  lu.assertEquals(seen, 1)
end

function TestEvents.test_each_observer_has_its_own()
  local names = {}
  local _ <close> = weir.observe(function(event) event.event = "changed" end)
  local _ <close> = weir.observe(function(event) table.insert(names, event.event) end)
  weir.push(os.clock):await()
  lu.assertEquals(names, { "push", "start", "done" })
end

function TestEvents.test_they_do_not_pile_up_behind_a_producer_that_never_waits()
  local seen, q = 0, weir.queue { capacity = math.huge }
  local _ <close> = weir.observe(function() seen = seen + 1 end, { events = { "push" } })
  for _ = 1, 2000 do
    q:push(os.clock)
  end
  lu.assertTrue(seen > 1700)
  q:wait()
end

function TestEvents.test_an_observer_may_steer_but_not_wait()
  local q, problem = weir.queue { limit = 1 }, nil
  local _ <close> = weir.observe(function()
    problem = select(2, pcall(weir.sleep, 1))
    q:cancel()
  end, { events = { "start" } })
  q:push(weir.sleep, 1)
  q:push(weir.sleep, 1)
  q:wait()
  lu.assertEquals(q:stats().cancelled, 2)
  lu.assertStrContains(problem, "only inside a task")
end

function TestEvents.test_misuse()
  refuses("bad observer", weir.observe, "print")
  refuses("bad event: expected one of push, start", weir.observe, print, { events = { "stat" } })
  refuses("bad tasks", weir.snapshot, { tasks = -1 })
  refuses("bad fields", weir.log.info, "a", "b")
  refuses("bad message", weir.log.warn)
end

TestSnapshot = {}

function TestSnapshot.test_totals_need_an_observer()
  lu.assertEquals({ before_any_observer.totals, before_any_observer.tasks[1].name }, { nil, "main" })
end

function TestSnapshot.test_queues_and_tasks()
  local q = weir.queue { name = "shown", limit = 2, rate = 1000 }
  local mapping = weir.spawn(q.map, q, { 1, 5, 5, 5, 5 }, { weir.sleep, name = "nap" })
  weir.sleep(2)
  local snapshot = weir.snapshot()
  local shown, task = find(snapshot.queues, "shown"), find(snapshot.tasks, "nap")
  shown.id = nil
  -- stylua: ignore
  lu.assertEquals(shown, {
    name = "shown", waiting = 2, running = 2, done = 1, failed = 0, cancelled = 0, retried = 0, bytes = 0,
    limit = 2, rate = 1000, total = 5, paused = false, held_by = "limit",
  })
  lu.assertEquals({ task.state, task.argument, task.queue }, { "running", "5", "shown" })
  lu.assertStrMatches(task.doing, "waits for the end of a sleep, 3.001s from now")
  lu.assertEquals({ snapshot.tasks[#snapshot.tasks].doing, #weir.snapshot({ tasks = 2 }).tasks }, { "for a slot", 2 })
  lu.assertTrue(snapshot.memory.used > 0 and snapshot.memory.peak >= snapshot.memory.resident)
  lu.assertIsString(weir.json.encode(snapshot))
  mapping:await()
end

function TestSnapshot.test_the_total_is_known_only_when_it_is()
  local q, items, pushed = weir.queue { name = "total", capacity = 2, limit = 1 }, {}, 0
  for i = 1, 50 do
    items[i] = 1
  end
  local function total_during(fn, ...)
    local task = weir.spawn(fn, ...)
    weir.sleep(0.5)
    local total = find(weir.snapshot().queues, "total").total
    task:await()
    return total
  end
  lu.assertEquals(total_during(q.map, q, items, weir.sleep), 50)
  lu.assertNil(total_during(q.map, q, function()
    pushed = pushed + 1
    return pushed <= 10 and 1 or nil
  end, weir.sleep))
  lu.assertEquals(total_during(function() return q:push(weir.sleep, 1), q:wait() end), 61)
end

function TestSnapshot.test_graphs()
  local q = weir.queue { name = "pictured" }
  local function nap() weir.sleep(1) end
  local task = weir.spawn(q.graph, q, { a = nap, b = { nap, needs = { "a" } }, c = { nap, needs = { "b" } } })
  local function states()
    local graphs, list = weir.snapshot().graphs, {}
    for i, node in ipairs(graphs[#graphs].nodes) do
      list[i] = node.name .. "=" .. node.state
    end
    return table.concat(list, " "), graphs[#graphs].ended
  end
  weir.sleep(1.5)
  lu.assertEquals({ states() }, { "a=done b=running c=pending", false })
  task:await()
  lu.assertEquals({ states() }, { "a=done b=done c=done", true })
end

function TestSnapshot.test_histograms()
  local items = {}
  for _, kind in ipairs { { count = 60, seconds = 0.1 }, { count = 35, seconds = 2 }, { count = 5, seconds = 30 } } do
    for _ = 1, kind.count do
      table.insert(items, kind.seconds)
    end
  end
  weir.queue({ name = "histogram", limit = 100 }):map(items, weir.sleep)
  local run = total_of("histogram").run
  lu.assertEquals({ run.count, run.p50, run.p90, run.p99, run.max, run.sum }, { 100, 0.1, 2, 30, 30, 226 })
  for i, bound in ipairs(weir.snapshot().bucket_bounds) do
    local within = 0
    for _, seconds in ipairs(items) do
      if seconds <= bound then within = within + 1 end
    end
    lu.assertEquals(run.buckets[i], within)
  end
end

function TestSnapshot.test_what_held_a_queue_back()
  local function push_five(q, job, ...)
    for _ = 1, 5 do
      q:push(job, ...)
    end
  end
  for name, case in pairs {
    limit = { 5, { limit = 1 }, function(q) push_five(q, weir.sleep, 1) end },
    ["limit of a key"] = {
      4,
      { key_limit = 1, key_rate = 1000 },
      function(q) push_five(q, { weir.sleep, key = 1 }, 1) end,
    },
    rate = { 4, { rate = 1 }, function(q) push_five(q, os.clock) end },
    ["rate of a key"] = { 4, { key_rate = 1 }, function(q) push_five(q, { os.clock, key = 1 }) end },
    ["rate by quota"] = { 20, { quota = "2/10s" }, function(q) push_five(q, os.clock) end },
    memory = { 4, { max_bytes = 10 }, function(q) push_five(q, { weir.sleep, bytes = 10 }, 1) end },
    other = { 3, {}, function(q) push_five(q, { os.clock, delay = 3 }) end },
    producer = { 7, { limit = 1 }, function(q) return q:push(os.clock), weir.sleep(7), q:push(os.clock) end },
    pause = { 2, {}, function(q) return q:pause(), q:push(os.clock), weir.sleep(2), q:resume() end },
  } do
    case[2].name = "held by " .. name
    local q = weir.queue(case[2])
    weir.sleep(1)
    case[3](q)
    q:wait()
    lu.assertAlmostEquals(total_of(case[2].name).held[name:match "%l+"], case[1], 0.01, name)
  end
end

function TestSnapshot.test_the_dashboard_gets_the_exact_bound()
  local function busy() error { retry_after = 60 } end
  for name, case in pairs {
    key_limit = { { key_limit = 1, key_rate = 1000 }, { weir.sleep, key = 1 }, { key_limit = 1 } },
    key_rate = { { key_rate = 0.125, key_limit = 5 }, { type, key = 1 }, { key_rate = 0.125 } },
    rate = { { rate = 0.125, quota = "9/h" }, type, { rate = 0.125 } },
    quota = {
      { rate = 1000, quota = { calls = "9/h", tokens = "10/min" } },
      { type, cost = { calls = 1, tokens = 6 } },
      { quota = { name = "tokens", amount = 10, period = 60 }, opens_in = 58 },
    },
    retry_after = { { limit = 1, rate = 1000 }, busy, { opens_in = 58 } },
    ["retry_after of a key"] = { { key_limit = 1 }, { busy, key = 1 }, { opens_in = 58 } },
    ["retry_after alone"] = { { retry = 1 }, busy, { opens_in = 58 } },
    ["other with keys"] = { { key_limit = 1 }, { type, key = 1, delay = 9 }, {} },
  } do
    case[1].name = "exactly " .. name
    local q = weir.queue(case[1])
    local mapping = weir.spawn(pcall, q.map, q, name:find "alone" and { 9 } or { 9, 9, 9 }, case[2])
    weir.sleep(2)
    local snapshot = suite.private("weir.core").snapshot(0, true)
    local shown, bound = find(snapshot.queues, case[1].name), name:match "%S+"
    lu.assertEquals(shown.held_by, bound, name)
    lu.assertAlmostEquals(find(snapshot.totals, case[1].name).held[bound], 2, 0.01, name)
    for field, value in pairs(case[3]) do
      lu.assertAlmostEquals(shown[field], value, 0.01, name)
    end
    mapping:await()
  end
end

function TestSnapshot.test_a_large_graph_shows_its_running_and_failed_nodes()
  local nodes = { n1 = os.clock }
  for i = 2, 500 do
    nodes["n" .. i] = { function() return i == 300 and weir.sleep(1) or assert(i ~= 496) end, needs = { "n" .. i - 1 } }
  end
  local q = weir.queue { name = "large graph" }
  local function last_graph() return table.remove(suite.private("weir.observe.graphs").view(true)) end
  local task = weir.spawn(pcall, q.graph, q, nodes)
  weir.sleep(0.5)
  lu.assertEquals(find(last_graph().nodes, "n300").state, "running")
  task:await()
  local graph = last_graph()
  lu.assertEquals({ #graph.nodes, graph.counts.done, graph.counts.failed, graph.counts.skipped }, { 200, 495, 1, 4 })
  lu.assertEquals({ find(graph.nodes, "n496").state, find(graph.nodes, "n500").state }, { "failed", "skipped" })
  lu.assertEquals(find(table.remove(weir.snapshot().graphs).nodes, "n500").state, "failed")
  lu.assertEquals(find(suite.private("weir.core").snapshot(0, true).totals, "large graph").skipped, 4)
end

function TestSnapshot.test_the_dashboard_lists_the_longest_running_tasks()
  local q, list = weir.queue { name = "listed", limit = 150 }, suite.private("weir.core").list_tasks
  for i = 1, 150 do
    q:push({ weir.sleep, delay = (150 - i) / 1000, name = "Nap " .. i }, 5)
  end
  local mapping = weir.spawn(q.map, q, { 1 }, { weir.sleep, delay = 2, name = "late" })
  weir.sleep(1)
  local tasks = list "nap "
  lu.assertEquals({ #tasks, tasks[1].name, tasks[100].name }, { 100, "Nap 150", "Nap 51" })
  lu.assertEquals({ #list "nap 1 (5)", #list "end of its delay" }, { 1, 1 })
  tasks = list("", find(weir.snapshot().queues, "listed").id, "waiting")
  lu.assertEquals({ #tasks, tasks[1].part_of }, { 1, "map" })
  mapping:await()
  q:wait()
end

-- This test uses up the names of totals, so its own name sorts last.
function TestSnapshot.test_zz_totals_stay_bounded()
  for i = 1, 5000 do
    weir.queue({ name = "queue " .. i }):push({ os.clock, key = i }):await()
  end
  local snapshot, done = weir.snapshot(), 0
  for _, total in ipairs(snapshot.totals) do
    if total.name:find "^queue " or total.name == "(other)" then done = done + total.done end
  end
  lu.assertEquals({ #snapshot.totals, done }, { 50, 5000 })
end

TestSharedReadings = {}

function TestSharedReadings.test_a_push_after_a_wait_does_not_count_from_the_run_of_pushes_before_it()
  local _ <close> = weir.observe(print, { events = {} })
  local q = weir.queue { name = "paused for pushes" }
  q:pause()
  for _ = 1, 2 do
    for _ = 1, 20 do
      q:push(os.clock)
    end
    weir.sleep(1)
  end
  q:resume()
  q:wait()
  local sums = {}
  for _, total in ipairs(weir.snapshot().totals) do
    sums[total.name] = total.wait.sum
  end
  lu.assertEquals(sums["paused for pushes"], 20 * 2 + 20 * 1)
end

suite.run()
