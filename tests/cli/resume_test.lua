local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, run, script, sql = command.expect, weir.fs, command.run, command.script, command.sql

local SQUARES = [[
  local squares = weir.map({ 1, 2, 3 }, { function(n) io.write "ran " return n * n end, record = "square" })
  print(weir.step("sum", function(list) io.write "summed " return list[1] + list[2] + list[3] end, squares))
]]

local function after_a_run()
  local path = fs.tempdir() .. "/it's a.db"
  expect(script(SQUARES, "--resume", path), 0, "ran ran ran summed 14\n", "")
  return path
end

TestResume = {}

function TestResume.test_a_second_run_reuses_and_says_so()
  local path = after_a_run()
  expect(
    script(SQUARES, "--resume", path, "--sync", "full"),
    0,
    "14\n",
    ("weir: reused 4 results from %s\n"):format(path)
  )
  lu.assertEquals(fs.list(path:match ".*/"), { "it's a.db" })
end

function TestResume.test_the_command_line_overrides_the_script()
  local path = after_a_run()
  expect(script(("weir.resume %q"):format(path .. "2") .. SQUARES, "--resume", path), 0, "14\n")
  lu.assertNil(fs.stat(path .. "2"))
  expect(run { "--sync", "some", "-e", "" }, 2, "", "weir: bad --sync: expected normal or full, got 'some'\n")
end

function TestResume.test_names_that_mean_something_to_sqlite_are_file_names()
  local directory = fs.tempdir()
  for _, name in ipairs { ":memory:", "file:x?mode=memory" } do
    expect(run({ "--resume", name, "-e", "" }, { cwd = directory }), 0)
    lu.assertEquals(fs.stat(directory .. "/" .. name).type, "file")
  end
end

function TestResume.test_state_counts_and_forgets()
  local path = after_a_run()
  expect(run { "state", path }, 0, "label   results\nsquare        3\nsum           1\n", "")
  expect(run { "state", path, "forget", "square" }, 0, "forgot 3 results\n", "")
  expect(run { "state", path, "--json" }, 0, '{"sum":1}\n', "")
  expect(script(SQUARES, "--resume", path), 0, "ran ran ran 14\n")
  lu.assertStrContains(expect(run { "state", path, "forget", "sqare" }, 1).stderr, "nothing under the label 'sqare'")
  lu.assertStrContains(expect(run { "state", path .. "x" }, 1).stderr, "No such file")
  expect(run { "state" }, 2, "", "weir: no file given; see weir state --help\n")
end

function TestResume.test_a_second_process_is_refused_and_told_the_first()
  local path = after_a_run()
  local first <close> = command.start("print 'open' io.flush() weir.sleep '1h'", "--resume", path)
  first:expect "open"
  local refusal = ("weir: cannot open '%s': it is in use by process %d\n"):format(path, first.pid)
  lu.assertStrContains(expect(script(SQUARES, "--resume", path), 1, "").stderr, refusal)
  expect(run { "state", path, "forget", "sum" }, 1, "", refusal)
  expect(run { "state", path, "--json" }, 0, '{"square":3,"sum":1}\n')
  first:kill()
  expect(script(SQUARES, "--resume", path), 0, "14\n")
end

function TestResume.test_a_task_that_only_seems_kept_runs_under_the_limit()
  local path = fs.tempdir() .. "/resume.db"
  local source = [[
    weir.limit(1)
    weir.map({ 1, 2, 3 }, { function() weir.sleep(1) end, record = "wait" })
    print(weir.now())
  ]]
  expect(script(source, "--virtual-time", "--resume", path), 0, "3.0\n")
  sql(path, "UPDATE records SET identity = CAST(substr(identity, 1, 16) || zeroblob(16) AS BLOB)")
  expect(script(source, "--virtual-time", "--resume", path), 0, "3.0\n", "")
  expect(script(source, "--virtual-time", "--resume", path), 0, "0.0\n")
end

function TestResume.test_a_damaged_result_is_an_error_that_names_its_label()
  local path = after_a_run()
  sql(path, "UPDATE records SET value = x'0105ff' WHERE label = 'sum'")
  lu.assertStrContains(expect(script(SQUARES, "--resume", path), 1, "").stderr, "a result kept as 'sum' is damaged")
end

function TestResume.test_format_1_opens_whole()
  local stem = fs.tempdir() .. "/copy"
  for _, extension in ipairs { ".resume", ".jobs" } do
    fs.copy("tests/fixtures/format1" .. extension, stem .. extension)
  end
  expect(run { "tests/fixtures/format1.lua", "check", stem }, 0, "whole\n")
end

function TestResume.test_only_a_hash_of_the_arguments_is_stored()
  local path = fs.tempdir() .. "/resume.db"
  expect(script("weir.step('login', function() return 'the result' end, 'the secret')", "--resume", path), 0, "", "")
  lu.assertStrContains(fs.read(path), "the result")
  lu.assertNotStrContains(fs.read(path), "the secret")
end

function TestResume.test_edits_and_order_do_not_matter_and_what_a_kept_task_pushed_is_not_pushed_again()
  local path = fs.tempdir() .. "/resume.db"
  local source = [[
    local results = weir.map(%s, { function(n) weir.push(io.write, n, " ") return %s end, record = "a" })
    weir.wait()
    print(table.unpack(results))]]
  expect(script(source:format("{ 1, 2 }", "n"), "-j1", "--resume", path), 0, "1 2 1\t2\n")
  expect(script(source:format("{ 3, 2, 1 }", "-n"), "-j1", "--resume", path), 0, "3 -3\t2\t1\n")
end

function TestResume.test_a_result_is_kept_before_a_listener_or_an_awaiter_sees_it()
  for _, sight in ipairs {
    "weir.default:on('done', die) weir.push(job, 1)",
    "die(weir.push(job, 1):await())",
    "die(weir.step('a', type, 1))",
  } do
    local path = fs.tempdir() .. "/resume.db"
    local source = "local job = { type, record = 'a' } local function die() io.popen('kill -KILL $PPID'):close() end "
    lu.assertEquals(script(source .. sight, "--resume", path).signal, 9)
    expect(run { "state", path, "--json" }, 0, '{"a":1}\n')
  end
end

function TestResume.test_sync_full_reaches_sqlite()
  local source = [[
    local private = require("support.suite").private
    local settings = private("weir.resume").settings(%q)
    settings.create = true
    local db <close> = private("weir.driver.sqlite").connect(settings)
    print((db:first "PRAGMA synchronous"))]]
  source = source:format(fs.tempdir() .. "/resume.db")
  expect(script(source), 0, "1\n")
  expect(script(source, "--sync", "full"), 0, "2\n")
end

suite.run()
