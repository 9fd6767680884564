local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs, run, script = command.expect, weir.fs, command.run, command.script

TestCommandLine = {}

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

TestFailures = {}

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

suite.run()
