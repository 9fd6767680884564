local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local capture, fs, raises, refuses, run = weir.capture, weir.fs, suite.raises, suite.refuses, weir.run

TestRun = {}

function TestRun.test_a_failure_quotes_the_line_that_tells_most()
  for stderr, quoted in pairs { ["first\nerror: x\n  1 | x\n    | ^\n"] = ": error: x", ["  only\n\n"] = ": only" } do
    local err = raises("exit", run, "cat >&2; exit 3", { stdin = stderr, stderr = "capture" })
    lu.assertEquals(err.message, "'cat >&2; exit 3' exited with code 3" .. quoted)
  end
  lu.assertStrContains(raises("io", run, { "echo hi" }).message, "give each word separately")
end

function TestRun.test_words_stay_words()
  local words = { "a b", "it's", "$HOME", "*", "", "-n", "é\n\\", 5 }
  local expected, quoted = table.concat(words, "|") .. "|", {}
  for i, word in ipairs(words) do
    quoted[i] = weir.quote(word)
  end
  lu.assertEquals(capture { "printf", "%s|", table.unpack(words) }, expected)
  lu.assertEquals(capture("printf '%s|' " .. table.concat(quoted, " ")), expected)
end

function TestRun.test_directory_and_environment()
  local root = fs.tempdir()
  fs.write(root .. "/tool", '#!/bin/sh\necho "$PWD $A ${HOME-none} ${WEIR_BUILD+kept}"')
  run { "chmod", "+x", root .. "/tool" }
  lu.assertEquals(
    capture({ "tool" }, { cwd = "/usr", env = { A = 1, HOME = false, PATH = "/absent:" .. root } }),
    "/usr 1 none kept\n"
  )
end

function TestRun.test_each_kind_of_input()
  local path, large = fs.tempdir() .. "/file", ("x"):rep(3 << 20)
  fs.write(path, "from a file")
  lu.assertEquals(capture { "cat", "/dev/stdin" }, "")
  lu.assertTrue(capture({ "cat" }, { stdin = large }) == large)
  lu.assertEquals(capture({ "cat" }, { stdin = ("a,,b"):gmatch "[^,]*" }), "ab")
  lu.assertEquals(capture({ "cat" }, { stdin = { file = path } }), "from a file")
  lu.assertEquals(capture({ "head", "-c2" }, { stdin = function() return "y" end }), "yy")
end

function TestRun.test_the_child_is_heard_while_a_channel_has_no_input()
  local input, heard = weir.channel(1), {}
  input:send "1\n"
  local function reply(line)
    table.insert(heard, line)
    if #heard < 3 then return input:send(line + 1 .. "\n") end
    input:close()
  end
  run({ "cat" }, { stdin = input, stdout = reply })
  lu.assertEquals(heard, { "1", "2", "3" })
  raises("exit", run, "sleep 0.05; exit 3", { stdin = weir.channel() })
end

function TestRun.test_lines_as_input_get_their_newlines_back_and_their_errors_raised()
  local path = fs.tempdir() .. "/list"
  fs.write(path, "a\r\nb")
  lu.assertEquals(capture({ "cat" }, { stdin = fs.lines(path) }), "a\nb\n")
  fs.write(path, "\0")
  raises("parse", capture, { "cat" }, { stdin = fs.lines(path) })
end

function TestRun.test_output_that_cannot_be_passed_on_raises()
  local result = command.run({ "-e", "require('weir').run 'echo x'" }, { stdout = { file = "/dev/full" } })
  lu.assertStrContains(command.expect(result, 1).stderr, "cannot write to stdout")
end

function TestRun.test_a_named_pipe_waits_for_its_other_end()
  local path = fs.tempdir() .. "/pipe"
  run { "mkfifo", path }
  local reader = weir.spawn(capture, { "cat" }, { stdin = { file = path } })
  run { "sleep", "0.05" }
  run({ "echo", "late" }, { stdout = { file = path } })
  lu.assertEquals(reader:await(), "late\n")
end

function TestRun.test_a_slow_reader_of_passed_on_output_holds_up_no_other_task()
  local flag, count = fs.tempdir() .. "/flag", 0
  local source = ("local weir = require 'weir' weir.spawn({ weir.fs.write, delay = 0.2 }, %q, '') weir.run 'seq 200000'"):format(
    flag
  )
  local function on_line()
    count = count + 1
    while count == 1 and not fs.stat(flag) do
      weir.sleep "5ms"
    end
  end
  command.expect(command.run({ "-e", source }, { stdout = on_line }), 0)
  lu.assertEquals(count, 200000)
