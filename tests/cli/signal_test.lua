local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, script, signalled = command.expect, command.script, command.signalled

TestSignals = {}

function TestSignals.test_sigint_cancels_everything_even_a_busy_loop()
  local cleanup = "weir.defer(function() weir.sleep '1ms' print 'cleanup' end) "
  expect(
    signalled(cleanup .. "weir.push(weir.sleep, '1h') print 'send INT' weir.sleep(math.huge)"),
    130,
    "cleanup\n",
    ""
  )
  expect(signalled(cleanup .. "print 'send INT' while true do end", "--virtual-time"), 130, "cleanup\n", "")
end

function TestSignals.test_a_second_signal_ends_it_at_once()
  expect(
    signalled "weir.defer(function() print 'send TERM' string.find(('a'):rep(1e5), '.-.-.-b') end) print 'send INT' weir.sleep '1h'",
    143
  )
end

function TestSignals.test_sigterm_drains_until_the_grace_is_over()
  local source = [[
    weir.limit(1)
    weir.push(function()
      print "send TERM"
      repeat weir.sleep "1ms" until weir.stopping()
      weir.push(print, "follow-up")
    end)
    weir.push(print, "unstarted")]]
  expect(signalled(source), 143, "follow-up\n", "")
  expect(
    signalled("print 'send TERM' weir.sleep '1h'", "--grace", "10ms"),
    143,
    "",
    "weir: the grace period ran out, and the rest was cancelled\n"
  )
end

function TestSignals.test_sigusr1_prints_the_tasks()
  local result = signalled [[weir.push({ weir.run, name = "child" }, "echo send USR1; echo send INT; exec sleep 600")]]
  lu.assertStrMatches(
    expect(result, 130).stderr,
    "weir: 1 unfinished task\nqueue 'default': 1 running, 0 waiting\n  #2 child .*: running, .*\n"
  )
end

function TestSignals.test_a_handler_replaces_the_default_and_keeps_nothing_alive()
  local source = [[
    local count = 0
    local function await(wanted) repeat weir.sleep "1ms" until count == wanted end
    weir.signal("SIGHUP", function() count = count + 1 end)
    local handler = weir.signal("int", function() count = count + 1 end)
    print "send HUP" await(1)
    print "send INT" await(2)
    print "send INT" await(3)
    print "handled"]]
  expect(signalled(source), 0, "handled\n", "")
  expect(
    signalled(source .. " handler:cancel() handler:result() print 'send INT' weir.sleep '1h'"),
    130,
    "handled\n",
    ""
  )
  suite.refuses("bad signal: expected one of HUP", weir.signal, "KILL", print)
end

