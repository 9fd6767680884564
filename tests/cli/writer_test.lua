-- csv.writer and json.writer.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local csv, expect, fs, json, script = weir.csv, command.expect, weir.fs, weir.json, command.script

local function written(name, options, ...)
  local path = fs.tempdir() .. "/" .. name
  local out <close> = csv.writer(path, options)
  for _, row in ipairs { ... } do
    out:write(row)
  end
  out:close()
  return fs.read(path)
end

TestCsv = {}

function TestCsv.test_columns()
  local options = { columns = { "Id", "Text" } }
  lu.assertEquals(written("a", options, { ID = 1, text = "a,b", other = {} }, { 2 }, {}), 'Id,Text\n1,"a,b"\n2,\n"",\n')
  lu.assertEquals(written("a", options), "Id,Text\n")
  lu.assertEquals(written("a.tsv", { columns = { "a", "b" }, header = false }, { a = "=1", b = -1 }), "'=1\t-1\n")
  suite.refuses("3 cells, for 2 columns", written, "a", options, { 1, 2, 3 })
end

function TestCsv.test_without_columns_the_first_row_decides()
  lu.assertEquals(written("a", nil, { b = 1, a = 2 }, { A = 3 }), "a,b\n2,1\n3,\n")
  lu.assertEquals(written("a", nil, { 1, 2 }, { 3 }), "1,2\n3\n")
  lu.assertEquals(written "a", "")
  suite.refuses("it has 'c', which the first row had not", written, "a", nil, { a = 1 }, { c = 1 })
end

function TestCsv.test_rows_that_were_read_go_by_their_names()
  local path = fs.tempdir() .. "/in.csv"
  fs.write(path, "Name,Age\nAda,36\n")
  local row = csv.rows(path)()
  row.city = "London"
  lu.assertEquals(written("a", nil, row), "age,city,name\n36,London,Ada\n")
end

TestFile = {}

function TestFile.test_it_appears_whole_or_not_at_all()
  local directory = fs.tempdir()
  local path = directory .. "/out"
  fs.write(path, "old")
  weir.run { "chmod", "640", path }
  local function write(ending)
    local out <close> = json.writer(path)
    out:write { n = 1 }
    out:write "two"
    lu.assertEquals(fs.read(path), "old")
    ending()
  end
  lu.assertError(write, error)
  local suspended = coroutine.create(write)
  coroutine.resume(suspended, coroutine.yield)
  coroutine.close(suspended)
  suite.raises("timeout", weir.timeout, 0.01, write, function() pcall(weir.sleep, 9) end)
  lu.assertEquals({ fs.list(directory), fs.read(path) }, { { "out" }, "old" })
  write(weir.yield)
  lu.assertEquals({ fs.list(directory), fs.read(path), fs.stat(path).mode }, { { "out" }, '{"n":1}\n"two"\n', 416 })
end

function TestFile.test_many_tasks_write_to_one_that_is_compressed()
  local path = fs.tempdir() .. "/out.jsonl.gz"
  local out = json.writer(path)
  weir.queue({ limit = 8 }):map({ 1, 2, 3, 4, 5, 6, 7, 8 }, function(task)
    for n = 1, 5000 do
      out:write { task * 10000 + n, ("%x"):format(math.random(0)):rep(n == 9 and 2e4 or 1) }
    end
  end)
  out:close()
  lu.assertEquals(weir.capture(("gzip -dc %s | cut -c2-6 | sort -u | wc -l"):format(weir.quote(path))), "40000\n")
  suite.raises("closed", out.write, out, 1)
end

function TestFile.test_failures_name_the_file()
  local directory = fs.tempdir()
  lu.assertEquals(suite.raises("io", csv.writer, directory .. "/no/out").code, "ENOENT")
  lu.assertEquals(suite.raises("io", csv.writer, directory).code, "EISDIR")
  local full = json.writer "/dev/full"
  lu.assertEquals(suite.raises("io", full.write, full, ("x"):rep(1e5)).code, "ENOSPC")
  lu.assertEquals(suite.raises("io", full.close, full).path, "/dev/full")
end

function TestFile.test_one_that_is_never_closed_fails_the_run()
  for source, reason in pairs { ["local out = %s"] = "never closed", ["local out <close> = %s os.exit(0)"] = "stopped" } do
    local directory = fs.tempdir()
    lu.assertStrContains(
      expect(script(source:format(("weir.json.writer %q"):format(directory .. "/out"))), 1).stderr,
      reason
    )
    lu.assertEquals(fs.list(directory), {})
  end
end

function TestFile.test_stdout()
  expect(script "local out <close> = weir.csv.writer '-' out:write { a = 1 } print 'x'", 0, "a\n1\nx\n", "")
end

TestResumed = {}

-- `work(n)` notes that it runs, and kills the run if n is its first argument. The second names the file.
local PRELUDE = [[local weir = require "weir" weir.resume "r.db"
  local function work(n)
    weir.sleep(1)
    if n == tonumber(arg[1]) then io.popen("kill -KILL $PPID"):close() end
    io.write(n, " ")
  end
  local q = weir.queue { limit = 1 }
]]

