local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs, run, script = command.expect, weir.fs, command.run, command.script

TestCommandLine = {}

function TestCommandLine.test_warnings_are_off_until_the_script_turns_them_on()
  expect(
    script "warn 'unheard' warn '@on' warn('one ', 'two') warn '@off' warn 'unheard'",
    0,
    "",
    "Lua warning: one two\n"
  )
end

function TestCommandLine.test_scripts_chunks_and_arguments()
  local root = fs.tempdir()
  fs.write(root .. "/main.lua", '#!/usr/bin/env weir\nprint(require "beside", X, arg[-1], #arg, ...)')
  fs.write(root .. "/beside.lua", "return 'found'")
  expect(run { "-e", "X = 1", "-j", "5", root .. "/main.lua", "--help", "b" }, 0, "found\t1\t5\t2\t--help\tb\n", "")
  expect(run { "-j7", "-e", "print(require('weir').limit(), ...)" }, 0, "7\n", "")
  expect(run({ "-", "a" }, { stdin = "print(arg[0], ...)" }), 0, "-\ta\n", "")
  lu.assertStrMatches(expect(run { "--version" }, 0).stdout, "weir %d+%.%d+%.%d+ .*")
  lu.assertStrContains(expect(run { "--help" }, 0).stdout, "--virtual-time")
end

function TestCommandLine.test_bad_ones_have_status_2()
  for text, arguments in pairs {
    ["no script given"] = {},
    ["cannot open absent.lua"] = { "absent.lua" },
    ["cannot read /usr"] = { "/usr" },
    ["unknown option '--frob'"] = { "--frob", "x.lua" },
    ["unknown option '--mem'"] = { "--mem", "1G", "x.lua" },
    ["a value is missing after '--seed'"] = { "--seed" },
    ["bad -j"] = { "-j", "0", "x.lua" },
    ["bad --memory"] = { "--memory=12", "x.lua" },
    ["bad --grace"] = { "--grace", "soon", "x.lua" },
    ["bad --virtual-time"] = { "--virtual-time=2026-02-30", "x.lua" },
  } do
    lu.assertStrContains(expect(run(arguments), 2, "").stderr, text)
  end
end

function TestCommandLine.test_virtual_time_and_a_seed_repeat()
  expect(
    script("weir.sleep '1d' print(weir.now(), weir.time())", "--virtual-time=2026-03-08T01:00:00+01:00"),
    0,
    "86400.0\t1773014400.0\n"
  )
  local function draws(seed)
    return script(
      "weir.push({ error, retry = 3 }):result() print(weir.now(), math.random(1e9))",
      "--virtual-time",
      "--seed",
      seed
    ).stdout
  end
  lu.assertEquals(draws(5), draws(5))
  lu.assertNotEquals(draws(5), draws(6))
end

function TestCommandLine.test_lines_from_standard_input()
  local source = "for line in require('weir.fs').lines '-' do print(#line) end"
  expect(run({ "-e", source }, { stdin = "a\r\nbcd" }), 0, "1\n3\n", "")
  expect(run { "-e", source }, 0, "", "")
end

function TestCommandLine.test_a_script_runs_as_a_program_and_through_a_link()
  local root = fs.tempdir()
  fs.write(root .. "/tool", '#!/usr/bin/env weir\nprint(require "beside", debug.getinfo(1).currentline, ...)')
  fs.write(root .. "/beside.lua", "return 'found'")
  weir.run("chmod +x tool && mkdir bin && ln -s ../tool bin/link", { cwd = root })
  for _, path in ipairs { "/tool", "/bin/link" } do
    local env = { PATH = command.build .. ":" .. os.getenv "PATH" }
    lu.assertEquals(weir.capture({ root .. path, "-j" }, { env = env }), "found\t2\t-j\n")
  end
end

function TestCommandLine.test_it_ends_when_every_task_has()
  local source = "weir.spawn(function() weir.sleep(1) weir.push { function() print(weir.now()) end, delay = 1 } end)"
  expect(script(source, "--virtual-time"), 0, "2.0\n", "")
end

function TestCommandLine.test_only_the_default_queue_follows_j()
  expect(script("print(weir.limit(), weir.queue():limit())", "-j", "9"), 0, "9\t3\n", "")
  expect(script "print(weir.limit())", 0, "3\n", "")
end

