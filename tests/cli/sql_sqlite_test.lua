-- weir.sql on SQLite.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local equals, fs, raises, sql = lu.assertEquals, weir.fs, suite.raises, weir.sql

local function new_path() return fs.tempdir() .. "/app.db" end

TestAnyDatabase = require "support.sql_conformance"(new_path, "blob")

TestSqlite = {}

function TestSqlite.test_what_cannot_be_opened_says_why()
  local path = new_path()
  lu.assertStrContains(raises("io", sql.open, path .. "/below").message, "/below': No such file or directory")
  fs.write(path, ("text"):rep(100))
  equals(raises("io", sql.open, path).message, ("cannot open '%s': file is not a database"):format(path))
  suite.refuses("a URL that begins with postgres://", sql.open, "mysql://ada:pw@db/main")
  suite.refuses("a URL that begins with postgres://", sql.open, "host=db password=pw")
  suite.refuses("bad pool", sql.open, path, { pool = 0 })
end

function TestSqlite.test_a_database_in_memory_is_one_for_all_tasks()
  local db <close> = sql.open(":memory:", { pool = 5 })
  db:query "create table t (a)"
  weir.map({ 1, 2, 3 }, function(a) db:query("insert into t values ($1)", a) end)
  equals(db:query "select sum(a) as a from t", { { a = 6 } })
  equals({ fs.stat ":memory:", fs.stat "-lock" }, {})
end

function TestSqlite.test_strings_are_text_unless_they_cannot_be()
  local db <close> = sql.open ":memory:"
  local row =
    db:query("select typeof($1) a, typeof($2) b, typeof($3) c, typeof($4) d", "é", "\255", "\0", sql.blob "")[1]
  equals(row, { a = "text", b = "blob", c = "blob", d = "blob" })
  suite.refuses("a number that SQLite can store", db.query, db, "select $1", 0 / 0)
  lu.assertStrContains(raises("io", db.query, db, "select :name").message, "write parameters as $1")
end

function TestSqlite.test_a_trigger_is_made_whole()
  local db <close> = sql.open(new_path())
  db:query "create table a (x); create table b (x)"
  db:query "create trigger copy after insert on a begin insert into b values (new.x); insert into b values (0); end"
  equals({ select(2, db:query "insert into a values (1)"), #db:query "select * from b" }, { 1, 2 })
end

function TestSqlite.test_a_file_keeps_its_journal_mode_and_a_loop_may_still_write()
  local path, count = new_path(), 0
  command.sql(path, "create table t (n); insert into t select value from generate_series(1, 10000)")
  local db <close> = sql.open(path)
  for row in db:rows "select n from t" do
    count = count + 1
    if row.n % 5000 == 1 then db:query("insert into t values ($1)", -row.n) end
  end
  equals({ count, db:query "pragma journal_mode" }, { 10000, { { journal_mode = "delete" } }, 0 })
end

function TestSqlite.test_a_new_file_is_in_wal_mode_and_is_alone_once_closed()
  local path = new_path()
  for _, mode in ipairs { "wal", "delete" } do
    local db = sql.open(path)
    db:query "create table if not exists t (n)"
    equals(db:query(mode == "wal" and "pragma journal_mode" or "pragma journal_mode = delete")[1].journal_mode, mode)
    db:close()
    equals(fs.list(path:match ".*/"), { "app.db" })
  end
end

function TestSqlite.test_reading_the_file_does_not_let_another_program_drop_the_log()
  local path = new_path()
  local db <close> = sql.open(path)
  db:query "create table t (n)"
  fs.read(path)
  command.sql(path, "select * from t")
  db:query "insert into t values (1)"
  equals(weir.capture { "sqlite3", path, "select * from t" }, "1\n")
end

function TestSqlite.test_a_write_waits_for_a_lock_and_a_read_does_not()
  local path = new_path()
  local db <close> = sql.open(path)
  db:query "create table t (n)"
  for count, kind in ipairs { "flock", "sqlite" } do
    local holder <close> = command.lock(path, kind)
    raises("timeout", weir.timeout, 0.05, db.query, db, "insert into t values (0)")
    local writer = weir.spawn(db.query, db, "insert into t values (1)")
    equals(#db:query "select * from t", count - 1)
    holder:finish()
    writer:await()
  end
end

function TestSqlite.test_a_lock_that_stays_is_a_retryable_error()
  local path = new_path()
  command.sql(path, "create table t (n)")
  local _ <close> = command.lock(path, "flock")
  local source =
    "local db = weir.sql.open %q local _, err = pcall(db.query, db, 'delete from t') print(err.code, err.retryable)"
  command.expect(command.script(source:format(path), "--virtual-time"), 0, "55P03\ttrue\n", "")
end

function TestSqlite.test_the_file_may_be_a_job_store_too()
  local path = new_path()
  local db <close> = sql.open(path)
  local store <close> = weir.jobs.open(path)
  local q = store:queue("q", { limit = 8 })
  db:query "create table done (n)"
  for n = 1, 100 do
    q:push("note", n)
  end
  q:work({ note = function(n) db:query("insert into done values ($1)", n) end }, { until_empty = true })
  equals(db:query "select sum(n) as n from done", { { n = 5050 } })
  raises("deadlock", db.transaction, db, function() q:push "note" end)
  local again <close> = sql.open((path:gsub("app.db$", "./app.db")))
  raises("deadlock", db.transaction, db, function() again:query "delete from done" end)
  equals(db:query "pragma integrity_check", { { integrity_check = "ok" } })
end

function TestSqlite.test_slow_statements_do_not_hold_up_files()
  local db <close> = sql.open(new_path(), { pool = 8 })
  local slow = "with recursive r (n) as (select 1 union all select n + 1 from r) select count(*) from r"
  local jobs = { function() return weir.sleep(0.1), fs.stat "/" end }
  for position = 2, 9 do
    jobs[position] = function() db:query(slow) end
  end
  weir.timeout("1m", weir.race, jobs)
end

suite.run()
