-- weir.support, used as a third party's module would, where that takes a process of its own.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

local function run_in(directory, source, ...)
  fs.write(directory .. "/main.lua", 'local weir = require "weir" local support = weir.support ' .. source)
  local arguments = { ... }
  table.insert(arguments, "main.lua")
  return command.run(arguments, { cwd = directory })
end

local function run(source, ...) return run_in(fs.tempdir(), source, ...) end

TestLibraries = {}

function TestLibraries.test_a_timeout_interrupts_a_script_but_not_library_code()
  for loader, expected in pairs { require = "timeout\tnil\n", ["support.require"] = "timeout\ttrue\n" } do
    local directory = fs.tempdir()
    fs.write(
      directory .. "/busy.lua",
      "return function() local began = os.clock() repeat until os.clock() - began > 0.5 IS_WHOLE = true end"
    )
    local source = "print(select(2, pcall(weir.timeout, 0.01, (%s 'busy'))).kind, IS_WHOLE)"
    expect(run_in(directory, source:format(loader)), 0, expected)
  end
end

TestStoring = {}

local POINT = [[
  local Point = require("weir.support").storable { __name = "shapes.point" }
  Point.__index = { sum = function(self) return self.x + self.y end }
  return {
    new = function(x, y) return setmetatable({ x = x, y = y }, Point) end,
    sum = function(point) return point:sum() end,
  }]]

function TestStoring.test_a_value_that_is_read_before_its_module_gets_its_methods_with_it()
  local directory = fs.tempdir()
  fs.write(directory .. "/shapes.lua", POINT)
  local source = [[
    local point = weir.step("point", function() print "made" return require("shapes").new(1, 2) end)
    print(getmetatable(point).__name, package.loaded.shapes ~= nil)
    require "shapes"
    print(point:sum())]]
  expect(run_in(directory, source, "--resume", "db"), 0, "made\nshapes.point\ttrue\n3\n")
  expect(run_in(directory, source, "--resume", "db"), 0, "shapes.point\tfalse\n3\n")
end

function TestStoring.test_a_mark_is_part_of_an_arguments_identity()
  local directory = fs.tempdir()
  fs.write(directory .. "/shapes.lua", POINT)
  local source = [[
    local function job(value) print "ran" end
    for _, value in ipairs { require("shapes").new(1, 2), { x = 1, y = 2 }, require("shapes").new(1, 2) } do
      weir.step("job", job, value)
    end]]
  expect(run_in(directory, source, "--resume", "db"), 0, "ran\nran\n")
end

function TestStoring.test_a_value_goes_to_a_thread_and_back()
  local directory = fs.tempdir()
  fs.write(directory .. "/shapes.lua", POINT)
  local source = [[
    local shapes, pool <close> = require "shapes", weir.threads("shapes", { size = 1 })
    print(pool:call("sum", shapes.new(1, 2)), pool:call("new", 3, 4):sum())]]
  expect(run_in(directory, source), 0, "3\t7\n", "")
end

function TestStoring.test_a_writer_gets_the_kept_rows_of_reused_work()
  local directory = fs.tempdir()
  local source = [[
    local format = { name = "words", keep = function(_, row) return row end }
    function format:text_of(row) return row.word .. os.getenv "ENDING" end
    local out <close> = support.writer("out.txt", format)
    weir.step("row", function() print "ran" out:write { word = "a" } end)]]
  fs.write(directory .. "/main.lua", 'local weir = require "weir" local support = weir.support ' .. source)
  for _, case in ipairs { { ";", "ran\n" }, { "!", "" } } do
    expect(command.run({ "--resume", "db", "main.lua" }, { cwd = directory, env = { ENDING = case[1] } }), 0, case[2])
    lu.assertEquals(fs.read(directory .. "/out.txt"), "a" .. case[1])
  end
end

function TestStoring.test_work_that_writes_to_an_outer_draft_is_not_kept()
  local directory = fs.tempdir()
  local source = [[
    local temporary, draft = support.draft "out.txt"
    local _ <close> = draft
    local function job(name, path) print(name) support.note_write(path) end
    weir.step("draft", function() job("draft", temporary) end)
    weir.step("other", function() job("other", "other.txt") end)]]
  expect(run_in(directory, source, "--resume", "db"), 0, "draft\nother\n")
  expect(run_in(directory, source, "--resume", "db"), 0, "draft\n")
end

TestRun = {}

function TestRun.test_a_drain_ends_until_stop_and_a_closer_waits_for_begun_tasks()
  local source = [[
    local _ <close> = setmetatable({}, { __close = function(_, err) support.wait_for_begun_tasks(err) print "closed" end })
    weir.spawn(function() weir.stop() weir.sleep(1) print "begun" end)
    print(support.is_drain(select(2, pcall(support.until_stop, weir.sleep, 9))), support.is_drain { kind = "cancelled" })]]
  expect(run(source, "--virtual-time"), 0, "true\tfalse\nbegun\nclosed\n", "")
end

function TestRun.test_a_joined_failure_stays_unseen_until_it_is_reported()
  local source = "local task = weir.spawn(error, 'broken') support.join(task) "
  lu.assertStrContains(expect(run(source), 1).stderr, "broken")
  lu.assertStrContains(expect(run(source .. "support.print_failure(task)"), 0).stderr, "broken")
end

function TestRun.test_forwarded_lines_stay_apart_unless_they_are_binary()
  local source = "for _, text in ipairs { 'a', 'b' } do support.forwarder('stdout', %s)(text) end"
  expect(run(source:format(false)), 0, "a\nb", "")
  expect(run(source:format(true)), 0, "ab", "")
end

function TestRun.test_what_was_printed_comes_before_another_programs_output()
  local child = " io.popen('echo child', 'w'):close()"
  expect(run("io.write 'first\\n' support.flush_stdout()" .. child), 0, "first\nchild\n", "")
  expect(run("io.write 'first\\n' local _ <close> = support.lend_terminal()" .. child), 0, "first\nchild\n", "")
end

function TestRun.test_settings()
  local source = "print(support.sync, support.virtual_time)"
  expect(run(source), 0, "default\tfalse\n")
  expect(run(source, "--sync", "full", "--virtual-time"), 0, "full\ttrue\n")
  expect(run(source, "--sync", "normal"), 0, "normal\tfalse\n")
  local line = "ulimit -S -n 100 && ulimit -H -n 200 && %s -e 'print(require[[weir.support]].descriptor_limits())'"
  lu.assertEquals(weir.capture(line:format(weir.quote(command.weir))), "200\t100\n")
end

suite.run()
