-- Job stores of format 1 open whole, even if their migration is killed or an old worker is still there.
local command = require "support.command"
local lu = require "luaunit"
local start_redis = require "support.redis"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

---Returns the path of the copies, without its extension.
local function copy_fixtures()
  local stem = fs.tempdir() .. "/copy"
  for _, extension in ipairs { ".resume", ".jobs" } do
    fs.copy("tests/fixtures/format1" .. extension, stem .. extension)
  end
  return stem
end

local function assert_whole(stem, url)
  expect(command.run { "tests/fixtures/format1.lua", "check", stem, url }, 0, "whole\n")
end

TestSqlite = {}

-- A second queue, with so many copies of the fixture's plain job that its migration spills into the log.
local ADD_ROWS = [[
  INSERT INTO queues (id, name, waiting) VALUES (2, 'backlog', 400000);
  INSERT INTO jobs (queue, state, priority, rank, turn, pushed, name, plan, arguments)
    SELECT 2, state, 0, 0, value, pushed, name, plan, arguments FROM jobs, generate_series(1, 400000) WHERE id = 6;
]]

function TestSqlite.test_a_migration_that_is_killed_halfway_loses_nothing()
  local stem = copy_fixtures()
  local path = stem .. ".jobs"
  command.sql(path, ADD_ROWS)
  local opener <close> = command.start(("weir.jobs.open %q io.read()"):format(path))
  repeat
    local log = fs.stat(path .. "-wal")
  until log and log.size > 0 or opener.task.state ~= "running"
  lu.assertEquals(opener:kill().signal, 9)
  lu.assertEquals(weir.capture { "sqlite3", path, "SELECT count(*) FROM jobs WHERE queue = 2" }, "400000\n")
  assert_whole(stem)
end

function TestSqlite.test_the_read_that_begins_each_transaction_of_an_old_worker_fails()
  local stem = copy_fixtures()
  local old <close> = command.launch { "sqlite3", "-bail", stem .. ".jobs" }
  old:send "SELECT name FROM queues;"
  old:expect "mail"
  assert_whole(stem)
  old:send "SELECT name FROM queues;"
  lu.assertStrContains(old:finish().stderr, "no such table: queues")
end

TestRedis = {}

local function restored_server()
  local server = start_redis()
  weir.run(
    { "redis-cli", "-p", server.port },
    { stdin = { file = "tests/fixtures/format1.redis" }, stdout = "discard" }
  )
  return server
end

function TestRedis.test_the_read_that_begins_each_script_of_an_old_worker_fails()
  local server = restored_server()
  assert_whole(copy_fixtures(), server.url)
  lu.assertStrContains(server:cli("get", "weir:{mail}:queue"), "WRONGTYPE")
end

-- A second queue, with 3,000 copies of the fixture's plain job.
local ADD_BACKLOG = [[
  local state, body = cmsgpack.unpack(redis.call("GET", "weir:{mail}:queue")), redis.call("HGET", "weir:{mail}:bodies", 6)
  state.waiting, state.running, state.done, state.failed, state.cancelled, state.last_id = 3000, 0, 0, 0, 0, 3000
  redis.call("SET", "weir:{backlog}:queue", cmsgpack.pack(state))
  for id = 1, 3000 do redis.call("HSET", "weir:{backlog}:bodies", id, body) end
]]

function TestRedis.test_a_migration_that_is_killed_at_each_step_loses_nothing()
  local server, steps = restored_server(), 0
  server:cli("eval", ADD_BACKLOG, 0)
  repeat
    local backend = suite.private("weir.jobs.redis").open(suite.private "weir.jobs.redis.url"(server.url), {})
    local answer = backend:apply { requests = { { op = "stats", queue = "backlog" } } }
    backend:hang_up()
    steps = steps + 1
  until answer
  lu.assertTrue(steps > 4)
  local store <close>, count = weir.jobs.open(server.url), 0
  local function note(text) count = count + (text == "plain" and 1 or 0) end
  store:queue("backlog"):work({ note = note }, { until_empty = true })
  lu.assertEquals({ count, store:queue("backlog"):stats().bytes }, { 3000, 0 })
end

suite.run()