function TestCommandLine.test_neither_a_busy_loop_nor_io_moves_virtual_time()
  local source = [[
    weir.spawn { function() print "due" end, delay = "1ms" }
    local began = os.clock() repeat until os.clock() - began > 0.03
    weir.run { "sleep", "0.03" }
    print(weir.now())]]
  expect(script(source, "--virtual-time"), 0, "0.0\ndue\n", "")
end

function TestCommandLine.test_a_module_is_loaded_on_first_use()
  local source = [[
    local function has_curl() return weir.fs.read("/proc/self/maps"):find "libcurl" ~= nil end
    print(has_curl(), weir.http and has_curl())]]
  expect(script(source), 0, "false\ttrue\n", "")
end

TestClocks = {}

function TestClocks.test_now_begins_at_the_start_and_time_is_unix_time()
  local before, began = os.time(), weir.now()
  local now, time = expect(script "print(weir.now(), weir.time())", 0).stdout:match "(%S+)\t(%S+)"
  lu.assertTrue(tonumber(now) > 0 and tonumber(now) < weir.now() - began)
  lu.assertTrue(tonumber(time) >= before and tonumber(time) < os.time() + 2)
end

function TestClocks.test_a_sleep_is_never_early_even_after_computing()
  for step = 1, 40 do
    local seconds, began = step * 5e-5, weir.now()
    repeat
    until weir.now() - began > seconds
    began = weir.now()
    weir.sleep(seconds)
    lu.assertTrue(weir.now() - began >= seconds - 1e-9)
  end
end

TestFailures = {}

function TestFailures.test_a_listener_that_is_cancelled_with_its_task_is_no_failure()
  local source = [[
    weir.default:on("retry", function() weir.sleep "1h" print "unreached" end)
    local task = weir.push { error, retry = 1 }
    weir.sleep(1)
    task:cancel()
    task:result()
    print(task.state, weir.now())
  ]]
  expect(script(source, "--virtual-time"), 0, "cancelled\t1.0\n", "")
end

function TestFailures.test_a_run_that_cannot_be_started_does_not_end_its_schedule()
  local source = [[
    local ticks = 0
    local schedule = weir.every(1, { function() print(ticks) end, name = function()
      ticks = ticks + 1
      assert(ticks ~= 2, "no name")
    end })
    weir.sleep(3.5)
    print(schedule.state)
    schedule:cancel()
  ]]
  local result = expect(script(source, "--virtual-time"), 1, "1\n3\nrunning\n")
  lu.assertStrContains(result.stderr, "every 1s failed after 1 attempt: stdin:4: no name")
end

function TestFailures.test_a_table_argument_is_shown_the_same_in_every_run()
  local result = script "weir.push({ error, name = 'job' }, { z = 1, b = weir.default, id = 7, a = 2, 'first' })"
  lu.assertStrContains(result.stderr, 'job ({ "first", id = 7, a = 2, b = a weir.queue, ... }) failed')
end

function TestFailures.test_a_pipe_gets_each_of_many_alike()
  local result = expect(script "for _ = 1, 20 do weir.push(function() error 'slip' end) end", 1)
  lu.assertEquals(select(2, result.stderr:gsub("slip", "")), 20)
end

function TestFailures.test_an_error_in_main_has_its_line_and_cancels_everything()
  expect(script "x = = 1", 1, "", "weir: stdin:1: unexpected symbol near '='\n")
  local traceback = "\nstack traceback:\n\tstdin:2: in main chunk\n"
  expect(
    script "\nweir.run { 'absent' }",
    1,
    "",
    "weir: stdin:2: cannot start 'absent': No such file or directory" .. traceback
  )
  expect(script "\nerror { code = 5 }", 1, "", "weir: stdin:2: { code = 5 }" .. traceback)
  local source =
    "weir.push(function() weir.defer(function() print 'cleanup' end) weir.sleep '1h' end) weir.yield()\nerror 'boom'"
  expect(script(source), 1, "cleanup\n", "weir: stdin:2: boom" .. traceback)
end

function TestFailures.test_an_unseen_failure_is_printed_after_a_second_and_can_still_be_seen()
  local source =
    [[local task = weir.push({ function() error("boom", 0) end, name = "fetch", retry = { retries = 1, delay = 0 } }, "a\nb")
    weir.sleep(0.9) io.stderr:write "before\n" weir.sleep(0.2) io.stderr:write "after\n"]]
  local stderr =
    'before\nweir: fetch ("a\\nb") failed after 2 attempts: boom\nstack traceback:\n\tstdin:1: in function <stdin:1>\nafter\n'
  expect(script(source, "--virtual-time"), 1, "", stderr)
  expect(script(source .. " task:result()", "--virtual-time"), 0, "", stderr)