end

function TestRun.test_each_kind_of_output()
  local path, lines = fs.tempdir() .. "/log", {}
  local both = "echo out >/dev/stdout; printf 'err\\n\\nrest' >&2"
  lu.assertEquals(
    run(both, { stdout = "capture", stderr = "capture" }),
    { code = 0, stdout = "out\n", stderr = "err\n\nrest" }
  )
  run("echo 1; echo 2 >&2; echo 3", { stdout = { file = path }, stderr = { file = "/." .. path } })
  lu.assertEquals(fs.read(path), "1\n2\n3\n")
  local me = weir.current()
  local function on_line(line)
    weir.yield()
    table.insert(lines, weir.current() == me and line)
  end
  lu.assertEquals(run(both, { stdout = "discard", stderr = on_line }), { code = 0 })
  lu.assertEquals(lines, { "err", "", "rest" })
end

function TestRun.test_passed_on_output_is_in_whole_lines_tagged_or_grouped()
  local result = command.script [[
    local function talker(name, mode)
      return function()
        weir.run("for i in $(seq 200); do printf %s " .. name .. "; printf '%s\\n' $i; done; printf end", { stdout = mode, tag = "%" .. name .. " " })
      end
    end
    io.write "first\n"
    weir.run({ "echo", "inherited" }, { stdout = "inherit" })
    weir.all { talker "a", talker "b", talker("g", "group") }
    pcall(weir.run, "echo failing >&2; exit 1", { stderr = "group" })
  ]]
  local rest, count = result.stdout:gsub("%%(%a) %1%d+\n", "")
  lu.assertEquals({ count, rest:gsub("%%%a end\n", ""), result.stderr }, { 600, "first\ninherited\n", "failing\n" })
  lu.assertEquals(select(2, result.stdout:match("%%g g1\n.*%%g end\n"):gsub("\n", "")), 201)
end

