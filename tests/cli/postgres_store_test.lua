-- What is particular to a job store on PostgreSQL. postgres_conformance_test.lua has what it shares with the others.
local command = require "support.command"
local lu = require "luaunit"
local start_postgres = require "support.postgres"
local stores = require "support.stores"
local suite = require "support.suite"
local weir = require "weir"

local expect, raises = command.expect, suite.raises
local open, opening = stores.open, stores.opening

local server = start_postgres()

local function drain(q, handlers) q:work(handlers, { until_empty = true, limit = 1 }) end

local function await_listeners(count, url)
  local sql = "SELECT count(*) FROM pg_stat_activity WHERE query LIKE 'LISTEN %' AND datname = current_database()"
  command.eventually(function() return server:psql(sql, url) == tostring(count) end)
end

TestSql = {}

function TestSql.test_a_push_belongs_to_the_callers_transaction_and_holds_up_nobody()
  local url = server:new_url()
  local q, seen = open(url):queue "mail", {}
  local caller <close> = command.launch { "psql", "-XAtq", url }
  caller:send [[BEGIN; SELECT weir.push('mail', 'send', '["rolled back"]'); ROLLBACK;]]
  caller:send [[BEGIN; SELECT weir.push('mail', 'send', '[{"to": "Ada", "n": 9007199254740993}, 2.5]');]]
  caller:next_line()
  local id = caller:next_line()
  local handlers = { send = function(...) table.insert(seen, { ... }) end }
  q:push("send", "own")
  drain(q, handlers)
  caller:send "COMMIT; SELECT 'committed';"
  caller:expect "committed"
  drain(q, handlers)
  lu.assertEquals({ seen, q:get(id).state }, { { { "own" }, { { to = "Ada", n = 9007199254740993 }, 2.5 } }, "done" })
end

function TestSql.test_options_and_events()
  local url = server:new_url()
  local q, seen = open(url):queue "q", {}
  local ids = server:psql(
    [[SELECT weir.push('q', 'note', '["late"]', delay => '300 ms', priority => 9);
    SELECT weir.push('q', 'wait', "unique" => 'order 42', key => 'k');
    SELECT weir.push('q', 'note', '["again"]', "unique" => 'order 42');
    SELECT weir.push('q', 'note', '["first"]', priority => 1);
    SELECT weir.send('q', 'order 42', 'paid', '{"by": "Ada"}', 'event 1');
    SELECT weir.send('q', 'order 42', 'paid', '"repeated"', 'event 1');
    SELECT weir.send('q', 2, 'paid'); SELECT weir.send('q', 999, 'paid')]],
    url
  )
  lu.assertEquals(ids:gsub("%s+", " "), "1 2 2 3 ")
  local function wait() return weir.jobs.current():receive "paid", weir.jobs.current():receive "paid" end
  drain(q, { note = function(text) table.insert(seen, text) end, wait = wait })
  lu.assertItemsEquals(seen, { "first", "late" })
  lu.assertEquals({ q:get(2).key, q:get(2):await() }, { "k", { by = "Ada" }, true })
  lu.assertEquals(server:psql([[SELECT weir.push('q', 'a', "unique" => 'order 42')]], url), "2")
end

function TestSql.test_bad_calls_name_the_cause_and_a_role_needs_only_the_schema()
  local url = server:new_url()
  local q = open(url):queue "q"
  for call, problem in pairs {
    ["push('', 'a')"] = "bad queue name",
    ["push('q', NULL)"] = "bad name",
    [ [[push('q', 'a', '{"to": 1}')]] ] = "expected a JSON array",
    ["push('q', 'a', jsonb_build_array(repeat('x', 1100000)))"] = "over 1 MiB",
    ["send('q', 1, 'a', 'null')"] = "a value other than null",
  } do
    lu.assertStrContains(raises("exit", server.psql, server, "SELECT weir." .. call, url).stderr, problem)
  end
  server:psql("CREATE ROLE web; GRANT USAGE ON SCHEMA weir TO web; SET ROLE web; SELECT weir.push('q', 'a')", url)
  server:psql("SELECT weir.push('q', 'a', (repeat('[', 500) || repeat(']', 500))::jsonb)", url)
  drain(q, { a = os.clock })
  lu.assertEquals({ q:get(1).state, select(2, q:get(2):result()).kind }, { "done", "parse" })
end