local function sorted(path) return weir.capture(("sort -n %s | xargs"):format(weir.quote(path))):sub(1, -2) end

-- The script is killed, then resumed, then run again with nothing left to do. Returns what the second run has done.
local function check(body, victim, rows)
  local directory = fs.tempdir()
  local function run(...)
    local source = PRELUDE .. "local out <close> = weir.json.writer(arg[2]) " .. body .. " q:wait()"
    return command.run({ "--virtual-time", "-", ... }, { cwd = directory, stdin = source })
  end
  lu.assertEquals(run(victim, "first").signal, 9)
  lu.assertNil(fs.stat(directory .. "/first"))
  local resumed = expect(run(0, "first"), 0).stdout
  lu.assertEquals(sorted(directory .. "/first"), rows, body)
  expect(run(0, "second"), 0, "")
  lu.assertEquals(sorted(directory .. "/second"), rows, body)
  return resumed
end

function TestResumed.test_tasks_and_steps()
  local task = "q:map({ 1, 2, 3 }, { function(n) out:write(n) work(n) out:write(-n) end, record = 'a' })"
  lu.assertEquals(check(task, 3, "-3 -2 -1 1 2 3"), "3 ")
  local steps = [[local function one(n) work(n) out:write(n) end
    weir.step("all", function() for n = 1, 3 do weir.step("one", one, n) end out:write(9) end)]]
  lu.assertEquals(check(steps, 3, "1 2 3 9"), "3 ")
end

function TestResumed.test_rows_of_tasks_that_kept_work_has_pushed()
  local crawl = [[local function page(n)
      work(n)
      q:push(function() out:write(n) end)
      for link = 2 * n, math.min(2 * n + 1, 9) do q:unshift({ page, record = "page" }, link) end
    end
    q:push({ page, record = "page" }, 1)]]
  check(crawl, 8, "1 2 3 4 5 6 7 8 9")
end

function TestResumed.test_a_retry_does_not_write_the_rows_of_a_kept_step_twice()
  for _, record in ipairs { "", "record = 'task'" } do
    local body = [[q:map({ 1, 2, 3 }, { retry = 1, %s, function(n)
      weir.step("row", function() work(n) out:write(n) end, n)
      assert(weir.current().attempts == 2)
    end })]]
    check(body:format(record):gsub(", ,", ","), 3, "1 2 3")
  end
end

function TestResumed.test_a_writer_inside_kept_work_is_left_alone()
  local body = [[q:map({ 1, 2 }, { record = "file", function(n)
      local own <close> = weir.json.writer("own" .. n)
      weir.step("row", function() own:write(n) out:write(n) end)
      work(n)
      own:close()
      assert(weir.fs.read("own" .. n) == n .. "\n")
    end })]]
  lu.assertEquals(check(body, 2, "1 2"), "2 ")
end

local function run_in(directory, source)
  return command.run({ "--virtual-time", "-" }, { cwd = directory, stdin = PRELUDE .. source })
end

function TestResumed.test_kept_rows_take_the_columns_of_the_new_run()
  local directory = fs.tempdir()
  local source = [[local out <close> = weir.csv.writer("out", { columns = { %s } })
    weir.step("a", function() work(1) out:write { a = 1, b = "=2" } end)]]
  expect(run_in(directory, source:format "'a'"), 0, "1 ")
  expect(run_in(directory, source:format "'B', 'A'"), 0, "")
  lu.assertEquals(fs.read(directory .. "/out"), "B,A\n'=2,1\n")
  command.sql(directory .. "/r.db", "UPDATE written SET row = CAST(replace(row, '=2', '=3') AS BLOB)")
  lu.assertStrContains(expect(run_in(directory, source:format "'a'"), 1, "").stderr, "a row kept as 'a' is damaged")
  expect(command.run({ "state", "r.db", "forget", "a" }, { cwd = directory }), 0)
  expect(run_in(directory, source:format "'a'"), 0, "1 ")
  lu.assertEquals(weir.capture { "sqlite3", directory .. "/r.db", "SELECT count(*) FROM written" }, "1\n")
end

function TestResumed.test_rows_with_no_writer_are_an_error()
  local directory = fs.tempdir()
  local source = "local out <close> = %s weir.step('a', { function() out:write(1) end, version = 1 })"
  expect(run_in(directory, source:format "weir.json.writer 'out'"), 0)
  lu.assertStrContains(
    expect(run_in(directory, source:format "nil"), 1).stderr,
    "has rows for 'out', but no json writer"
  )
end

function TestResumed.test_work_that_opens_a_writer_for_others_is_not_kept()
  local directory = fs.tempdir()
  local source = [[local out
    q:map({ 1, 2 }, { record = "a", function(n) work(n) out = out or weir.json.writer "out" out:write(n) end })
    out:close()]]
  for _ = 1, 2 do
    expect(run_in(directory, source), 0, "1 2 ")
    lu.assertEquals(fs.read(directory .. "/out"), "1\n2\n")
  end
end

suite.run()
