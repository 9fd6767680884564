-- Output is written, or the run fails.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, script = command.expect, weir.fs, command.script

-- In `line`, $WEIR runs the source.
local function in_shell(line, source, directory)
  directory = directory or fs.tempdir()
  fs.write(directory .. "/s.lua", 'local weir = require "weir" ' .. source)
  local options = { cwd = directory, stdout = "capture", stderr = "capture", check = false }
  options.env = { WEIR = command.weir .. " --grace 0.1 s.lua" }
  return weir.timeout("2m", weir.run, { "bash", "-o", "pipefail", "-c", line }, options)
end

TestFailures = {}

function TestFailures.test_of_stdout()
  for _, source in ipairs {
    "print 'x' print 'y'",
    "io.write 'x'",
    "io.write 'x' os.exit(0)",
    "io.write 'x' io.stdout:setvbuf 'no'",
    "pcall(io.flush, io.write(('x'):rep(1e5)))",
    "KEPT = setmetatable({}, { __gc = function() io.write 'x' end })",
  } do
    expect(in_shell("$WEIR >/dev/full", source), 1, "", "weir: cannot write to stdout: No space left on device\n")
  end
  expect(in_shell(command.weir .. " --version >/dev/full", ""), 1)
end

local FULL = "local out = assert(io.open('/dev/full', 'w')) local long = ('x'):rep(1e5)\n"

function TestFailures.test_of_a_file_that_nobody_saw()
  for _, source in ipairs {
    "out:write 'x'",
    "out:write 'x' out:close()",
    "out:write(long) io.close(out) os.exit(0)",
    "out:write 'x' out:flush() out = nil collectgarbage()",
    "local _ <close> = out assert(out:write 'x')",
    "out:write 'x' out:seek 'set'",
    "out:write 'x' out:setvbuf 'no'",
    "out = io.open('/dev/full', 'w+') out:write 'x' out:read(1)",
    "local function put() return out:write(long) end put()",
    "io.output(out) io.write(long)",
  } do
    expect(script(FULL .. source), 1, "", "weir: cannot write to '/dev/full': No space left on device\n")
  end
  expect(script "io.output '/dev/full' io.write 'x'", 1)
end

function TestFailures.test_one_that_the_script_saw_is_its_own_affair()
  for _, source in ipairs {
    "out:write 'x' print((select(2, out:close())))",
    "out:write(long) local _, err = out:close() print(err)",
    "local _ <close> = out local _, err = out:write(long) print(err)",
    "out:write 'x' if not out:flush() then print 'No space left on device' end",
    "local function put() return out:write(long) end print((select(2, put())))",
    "out:write 'x' print((select(3, pcall(out.close, out))))",
  } do
    expect(script(FULL .. source), 0, "No space left on device\n", "")
  end
end

function TestFailures.test_of_a_file_in_a_thread()
  for _, body in ipairs { "out:write 'x'", "KEPT = setmetatable({}, { __gc = function() out:write 'x' end })" } do
    local directory = fs.tempdir()
    fs.write(directory .. "/m.lua", ("%s return { f = function() %s end }"):format(FULL, body))
    local result = in_shell("$WEIR", "local pool <close> = weir.threads 'm' pool:call 'f'", directory)
    lu.assertStrContains(expect(result, 1).stderr, "cannot write to '/dev/full': ")
  end
end

function TestFailures.test_a_command_that_stops_reading_is_none()
  expect(script "local pipe = io.popen('true', 'w') pipe:write(('x'):rep(1e6)) print((pipe:close()))", 0, "true\n", "")
end

TestDrafts = {}

function TestDrafts.test_a_failed_write_keeps_the_old_file()
  for _, closing in ipairs { "", "out:close()" } do
    local directory = fs.tempdir()
    fs.write(directory .. "/out", "old")
    local source = [[print(select(2, pcall(weir.fs.atomic, "out", function(draft)
      local out = io.open(draft, "w")
      for n = 1, 1e4 do out:write(n, "\n") end
      %s
    end)).code)]]
    expect(
      in_shell("prlimit --fsize=9000 $WEIR; cat out; ls -A", source:format(closing), directory),
      0,
      "EFBIG\noldout\ns.lua\n",
      ""
    )
  end
end

function TestDrafts.test_a_handle_that_is_left_open_is_flushed()
  local path, out = fs.tempdir() .. "/out", nil
  fs.atomic(path, function(draft) out = io.open(draft, "w"):write "new" end)
  lu.assertEquals(fs.read(path), "new")
  lu.assertTrue(out:close())
  suite.raises("io", fs.atomic, path, function(draft) out = io.popen("cat >/dev/null # " .. draft, "w") end)
  out:close()
end