function TestSql.test_more_pushes_than_one_transaction_takes()
  local url = server:new_url()
  local q, sum = open(url):queue "q", 0
  server:psql("SELECT count(weir.push('q', 'add', jsonb_build_array(i))) FROM generate_series(1, 2500) i", url)
  q:work({ add = function(n) sum = sum + n end }, { until_empty = true, limit = 5000 })
  lu.assertEquals(sum, 2500 * 2501 // 2)
end

TestServers = {}

function TestServers.test_idle_workers_and_awaiters_are_woken_by_listen()
  local url = server:new_url()
  local task = open(url):queue("q"):push "wait"
  local worker <close> = command.start(opening(url) .. [[
    q:work({ wait = function() return weir.jobs.current():receive "e" end, print = print }, { lease = "1h" })
  ]])
  local awaiter <close> = command.start(opening(url) .. ("print(q:get(%d):await())"):format(task.id))
  await_listeners(2, url)
  server:psql([[SELECT weir.push('q', 'print', '["pushed"]')]], url)
  lu.assertEquals(weir.timeout(8, worker.next_line, worker), "pushed") -- sooner than it would look by itself
  server:psql(([[SELECT weir.send('q', %d, 'e', '"sent"')]]):format(task.id), url)
  lu.assertEquals(weir.timeout(8, awaiter.next_line, awaiter), "sent")
  worker:signal "TERM"
  expect(worker:finish(), 0, "", "")
end

function TestServers.test_behind_a_transaction_pooler_it_polls()
  local directory, port = weir.fs.tempdir(), command.free_port()
  local database = server:new_url():match "%w+$"
  local settings = "[databases]\n* = host=127.0.0.1 port=%d user=weir\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = %d\n"
    .. "unix_socket_dir =\nauth_type = any\npool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n"
  weir.fs.write(directory .. "/settings", settings:format(server.port, port))
  weir.run { "chmod", "-R", "a+rX", directory }
  local line = '[ "$(id -u)" = 0 ] && user="-u nobody"; PATH=$PATH:/usr/sbin; exec pgbouncer $user "$0" 2>&1'
  local pooler <close> = command.launch { "sh", "-c", line, directory .. "/settings" }
  repeat
  until pooler:next_line():find "process up"
  local url = ("postgres://weir@127.0.0.1:%d/%s"):format(port, database)
  local q = open(url):queue "q"
  local worker <close> = command.start(opening(url) .. "q:work({ upper = string.upper }, { lease = '1h' })")
  for _, text in ipairs { "a", "b", "c" } do
    lu.assertEquals(weir.timeout(8, weir.all, { q:push("upper", text) }), { text:upper() })
  end
  worker:signal "TERM"
  expect(worker:finish(), 0, "", "")
end

function TestServers.test_a_commit_whose_answer_is_lost_acts_once()
  local relay <close> = command.launch { "python3", "tests/support/relay.py", server.port }
  local q = open((server:new_url():gsub(":%d+/", ":" .. relay:next_line() .. "/"))):queue "q"
  relay:send "lose once-only"
  relay:expect "ready"
  local task = q:push("echo", "once-only")
  drain(q, { echo = tostring })
  lu.assertEquals({ task:await(), q:stats().done }, { "once-only", 1 })
end

function TestServers.test_calls_wait_for_a_restart_and_say_so_once()
  local own = start_postgres()
  local child <close> = command.start(opening(own.url) .. "q:push 'a' print 'pushed' io.read() q:push 'b' print(#q)")
  child:expect "pushed"
  own:kill()
  child:send "go on"
  weir.sleep(0.5)
  own:start()
  lu.assertStrMatches(
    expect(child:finish(), 0, "2\n").stderr,
    "weir: waiting for 'postgres://127.0.0.1:%d+/%w+': [^\n]*\n"
  )
end

function TestServers.test_jobs_of_two_queues_that_wake_each_other_do_not_deadlock()
  local url = server:new_url()
  local function main(own, other)
    local store = open(url)
    local function hop(left)
      return left == 0 and 0 or 1 + weir.jobs.current():push(store:queue(other), "hop", left - 1):await()
    end
    store:queue(own):work({ hop = hop }, { limit = 8 })
  end
  local q, tasks = open(url):queue "a", {}
  for i = 1, 8 do
    tasks[i] = q:push("hop", 6)
  end
  local results =
    weir.race { function() main("a", "b") end, function() main("b", "a") end, function() return weir.all(tasks) end }
  lu.assertEquals(results, { 6, 6, 6, 6, 6, 6, 6, 6 })
  lu.assertEquals(server:psql("SELECT deadlocks FROM pg_stat_database WHERE datname = current_database()", url), "0")
end

function TestServers.test_long_and_binary_names()
  local q, long = open(server:new_url()):queue("\255 é", { key_limit = 1 }), "\0"
  for _ = 1, 5000 do
    long = long .. string.char(math.random(0, 255))
  end
  local task = q:push { "wait", key = long, unique = long }
  lu.assertTrue(q:find(long):send("e", long, { unique = long }))
  drain(q, { wait = function() return weir.jobs.current():receive "e" end })
  lu.assertEquals({ task:await(), task.key }, { long, long })
end

function TestServers.test_a_newer_or_foreign_store_is_refused_untouched_and_no_message_has_the_password()
  local url = server:new_url()
  lu.assertStrContains(expect(command.run { "jobs", url, "stats" }, 1).stderr, "it is not a job store of weir's")
  server:psql("CREATE SCHEMA weir; CREATE TABLE weir.jobs (id int)", url)
  lu.assertStrContains(raises("parse", open, url).message, "it is not a job store of weir's")
  server:psql("CREATE TABLE weir.format AS SELECT 99 AS version", url)
  lu.assertStrContains(raises("parse", open, url).message, "its format is 99, and this one reads 2")
  local message = raises("io", open, (url:gsub("weir@", "ada:s3cret@"))).message
  lu.assertStrContains(message, "password authentication failed")
  lu.assertNotStrContains(message, "s3cret")
end

suite.run()
