-- weir.sql on PostgreSQL.
local command = require "support.command"
local lu = require "luaunit"
local start_postgres = require "support.postgres"
local suite = require "support.suite"
local weir = require "weir"

local equals, json, raises, sql = lu.assertEquals, weir.json, suite.raises, weir.sql

local server = start_postgres "deadlock_timeout=10ms"

TestAnyDatabase = require "support.sql_conformance"(function() return server:new_url() end, "bytea")

TestPostgres = {}

local function await_sessions(on, condition, count)
  local query = "select count(*) from pg_stat_activity where application_name = 'weir' and " .. condition
  command.eventually(function() return tonumber(on:psql(query)) == count end)
end

function TestPostgres.test_numbers_lose_nothing()
  local db <close> = sql.open(server.url)
  local text =
    "select $1::numeric a, $2::numeric b, sum($3::int8) c, 9223372036854775808 d, 1.50 e, $4::int8 f, $5::float8 g"
  local row = db:query(text, "12345678901234567890.123456789", 0.1, 7, 2.0 ^ 62, 0 / 0)[1]
  lu.assertNaN(row.g)
  row.g = nil
  equals(
    row,
    { a = "12345678901234567890.123456789", b = "0.1", c = 7, d = "9223372036854775808", e = "1.50", f = 1 << 62 }
  )
end

function TestPostgres.test_arrays_and_domains_go_both_ways()
  local db <close> = sql.open(server:new_url())
  db:query "create type mood as enum ('sad', 'ok'); create domain digest as bytea; create domain pair as int[]"
  for kind, value in pairs {
    ["text[]"] = { 'a"b', "c\\d", "NULL", "", "{x, y}", json.null },
    ["int8[]"] = { { 1, math.mininteger }, { json.null, 4 } },
    ["bool[]"] = { true, false },
    ["float8[]"] = { 0.1, math.huge },
    ["bytea[]"] = { "\0\\", "" },
    ["jsonb[]"] = { { a = { 1 } }, { 2 } },
    ["box[]"] = { "(1,1),(0,0)", "(2,2),(0,0)" },
    ["mood[]"] = { "ok" },
    ["uuid[]"] = {},
    ["digest[]"] = { "\\x41" },
    digest = "\\x41",
    pair = { 1, 2 },
    jsonb = { big = math.maxinteger, none = json.null },
    date = "2030-01-02",
  } do
    local text = ("select $1::%s as v"):format(kind)
    equals(db:rows(text, value)().v, value, kind)
    equals(db:query(text, value)[1].v, value, kind)
  end
  equals(
    db:query("select '[0:1]={1,2}'::int[] a, 2 = any($1) b, 'false'::json c", { 1, 2 }),
    { { a = { 1, 2 }, b = true, c = false } }
  )
  suite.refuses("a list with no gaps", db.query, db, "select $1::int[]", { a = 1 })
  suite.refuses("the SQL has text there", db.query, db, "select $1::text", {})
  suite.refuses("only a bytea can hold a zero byte", db.query, db, "select $1::text", "a\0b")
end

function TestPostgres.test_statements_that_need_care_run()
  local db <close> = sql.open(server:new_url(), { pool = 1 })
  db:query "create table t (n int); create function f(int) returns int as $$ select $1 + 1; $$ language sql"
  db:query "vacuum t"
  equals(db:query([[select f($1) as n, e'\'$2' as s /* /* $3 */ $4 */]], 1), { { n = 2, s = "'$2" } })
  equals(raises("io", db.query, db, "copy t from stdin").retryable, false)
  lu.assertStrContains(
    raises("io", db.query, db, "select nope").message,
    'column "nope" does not exist (at character 8)'
  )
end

function TestPostgres.test_a_function_that_writes_is_an_effect()
  local db <close> = sql.open(server:new_url())
  db:query "create table t (n int); create function f() returns int as 'insert into t values (1) returning n' language sql"
  local hooks, count = suite.private "weir.flow.workflow_hooks", 0
  local former = hooks.note_effect
  weir.defer(function() hooks.note_effect = former end)
  function hooks.note_effect() count = count + 1 end
  equals({ db:query("select f()")[1].f, count }, { 1, 1 })
  equals(db:transaction(function(tx) return { tx:rows "select f()"().f, count } end), { 1, 2 })
end

function TestPostgres.test_a_failure_that_was_caught_still_fails_the_transaction()
  local db <close> = sql.open(server.url)
  local err = raises("io", db.transaction, db, function(tx) pcall(tx.query, tx, "select 1 / 0") end)
  equals({ err.code, err.cause.code, err.retryable }, { "25P02", "22012", false })
end

