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

function TestResume.test_a_damaged_result_is_made_again_once()
  local path = after_a_run()
  sql(path, "UPDATE records SET value = (SELECT value FROM records WHERE id = 1) WHERE label = 'sum'")
  lu.assertStrContains(expect(script(SQUARES, "--resume", path), 0, "summed 14\n").stderr, "dropped 1 damaged result")
  expect(script(SQUARES, "--resume", path), 0, "14\n", ("weir: reused 4 results from %s\n"):format(path))
  expect(run { "state", path, "--json" }, 0, '{"square":3,"sum":1}\n')
end

function TestResume.test_state_reads_format_1_and_leaves_it_as_it_is()
  local path = fs.tempdir() .. "/old.resume"
  fs.copy("tests/fixtures/format1.resume", path)
  lu.assertStrMatches(expect(run { "state", path }, 0).stdout, "label +results\n.+")
  lu.assertEquals(fs.read(path), fs.read "tests/fixtures/format1.resume")
end

local QUOTA = [[
  local queue = weir.queue { name = %s, quota = { "3/h", tokens = "100/d" } }
  queue:map({ %s }, { function(n) io.write(n, "@", math.floor(weir.time() / 60) %% 1440, " ") end, cost = { tokens = 20 } })
]]

function TestResume.test_quotas_count_the_starts_of_earlier_runs()
  for _, name in ipairs { "'api'", "nil" } do
    local path = fs.tempdir() .. "/resume.db"
    local function start_at(time, items, padding)
      return script(
        padding .. QUOTA:format(name, items),
        "--virtual-time=2026-01-01T" .. time .. ":00Z",
        "--resume",
        path
      )
    end
    expect(start_at("00:00", "1, 2", ""), 0, "1@0 2@0 ")
    expect(start_at("00:10", "3, 4", "\n"), 0, "3@10 4@60 ")
    expect(start_at("05:00", "5, 6", "\n\n"), 0, "5@300 6@0 ")
  end
end

function TestResume.test_a_corrected_cost_is_what_the_next_run_counts()
  local path = fs.tempdir() .. "/resume.db"
  local source = [[
    weir.queue({ quota = { tokens = "100/h" } }):push { cost = { tokens = 60 }, function()
      print(math.floor(weir.now() / 60 + 0.5))
      weir.sleep(5)
      weir.spend { tokens = 30 }
    end }]]
  for _, minute in ipairs { 0, 0, 60 } do
    expect(script(source, "--virtual-time", "--resume", path), 0, minute .. "\n")
  end
end

function TestResume.test_a_start_is_counted_before_its_work_and_so_is_a_retry()
  local path = fs.tempdir() .. "/resume.db"
  local source = [[
    weir.queue({ quota = "2/h" }):push { retry = 1, function()
      print(math.floor(weir.now() / 60 + 0.5))
      if weir.current().attempts == 1 then error "again" end
      io.popen("kill -KILL $PPID"):close()
    end }]]
  lu.assertEquals(script(source, "--virtual-time", "--resume", path).stdout, "0\n0\n")
  lu.assertEquals(script(source, "--virtual-time", "--resume", path).stdout, "60\n60\n")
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

function TestResume.test_order_does_not_matter_and_what_a_kept_task_pushed_is_not_pushed_again()
  local path = fs.tempdir() .. "/resume.db"
  local source = [[
    local results = weir.map(%s, { function(n) weir.push(io.write, n, " ") return n end, record = "a" })
    weir.wait()
    print(table.unpack(results))]]
  expect(script(source:format "{ 1, 2 }", "-j1", "--resume", path), 0, "1 2 1\t2\n")
  expect(script(source:format "{ 3, 2, 1 }", "-j1", "--resume", path), 0, "3 3\t2\t1\n")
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
    local settings = private("weir.resume.file").settings(%q)
    settings.create = true
    local db <close> = private("weir.driver.sqlite").connect(settings)
    print((db:first "PRAGMA synchronous"))]]
  source = source:format(fs.tempdir() .. "/resume.db")
  expect(script(source), 0, "1\n")
  expect(script(source, "--sync", "full"), 0, "2\n")
end

suite.run()