function TestSignals.test_no_child_outlives_it()
  local function await_death(pid)
    while command.is_alive(pid) do
      weir.sleep "5ms"
    end
  end
  local killed = signalled "weir.run 'sleep 600 & echo $$; echo $!; echo send KILL; wait'"
  lu.assertEquals({ killed.signal, #killed.stdout:gsub("%d", "") }, { 9, 2 })
  for pid in killed.stdout:gmatch "%d+" do
    weir.timeout("30s", await_death, pid)
  end
  local left =
    script "local pid = weir.capture 'sleep 600 >/dev/null 2>&1 & echo $!' weir.run('kill -0 ' .. pid) io.write(pid)"
  lu.assertFalse(command.is_alive(expect(left, 0).stdout))
end

function TestSignals.test_a_closed_stdout_ends_it_quietly()
  for _, writer in ipairs { "while true do print 'y' end", "weir.run { 'yes' }" } do
    local source = "local weir = require 'weir' weir.defer(function() io.stderr:write 'cleanup' end) " .. writer
    local result = weir.run(
      { { command.weir, "-e", source }, { "head", "-1" } },
      { stdout = "capture", stderr = "capture", check = false }
    )
    expect(result, 141, "y\n", "cleanup")
  end
end

function TestSignals.test_a_child_that_asks_gets_the_terminal()
  local source =
    [[require("weir").run "read -r word </dev/tty; echo got $word" os.execute "read -r word; echo got $word" print("got " .. io.read())]]
  local line = ("%s -e %s"):format(weir.quote(command.weir), weir.quote(source))
  local screen = weir.timeout(
    "1m",
    weir.capture,
    { "script", "-qec", line, "/dev/null" },
    { stdin = "one\ntwo\nthree\n" }
  )
  lu.assertStrContains(screen, "got one\r\ngot two\r\ngot three")
end

function TestSignals.test_a_dump_has_every_task_with_its_state_line_and_wait()
  local source = [[local q = weir.queue { name = "q", limit = 1 }
    local first = q:push { function() weir.sleep(5) end, name = "a" }
    q:push { os.clock, name = "b" }
    q:push { os.clock, name = "c", delay = 2 }
    q:push { os.clock, name = "d", needs = { first } }
    weir.sleep(1) io.write(weir.dump())]]
  expect(
    script(source, "--virtual-time"),
    0,
    [[
5 unfinished tasks
in no queue:
  #1 main: running at stdin:6
queue 'q': 1 running, 3 waiting
  #2 a: running at stdin:2, waits for the end of a sleep, 4.000s from now
  #3 b: waiting, for a slot
  #4 c: waiting, for the end of its delay, 1.000s from now
  #5 d: waiting, needs task #2 a]]
  )
end

function TestSignals.test_a_handler_for_sigterm_replaces_the_drain()
  local source = [[
    local heard = weir.channel()
    weir.signal("TERM", function() heard:send(true) end)
    print "send TERM"
    weir.timeout("1m", heard)
    print(weir.stopping())]]
  expect(signalled(source), 0, "false\n", "")
end

TestHangup = {}

local HUNG_UP = [[
  weir.defer(function() print "cleaned" end)
  weir.capture "kill -HUP $PPID; sleep 0.05; kill -HUP $PPID"
  print "on"]]

function TestHangup.test_it_runs_cleanups_unless_it_was_ignored()
  for option, outcome in pairs { default = { 129, "cleaned\n" }, ignore = { 0, "on\ncleaned\n" } } do
    local words = { "env", ("--%s-signal=HUP"):format(option), command.weir, "-e", "weir = require 'weir'" .. HUNG_UP }
    expect(weir.run(words, { stdout = "capture", stderr = "capture", check = false }), table.unpack(outcome))
  end
end

TestBatchAtTheEnd = {}

local BATCH = [[
  local batch %s = weir.batch(function(items) weir.sleep(3) print(#items) end, { size = 10 })
  for i = 1, 15 do batch:add(i) end
  weir.sleep(1)
  os.exit(0)]]

function TestBatchAtTheEnd.test_close_saves_all_items()
  expect(script(BATCH:format "<close>", "--virtual-time"), 0, "10\n5\n", "")
end

function TestBatchAtTheEnd.test_without_it_the_call_under_way_ends_and_the_rest_is_counted()
  lu.assertStrContains(expect(script(BATCH:format "", "--virtual-time"), 1, "10\n").stderr, "a batch dropped 5 items")
end

TestDrain = {}

local function drained(source)
  local prelude = [[
    local q = weir.queue { limit = 1, capacity = 1 }
    local function work(n) weir.sleep(2) print("did " .. n) end
    weir.spawn { weir.stop, delay = 1 }
  ]]
  return script(prelude .. source, "--virtual-time")
end

function TestDrain.test_begun_work_is_never_cut_short()
  for _, source in ipairs {
    "local _ <close> = q for i = 1, 9 do q:push(work, i) end",
    "q:push(work, 1) q:push(work, 2):await()",
    "q:push(work, 1) q:push(work, 2) q:wait()",
    "q:map({ 1, 2, 3 }, work)",
    "local d = weir.fs.tempdir() weir.spawn(function() work(1) weir.fs.list(d) end) weir.sleep(1.5) q:push(work, 2)",
    "local items = weir.channel(1) items:send(1) q:map(items, work)",
    "local items = weir.channel(1) items:send(1) for task in q:stream(items, work) do task:await() end",
    "for task in q:stream({ 1, 2, 3 }, work, { ordered = true }) do task:await() end",
    "local stream <close> = q:stream({ 1, 2, 3 }, work) weir.sleep(1.5) q:push(work, 4)",
    "local stream = q:stream({ 1, 2, 3 }, work) weir.sleep(1.5) q:push(work, 4)",
    "q:graph { a = function() work(1) end, b = { work, needs = { 'a' } } }",
    "weir.all { function() work(1) end, function() weir.sleep(1.5) q:push(work, 2) end }",
  } do
    local result = drained(source .. " print 'unreached'")
    lu.assertEquals({ result.code, result.stdout, result.stderr }, { 143, "did 1\n", "" }, source)
  end
end

function TestDrain.test_with_nothing_left_undone_the_status_is_as_usual()
  expect(drained "q:map({ 1 }, work) print 'on'", 0, "did 1\non\n", "")
  expect(
    drained "local task = weir.every(0.5, function() work(1) end) task:await() print(task.state, weir.now())",
    0,
    "did 1\ndone\t2.5\n",
    ""
  )
  expect(drained "weir.cron('@yearly', print):await() print(weir.now())", 0, "1.0\n", "")
end

function TestDrain.test_what_main_holds_lasts_until_begun_tasks_have_ended()
  local source = [[
    local root = weir.fs.tempdir()
    local batch <close> = weir.batch(function(items) print(items[1]) end, { size = 9 })
    for _ = 1, 9 do q:push({ work, function() batch:add(weir.fs.stat(root).type) end }, 1) end]]
  expect(drained(source), 143, "did 1\ndirectory\n", "")
end

function TestDrain.test_mains_variables_stay_open_for_begun_tasks_of_any_queue()
  for _, case in ipairs {
    { "weir.queue()", "print(held:push(tostring, 'used'):await())" },
    { "weir.channel(1)", "held:send 'used' print(held:receive())" },
    { "io.tmpfile()", "held:write 'used' held:seek 'set' print(held:read())" },
    { "weir.batch(function(items) print(items[1]) end, { size = 9 })", "held:add 'used'" },
  } do
    local source = "local held <close> = %s local function use() weir.sleep(2) %s end " .. "%s"
    for ending, status in pairs {
      ["for _ = 1, 9 do q:push(use) end"] = 143,
      ["weir.spawn(use) weir.sleep(1.5) q:push(use)"] = 143,
      ["q:push(use) weir.sleep(1.5) error(select(2, pcall(q.push, q, use)), 0)"] = 143,
      ["q:push(use) weir.sleep(1.5)"] = 0,
    } do
      expect(drained(source:format(case[1], case[2], ending)), status, "used\n", "")
    end
  end
end

function TestDrain.test_so_do_a_pool_and_an_object_of_the_scripts_own()
  local source = [[
    local pool <close> = weir.threads "string"
    local _ <close> = setmetatable({}, { __close = function() print "closed" end })
    for _ = 1, 9 do q:push({ work, function() print(pool:call("upper", "used")) end }, 1) end]]
  expect(drained(source), 143, "did 1\nUSED\nclosed\n", "")
end

function TestDrain.test_closing_a_channel_still_ends_its_receivers()
  local source = [[
    local items <close> = weir.channel()
    q:push(function() for _ in items do end print "ended" end)
    weir.sleep(1.5) q:push(work, 2)]]
  expect(drained(source), 143, "ended\n", "")
end

function TestDrain.test_other_producers_keep_their_order()
  expect(drained "for i = 1, 5 do weir.spawn(q.push, q, work, i) end", 0, "did 1\ndid 2\ndid 3\ndid 4\ndid 5\n", "")
end

function TestDrain.test_retries_go_on()
  local source =
    "q:push { function() print(weir.now()) assert(weir.stopping()) end, retry = { retries = 1, delay = 3, jitter = 0 } }"
  expect(drained(source), 0, "0.0\n3.0\n", "")
end

function TestDrain.test_the_grace_is_ten_seconds()
  expect(drained "q:push(function() weir.defer(function() print(weir.now()) end) weir.sleep '1h' end)", 143, "11.0\n")
end

function TestDrain.test_mains_pushes_raise_at_once_and_count_even_if_that_is_caught()
  local source = [[
    print(weir.stopping())
    weir.sleep(1.5)
    for _, push in ipairs { q.push, q.unshift, q.try_push } do print(select(2, pcall(push, q, work, 1)).kind) end
    print(weir.stopping(), weir.now())]]
  expect(drained(source), 143, "false\ncancelled\ncancelled\ncancelled\ntrue\t1.5\n", "")
end

function TestDrain.test_mains_held_tasks_are_cancelled_but_not_what_it_spawned()
  local source = [[
    local spawned = weir.spawn({ work, delay = 3 }, 1)
    weir.push({ work, delay = 3 }, 2)
    weir.push({ work, needs = { spawned } }, 3)]]
  expect(drained(source), 143, "did 1\n", "")
end

function TestDrain.test_mains_waits_raise_once_the_rest_has_ended()
  for _, call in ipairs {
    "q:map({ 1, 2, 3 }, work)",
    "q:push(work, 1) q:push(work, 2) q:wait()",
    "for _ in q:stream({ 1, 2, 3 }, work) do end",
    "q:graph { a = function() work(1) end, b = { work, needs = { 'a' } } }",
  } do
    local source = ("print(select(2, pcall(function() %s end)).kind, weir.now())"):format(call)
    expect(drained(source), 143, "did 1\ncancelled\t2.0\n", "")
  end
end

function TestDrain.test_a_begun_task_may_still_map_and_its_failure_counts()
  expect(drained "q:push(function() weir.sleep(1.5) q:map({ 1, 2 }, work) end)", 0, "did 1\ndid 2\n", "")
  lu.assertStrContains(expect(drained "q:push({ work, error }, 1)", 1, "did 1\n").stderr, "failed")
end

suite.run()
