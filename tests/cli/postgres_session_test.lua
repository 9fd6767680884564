-- The session that weir.sql and the job store have with PostgreSQL.
local command = require "support.command"
local lu = require "luaunit"
local start_postgres = require "support.postgres"
local suite = require "support.suite"
local weir = require "weir"

local Session = suite.private "weir.sql.postgres.session"
local driver = suite.private "weir.driver.postgres"

local server = start_postgres()

local function error_of(fn, ...)
  local ok, err = pcall(fn, ...)
  lu.assertFalse(ok)
  return err
end

TestSession = {}

function TestSession.test_a_pipeline_is_one_transaction_with_a_result_for_each_statement()
  for _, prepare in ipairs { true, false } do
    local session <close> = Session.open(server:new_url(), { prepare = prepare })
    lu.assertEquals(#session:script "create table t (id bigint primary key, body bytea); select 1", 2)
    session:send("insert into t values ($1, $2)", math.mininteger, { "\0\\x\255" })
    session:send("insert into t values ($1, $2)", 2, nil)
    session:send "select * from t order by id"
    local results = session:results()
    lu.assertEquals(results[1], { tag = "INSERT 0 1", count = 1 })
    lu.assertEquals(
      results[3],
      { { id = math.mininteger, body = "\0\\x\255" }, { id = 2 }, tag = "SELECT 2", count = 2 }
    )

    session:send("insert into t values ($1, $2)", 3, nil)
    session:send("insert into t values ($1, $2)", 2, nil)
    session:send "select count(*) as n from t"
    local err = error_of(session.results, session)
    lu.assertEquals({ err.kind, err.code, err.retryable, Session.is_lost(err) }, { "io", "23505", false, false })
    lu.assertEquals(session:query("select count(*) as n from t")[1].n, 2)
    lu.assertEquals(session:query("select count(*) as n from pg_prepared_statements")[1].n, prepare and 4 or 0)
  end
end

function TestSession.test_a_list_is_sent_as_an_array()
  local session <close> = Session.open(server.url)
  local texts, bytes = driver.array { 'a"\\', "NULL" }, driver.array({ "\0", "" }, true)
  local rows = session:query("select * from unnest($1::text[], $2::bytea[]) as t (a, b)", texts, bytes)
  lu.assertEquals({ rows[1], rows[2] }, { { a = 'a"\\', b = "\0" }, { a = "NULL", b = "" } })
end

function TestSession.test_a_pipeline_larger_than_the_sockets_buffers_does_not_stall()
  local session <close> = Session.open(server.url)
  local text = ("x"):rep(1 << 20)
  for _ = 1, 20 do
    session:send("select $1::text as text", text)
  end
  lu.assertTrue(session:results()[20][1].text == text)
end

function TestSession.test_it_waits_for_notifications()
  local session <close> = Session.open(server.url)
  session:query "listen news"
  lu.assertEquals(error_of(weir.timeout, 0.01, session.notification, session).kind, "timeout")
  local waiter = weir.spawn(function() return session:notification() end)
  server:psql "notify news, 'hello'"
  lu.assertEquals({ waiter:await() }, { "news", "hello" })
end

function TestSession.test_a_cancelled_wait_cancels_the_statement_on_the_server()
  local session <close> = Session.open(server.url)
  local function sleepers() return server:psql "select count(*) from pg_stat_activity where wait_event = 'PgSleep'" end
  local task = weir.spawn(function() session:query "select pg_sleep(1000)" end)
  command.eventually(function() return sleepers() == "1" end)
  task:cancel()
  command.eventually(function() return sleepers() == "0" end)
  lu.assertFalse(session:is_alive())
end

function TestSession.test_a_loss_is_told_from_a_refusal()
  local own = start_postgres()
  local session <close> = Session.open(own.url)
  local listener <close> = Session.open(own.url)
  own:kill()
  lu.assertFalse(session:is_alive())
  lu.assertTrue(Session.is_lost(error_of(session.query, session, "select 1")))
  lu.assertTrue(Session.is_lost(error_of(session.query, session, "select 1")))
  lu.assertTrue(Session.is_lost(error_of(listener.notification, listener)))
  lu.assertTrue(Session.is_lost(error_of(Session.open, own.url)))
  own:start()
  local err = error_of(Session.open, (own.url:gsub("weir@", "ada:hunter2@")))
  lu.assertEquals({ err.code, err.retryable, Session.is_lost(err) }, { "28P01", false, false })
  local message =
    "cannot connect to 'postgres://127.0.0.1:%d/postgres': password authentication failed for user \"ada\""
  lu.assertEquals(err.message, message:format(own.port))
end

suite.run()