function TestPostgres.test_deadlocks_and_serialization_failures_are_retried()
  local db <close> = sql.open(server:new_url())
  db:query "create table t (id int, n int); insert into t values (1, 0), (2, 0)"
  for code, case in pairs {
    ["40P01"] = { "update t set n = n + 1 where id = $1" },
    ["40001"] = { "select sum(n), $1::int from t", { isolation = "serializable" } },
  } do
    local begun, codes = 0, {}
    local retry = { retries = 5, delay = 0.01, when = function(err) return rawset(codes, err.code, err.retryable) end }
    local function cross(id)
      db:transaction(function(tx)
        tx:query(case[1], id)
        begun = begun + 1
        command.eventually(function() return begun >= 2 end)
        tx:query("update t set n = n + 1 where id = $1", 3 - id)
      end, case[2])
    end
    weir.map({ 1, 2 }, { cross, retry = retry })
    equals(codes, { [code] = true })
  end
  equals(db:query "select n from t", { { n = 3 }, { n = 3 } })
end

function TestPostgres.test_a_timeout_cancels_on_the_server_even_if_the_script_then_ends()
  local source = "local db = weir.sql.open %q weir.timeout(0.3, db.query, db, 'select pg_sleep(1000)')"
  lu.assertStrContains(command.expect(command.script(source:format(server.url)), 1).stderr, "timeout after")
  await_sessions(server, "true", 0)
end

function TestPostgres.test_the_pool_keeps_to_its_size_and_closes()
  local db, pids, count = sql.open(server.url, { pool = 3 }), {}, 0
  local q = weir.queue { limit = 30 }
  for _ = 1, 30 do
    q:push(function()
      local pid = db:query("select pg_backend_pid() as pid, pg_sleep(0.01)")[1].pid
      count, pids[pid] = count + (pids[pid] and 0 or 1), true
    end)
  end
  q:wait()
  equals(count, 3)
  db:close()
  await_sessions(server, "true", 0)
end

function TestPostgres.test_a_lost_connection_is_retryable_and_nothing_is_sent_again()
  local own = start_postgres()
  local db <close> = sql.open(own.url)
  db:query "create sequence tries"
  local task = weir.spawn(db.query, db, "select nextval('tries'), pg_sleep(1000)")
  await_sessions(own, "wait_event = 'PgSleep'", 1)
  own:psql "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'weir'"
  local err = raises("io", task.await, task)
  equals({ err.code, err.retryable, db:query("select last_value from tries")[1].last_value }, { "57P01", true, 1 })
  equals(raises("io", db.transaction, db, function() own:kill() end).retryable, true)
  equals(raises("io", db.query, db, "select 1").retryable, true)
  own:start()
  db:query "select 1"
  own:kill()
  own:start()
  equals(db:query "select 1 as n", { { n = 1 } })
end

function TestPostgres.test_a_server_that_says_nothing_blocks_nobody()
  local source =
    "import socket, sys; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); input()"
  local silent <close> = command.launch { "python3", "-c", source }
  local url = "postgres://127.0.0.1:" .. silent:next_line()
  raises("timeout", weir.timeout, 0.05, sql.open, url)
  local err = raises("io", sql.open, url .. "?connect_timeout=1")
  equals({ err.message, err.retryable }, { ("cannot connect to '%s': it does not answer"):format(url), true })
end

function TestPostgres.test_passwords_work_and_are_never_shown()
  server:psql "create user ada password 'hunter@2'"
  local place = server.url:match "@(.*)"
  local db <close> = sql.open("postgres://ada:hunter%402@" .. place)
  equals(db:query "select user", { { user = "ada" } })
  for url, expected in pairs {
    ["ada:hunter3@%s"] = "password authentication failed",
    ["%s?user=ada&password=hunter3"] = "password authentication failed",
    ["ada@%s"] = "no password supplied",
    ["ada:x@hunter@%s"] = "%40",
    ["ada:hunter/2@%s"] = "%2F",
    ["ada:hunter/?2@%s"] = "%2F",
    ["ada:hunter%%zz@%s"] = "invalid percent-encoded token",
    ["ada:hunter@[%s"] = "bad URL",
    ["ada:hunter@%s?sslmod=x"] = '"sslmod"',
    ["ada:hunter@%s?sslmode=x"] = "invalid sslmode",
  } do
    local _, err = pcall(sql.open, "postgres://" .. url:format(place))
    lu.assertStrContains(tostring(err), expected)
    lu.assertNotStrContains(tostring(err), "hunter")
    lu.assertNotEquals(err.retryable, true)
  end
end

function TestPostgres.test_tls_is_verified_as_the_url_says()
  local own, certificate, key = start_postgres(), require "support.certificate"()
  own:add_file("server.crt", weir.fs.read(certificate))
  own:add_file("server.key", weir.fs.read(key))
  own:kill()
  own.settings = { "ssl=on" }
  own:start()
  local url = own.url .. "?sslmode=verify-full&sslrootcert="
  local db <close> = sql.open(url .. certificate)
  for size = 16000, 17000, 7 do
    equals(#db:query("select repeat('x', $1) from generate_series(1, 3)", size), 3)
  end
  equals(raises("io", sql.open, url .. require "support.certificate"()).retryable, false)
end

suite.run()