end

function TestFailures.test_many_failures_are_all_printed_and_counted()
  local result = script(
    [[
    local first = weir.push(error, "boom")
    for _ = 2, 12000 do weir.push(error, "boom") end
    local last = weir.push(error, "boom")
    last:result()
    weir.sleep(2)
    first:result()
    local _, err = pcall(weir.wait)
    print(err.count, #err.errors)]],
    "--virtual-time"
  )
  lu.assertEquals(select(2, expect(result, 0, "11999\t99\n").stderr:gsub("boom\n", "")), 12000)
end

function TestFailures.test_further_errors_of_all_are_printed_and_seen()
  local result = script [[
    local function late() pcall(weir.sleep, 9) error "second" end
    print(pcall(weir.all, { late, function() error("first", 0) end }))]]
  lu.assertStrContains(expect(result, 0, "false\tfirst\n").stderr, "second")
end

function TestFailures.test_a_failed_run_does_not_stop_the_next()
  local result =
    script("local task = weir.every(1, function() error 'boom' end) weir.sleep(3.5) task:cancel()", "--virtual-time")
  lu.assertEquals(select(2, expect(result, 1).stderr:gsub("boom", "")), 3)
end

function TestFailures.test_tasks_stranded_at_exit_fail()
  local result = script "weir.default:pause() weir.push { print, name = 'letter' }"
  expect(
    result,
    1,
    "",
    "weir: letter failed unstarted: deadlock: the task is stranded in queue 'default', which is paused\n"
  )
end

function TestFailures.test_os_exit_cannot_be_caught_and_lets_cleanups_run()
  local source = [[
    weir.defer(function() weir.all { function() weir.sleep(1) print "cleanup" end } weir.spawn(weir.sleep, "99d") os.exit(9) end)
    weir.push(print, "unstarted")
    pcall(os.exit, 7)
    weir.spawn(print, "too late")
    weir.yield()
    print "unreached"]]
  expect(script(source, "--virtual-time"), 7, "cleanup\n", "")
  expect(script "os.exit(false)", 1, "", "")
end

function TestFailures.test_a_batch_is_flushed_at_the_end()
  local batch = "weir.batch(function(items) print(#items, weir.now()) end, { size = 5, wait = '1h' })"
  expect(
    script("local b = " .. batch .. " b:add(1) weir.push(function() weir.sleep(1) b:add(2) end)", "--virtual-time"),
    0,
    "2\t1.0\n",
    ""
  )
  expect(script("local b <close> = " .. batch .. " b:add(1) os.exit(3)", "--virtual-time"), 3, "1\t0.0\n", "")
end

function TestFailures.test_an_unseen_failure_is_printed_at_exit_and_os_exit_keeps_its_code()
  local source, report =
    "weir.push({ error, name = 'job' }, 'boom') weir.yield() ", 'weir: job ("boom") failed after 1 attempt: boom\n'
  expect(script(source, "--virtual-time"), 1, "", report)
  expect(script(source .. "os.exit(0)", "--virtual-time"), 0, "", report)
  expect(script(source .. "weir.spawn(os.exit, 5) weir.sleep(9) print 'unreached'", "--virtual-time"), 5, "", report)
end

function TestFailures.test_an_error_in_a_cleanup_is_not_seen_with_its_tasks_result()
  local result = script "print(weir.spawn({ function() weir.defer(error) end, name = 'job' }):result())"
  lu.assertStrContains(expect(result, 1, "true\n").stderr, "a cleanup of job failed")
end

function TestFailures.test_a_losers_error_in_a_race_is_printed_and_seen()
  local result = script [[
    local function loser() pcall(weir.sleep, 9) error "late" end
    print(weir.race { loser, function() return "won" end })]]
  lu.assertStrContains(expect(result, 0, "won\n").stderr, "late")
end

function TestFailures.test_a_cancelled_task_is_no_failure()
  expect(
    script "weir.push(print):cancel() local task = weir.spawn(weir.sleep, 9) weir.yield() task:cancel()",
    0,
    "",
    ""
  )
end

suite.run()