function TestDrafts.test_they_are_synced_before_the_rename()
  local source = [[weir.fs.write("a", "x") weir.fs.copy("a", "b")
    weir.fs.atomic("c", function(draft) weir.fs.mkdir(draft) io.open(draft .. "/d", "w"):close() end)]]
  local function calls(option)
    local line = "LD_PRELOAD=%s/tests/libsyncs.so ASAN_OPTIONS=verify_asan_link_order=0 %s %s s.lua"
    return expect(in_shell(line:format(command.build, command.weir, option), source), 0).stderr
  end
  lu.assertEquals(calls "", "fsync rename fsync rename fsync fsync rename ")
  lu.assertEquals(calls "--sync normal", "rename rename rename ")
  lu.assertEquals(calls "--sync full", "fsync rename fsync fsync rename fsync fsync fsync rename fsync ")
end

TestCommands = {}

function TestCommands.test_a_newline_is_added_only_before_another_writer()
  local part = "weir.run({ 'printf', 'a\\\\nb' }, { %s }) "
  for source, expected in pairs {
    [part:format ""] = "a\nb",
    [part:format "" .. "print 'c'"] = "a\nb\nc\n",
    [part:format(""):rep(2)] = "a\nb\na\nb",
    [part:format("stdout = 'group'"):rep(2) .. "print 'c'"] = "a\nba\nbc\n",
    [part:format "stdout = 'group', tag = '> '" .. "print 'c'"] = "> a\n> b\nc\n",
    [part:format "" .. "io.stderr:write 'c'"] = "a\nb",
  } do
    expect(script(source), 0, expected)
  end
  expect(in_shell("$WEIR 2>&1", part:format "" .. "io.stderr:write 'c'"), 0, "a\nb\nc")
end

TestStalledReader = {}

-- The reader begins once the file `go` is there.
local LATE_READER = " | (until [ -e go ]; do sleep 0.02; done; %s)"

function TestStalledReader.test_it_holds_up_only_those_who_write()
  local source = [[
    local function flood() for n = 1, math.huge do print(n) end end
    local timed = weir.spawn { flood, timeout = 0.1 }
    local loud = weir.spawn { function() weir.run({ "head", "-c9999999", "/dev/zero" }, { stdout = "group" }) flood() end }
    weir.spawn(function() weir.sleep(0.05) warn "@on" warn "said meanwhile" end)
    local _, err = timed:result()
    weir.capture { "true" }
    loud:cancel()
    loud:result()
    weir.fs.write("go", err.kind)]]
  for _, redirection in ipairs { "", " 2>&1" } do
    expect(in_shell("$WEIR" .. redirection .. LATE_READER:format "cat >/dev/null; cat go", source), 0, "timeout")
  end
end

function TestStalledReader.test_nothing_is_lost_and_what_a_task_writes_in_one_turn_stays_together()
  local source = [[
    for _, name in ipairs { "a", "b", "c" } do
      weir.spawn(function()
        for n = 1, 2e5 do io.write(name) io.write(" ", n) print() end
      end)
    end
    weir.spawn(weir.fs.write, "go", "")]]
  local same = 'cmp - <(for name in a b c; do seq -f "$name %.0f" 200000; done)'
  expect(in_shell("$WEIR" .. LATE_READER:format(same), source), 0, "", "")
end

function TestStalledReader.test_the_end_of_a_run_waits_for_it()
  local source = "io.write(('x'):rep(5e5)) weir.fs.write('go', '') os.exit(0)"
  expect(in_shell("$WEIR" .. LATE_READER:format "sleep 0.4; wc -c", source), 0, "500000\n", "")
end

function TestStalledReader.test_but_not_after_a_signal_and_its_grace()
  for signal, status in pairs { TERM = 143, INT = 130 } do
    local source = [[weir.spawn(weir.capture, "kill -%s $PPID") weir.defer(function() print "bye" end)
      print(("x"):rep(5e6)) while true do print "more" end]]
    source = source:format(signal)
    local result = in_shell("(env --default-signal=INT $WEIR; echo $? >go)" .. LATE_READER:format "cat go", source)
    expect(result, 0, status .. "\n")
    lu.assertStrContains(result.stderr, "its reader has stalled")
  end
end

function TestStalledReader.test_a_recorded_task_is_not_kept_until_its_output_is_out()
  local source = [[weir.resume "r.db"
    weir.step("long", function() io.write(("x"):rep(5e5)) end)
    weir.step("quiet", type, 1)
    if arg[1] then weir.capture "kill -KILL $PPID" end]]
  local state = command.weir .. " state r.db --json"
  local line = ("($WEIR kill; touch go) 2>/dev/null%s; $WEIR | wc -c; %s"):format(LATE_READER:format(state), state)
  expect(in_shell(line, source), 0, '{"quiet":1}\n500000\n{"long":1,"quiet":1}\n')
end

suite.run()