function TestRun.test_failures()
  local err = raises("exit", run, "seq 100000 >&2; exit 3", { stderr = "capture" })
  lu.assertEquals(
    { err.code, #err.stderr, err.message },
    { 3, 2048, "'seq 100000 >&2; exit 3' exited with code 3: 100000" }
  )
  lu.assertEquals(raises("exit", run, "kill -KILL $$").signal, 9)
  lu.assertEquals(run("exit 4", { check = false }), { code = 4 })
  err = raises("io", run, { "no-such-program" })
  lu.assertEquals({ err.code, err.message }, { "ENOENT", "cannot start 'no-such-program': No such file or directory" })
  lu.assertEquals(raises("io", run, { "/etc/passwd" }).code, "EACCES")
  lu.assertEquals(raises("io", run, { "true" }, { cwd = "/absent" }).path, "/absent")
  lu.assertEquals(raises("io", run, { "true" }, { stdin = { file = "/absent" } }).path, "/absent")
end

function TestRun.test_pipelines()
  lu.assertEquals(capture({ { "cat" }, { "sort" }, { "tr", "a-z", "A-Z" } }, { stdin = "b\na\n" }), "A\nB\n")
  lu.assertEquals(raises("exit", run, { { "false" }, { "cat" } }).message, "'false' exited with code 1")
  lu.assertEquals(raises("exit", run, { { "yes" }, { "sh", "-c", "exit 5" }, { "cat" } }).code, 5)
  lu.assertEquals(raises("io", run, { { "sleep", "600" }, { "no-such-program" } }).path, "no-such-program")
end

function TestRun.test_max_output_stops_the_child()
  raises("memory", capture, { "yes" }, { max_output = "1M" })
  raises("memory", run, { "cat", "/dev/zero" }, { stdout = print, max_output = "1M" })
  raises("memory", run, "echo a; echo abcd", { stdout = type, max_output = 3 })
  lu.assertEquals(capture({ "echo", "ab" }, { max_output = 3 }), "ab\n")
  run({ "seq", "999" }, { stdout = type, max_output = 3 })
end

function TestRun.test_misuse()
  refuses("bad word 2 of the command", run, { "echo", nil, "x" })
  refuses("no NUL byte", run, { "echo", "a\0b" })
  refuses("it is empty", run, {})
  refuses("options go in a table of their own", run, { "ls", cwd = "/" })
  refuses("did you mean 'stdout'?", run, "true", { stdot = "capture" })
  refuses("bad stdout", run, "true", { stdout = "captured" })
  refuses("bad piece of stdin", run, "cat", { stdin = function() return {} end })
  refuses("bad name in env", run, "true", { env = { ["A=B"] = "c" } })
end

function TestRun.test_os_execute_keeps_luas_results_and_lets_others_run()
  local other = weir.spawn(type, 1)
  lu.assertEquals({ os.execute "true" }, { true, "exit", 0 })
  lu.assertEquals(other.state, "done")
  lu.assertEquals(
    { { os.execute "exit 3" }, { os.execute "kill $$" }, os.execute() },
    { { nil, "exit", 3 }, { nil, "signal", 15 }, true }
  )
  local pipe = io.popen "exec timeout 9 sh -c 'exit 7'"
  run { "sleep", "0.05" }
  lu.assertEquals({ pipe:close() }, { nil, "exit", 7 })
end

function TestRun.test_stderr_is_passed_on_with_the_tag_and_its_end_kept_for_the_error()
  local result = command.script [[
    local _, err = pcall(weir.run, "echo first >&2; echo last >&2; exit 2", { tag = "[t] " })
    io.write(err.stderr)]]
  command.expect(result, 0, "first\nlast\n", "[t] first\n[t] last\n")
end

function TestRun.test_a_slow_function_slows_the_child()
  local flag, count, finished_early = fs.tempdir() .. "/flag", 0, nil
  local function on_line()
    count = count + 1
    if count > 1 then return end
    weir.sleep "100ms"
    finished_early = fs.stat(flag)
  end
  run("seq -f %01000g 3000; touch " .. flag, { stdout = on_line })
  lu.assertEquals({ count, finished_early }, { 3000 })
end

function TestRun.test_a_source_of_input_runs_in_the_calling_task_and_may_wait()
  local me, pieces = weir.current(), { "b", "a" }
  local function next_piece()
    weir.sleep "1ms"
    return weir.current() == me and table.remove(pieces) or nil
  end
  lu.assertEquals(capture({ "cat" }, { stdin = next_piece }), "ab")
end

function TestRun.test_max_output_has_a_default_and_bounds_a_group_and_passed_on_lines()
  lu.assertStrContains(raises("memory", capture, { "cat", "/dev/zero" }).message, "max_output, 67108864 bytes")
  raises("memory", run, { "yes" }, { stdout = "group", max_output = "1K" })
  raises("memory", run, { "cat", "/dev/zero" }, { max_output = "1K" })
end

TestStopping = {}

---Runs a shell line that prints a process id when it is ready, and cancels it then.
local function cancelled(line, kill_after)
  local ready = weir.channel()
  local task = weir.spawn(run, line, { stdout = function(pid) ready:send(pid) end, kill_after = kill_after })
  local pid = ready:receive()
  task:cancel()
  raises("cancelled", task.await, task)
  return pid
end

function TestStopping.test_the_whole_group_has_ended_before_the_task_has()
  lu.assertFalse(command.is_alive(cancelled("sleep 600 & echo $!; wait", "1h")))
  lu.assertFalse(command.is_alive(cancelled([[sh -c 'trap "" TERM; echo $$; exec sleep 600' & wait]], "50ms")))
end

function TestStopping.test_a_child_may_say_a_long_goodbye()
  local path = fs.tempdir() .. "/done"
  cancelled(
    ("trap 'seq 100000; touch %s; exit' TERM; echo 1; while :; do sleep 0.01; done 2>/dev/null"):format(path),
    "1m"
  )
  lu.assertNotNil(fs.stat(path))
end

function TestStopping.test_its_last_words_are_passed_on()
  local result =
    command.signalled [[weir.run "trap 'printf bye; exit' TERM; echo send INT; while :; do sleep 0.01; done 2>/dev/null"]]
  command.expect(result, 130, "bye\n", "")
end

function TestStopping.test_an_error_in_a_callback_stops_the_child()
  local _, pid = pcall(run, "echo $$; exec sleep 600", { stdout = function(line) error(line, 0) end })
  lu.assertFalse(command.is_alive(pid))
end

function TestStopping.test_a_child_that_ignores_sigterm_has_two_seconds()
  local began = weir.now()
  lu.assertFalse(command.is_alive(cancelled "trap '' TERM; echo $$; exec sleep 600"))
  lu.assertTrue(weir.now() - began >= 2)
end

function TestStopping.test_a_timeout_stops_os_execute()
  raises("timeout", weir.timeout, "20ms", os.execute, "exec sleep 600")
end

function TestStopping.test_every_stage_of_a_pipeline_is_stopped()
  local pids, stage = weir.channel(2), { "sh", "-c", "echo $$ >&2; exec sleep 600" }
  local task = weir.spawn(run, { stage, stage }, { stderr = function(pid) pids:send(pid) end })
  local first, second = pids:receive(), pids:receive()
  task:cancel()
  raises("cancelled", task.await, task)
  lu.assertEquals({ command.is_alive(first), command.is_alive(second) }, { false, false })
end

TestMany = {}

function TestMany.test_a_hundred_megabytes_are_captured_whole()
  local sizes, expected = {}, {}
  for i = 1, 100 do
    sizes[i] = 1000000 + i
    expected[i] = true
  end
  local function is_whole(size) return capture { "head", "-c", size, "/dev/zero" } == ("\0"):rep(size) end
  lu.assertEquals(weir.queue({ limit = 100 }):map(sizes, is_whole), expected)
end

function TestMany.test_failed_starts_leave_no_descriptor_or_zombie()
  local function leftovers()
    return { fs.list "/proc/self/fd", capture 'grep -ls "^PPid:.$PPID\\$" /proc/*/status | wc -l' }
  end
  leftovers()
  local before = leftovers()
  for _ = 1, 1000 do
    raises("io", run, { "no-such-program" }, { stdin = "text" })
  end
  lu.assertEquals(leftovers(), before)
end

function TestMany.test_starts_wait_when_descriptors_run_short()
  local script = [[
    local q <close> = require("weir").queue { limit = 100 }
    q:on("done", function(_, text) io.write(text) end)
    for _ = 1, 100 do q:push(require("weir").capture, "sleep 0.02; printf x") end]]
  lu.assertEquals(capture { "sh", "-c", 'ulimit -n 40; exec "$0" -e "$1"', command.weir, script }, ("x"):rep(100))
end

TestLines = {}

function TestLines.test_lines_come_while_the_command_runs_and_a_read_can_be_given_up_on()
  local input = weir.channel(1)
  local lines = weir.lines({ "cat" }, { stdin = input })
  raises("timeout", weir.timeout, 0.001, lines)
  input:send "a\r\nb"
  lu.assertEquals(lines(), "a")
  input:close()
  lu.assertEquals({ lines(), lines() }, { "b" })
end

function TestLines.test_a_failure_is_raised_after_the_whole_lines()
  local lines = weir.lines "printf 'a\\ncut'; exit 3"
  lu.assertEquals(lines(), "a")
  lu.assertEquals({ raises("exit", lines).code, raises("exit", lines).code }, { 3, 3 })
  lu.assertEquals(weir.lines("printf cut; exit 3", { check = false })(), "cut")
  raises("io", weir.lines, { "/absent" })
  refuses("no result to capture stderr in", weir.lines, "true", { stderr = "capture" })
end

function TestLines.test_the_readers_of_rows_take_it()
  local options = { stdin = "city\nK\xF6ln\n", encoding = "latin1" }
  lu.assertEquals(weir.csv.rows(weir.lines({ "gzip" }, options))(), { city = "Köln" })
  lu.assertEquals(weir.json.lines(weir.lines { "echo", "[1]" })(), { 1 })
end

function TestLines.test_closing_it_or_the_end_of_the_attempt_stops_the_command()
  local function start()
    local lines = weir.lines "echo $$; exec yes"
    return lines, "/proc/" .. lines()
  end
  local lines, process = start()
  do
    local _ <close> = lines
    lu.assertNotNil(fs.stat(process))
  end
  lu.assertNil(fs.stat(process))
  raises("closed", lines)
  lines, process = weir.spawn(start):await()
  lu.assertNil(fs.stat(process))
  raises("closed", lines)
end

suite.run()
