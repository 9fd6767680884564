-- What is particular to Redis. redis_conformance_test.lua has what it shares with SQLite.
local command = require "support.command"
local lu = require "luaunit"
local start_redis = require "support.redis"
local stores = require "support.stores"
local suite = require "support.suite"
local weir = require "weir"

local expect, raises, run = command.expect, suite.raises, command.run
local open, opening = stores.open, stores.opening

local function script_runs(server) return tonumber(server:cli("info", "commandstats"):match "evalsha:calls=(%d+)") end

TestAddresses = {}

function TestAddresses.test_user_password_and_database()
  local server = start_redis("--requirepass", "s3cret", "--user", "ada", "on", ">p@ss/word", "~weir:*", "&*", "+@all")
  local place = "@127.0.0.1:" .. server.port
  open("redis://:s3cret" .. place .. "/3"):queue("q"):push "a"
  for url, count in pairs {
    ["s3cret%s/3"] = 1,
    ["ada:p%%40ss%%2Fword%s/3"] = 1,
    ["ada:p@ss/word%s/3"] = 1,
    [":s3cret%s"] = 0,
  } do
    lu.assertEquals(#open("redis://" .. url:format(place)):queue "q", count)
  end
end

function TestAddresses.test_no_message_has_the_password()
  local guarded, unguarded = start_redis("--requirepass", "right"), start_redis("--rename-command", "AUTH", "")
  for url, expected in pairs {
    ["redis://:s3cret@127.0.0.1:" .. guarded.port] = "WRONGPASS",
    [guarded.url] = "it needs a password",
    ["redis://:s3cret@127.0.0.1:" .. unguarded.port] = "unknown command",
    ["redis://:s3cret@127.0.0.1:99999"] = "host or port is not valid",
    ["redis://127.0.0.1/s3cret"] = "more than a database's number",
    ["redis://127.0.0.1/0?password=s3cret"] = "query may set only",
    ["redis://:s3cret@127.0.0.1?ca_file=x"] = "ca_file needs rediss",
    ["redis+sentinel://:s3cret@127.0.0.1"] = "no valid name of a master",
    ["redis+sentinel://127.0.0.1/main?sentinel_password=a@s3cret/b"] = "write @",
    ["redis:/:s3cret@127.0.0.1"] = "has no //",
    ["amqp://:s3cret@127.0.0.1"] = "no store for amqp://",
  } do
    for _, result in ipairs { command.script(opening(url)), run { "jobs", url, "stats" } } do
      lu.assertStrContains(expect(result, 1).stderr, expected)
      lu.assertNotStrContains(result.stderr, "s3cret")
    end
  end
  lu.assertNotStrContains(expect(run { "redis://:s3cret@127.0.0.1", "stats" }, 2).stderr, "s3cret")
  lu.assertNotStrContains(expect(run { "jobs", "stats", "redis://:s3cret@127.0.0.1" }, 2).stderr, "s3cret")
end

TestServers = {}

function TestServers.test_one_that_may_lose_jobs_gets_warnings()
  local server = start_redis("--appendonly", "no", "--maxmemory-policy", "allkeys-lru")
  local warnings = expect(command.script(opening(server.url)), 0).stderr
  lu.assertStrMatches(
    warnings,
    "weir: warning: [^\n]* may evict jobs[^\n]*allkeys%-lru[^\n]*\nweir: warning: [^\n]* does not persist[^\n]*\n"
  )
  expect(command.script(opening(start_redis().url)), 0, "", "")
end

function TestServers.test_a_newer_or_foreign_store_is_refused_untouched()
  local server = start_redis()
  lu.assertStrContains(expect(run { "jobs", server.url, "stats" }, 1).stderr, "it is not a job store of weir's")
  server:cli("set", "weir:format", "99")
  lu.assertStrContains(raises("parse", open, server.url).message, "its format is 99, and this one reads 2")
  server:cli("del", "weir:format")
  server:cli("rpush", "weir:format", "1")
  lu.assertStrContains(raises("parse", open, server.url).message, "not a job store")
  lu.assertEquals(server:cli "dbsize", "1")
end

function TestServers.test_something_else_on_the_port()
  local web <close> = command.launch { "python3", "tests/support/server.py" }
  lu.assertStrContains(
    raises("io", open, "redis://127.0.0.1:" .. web:next_line()).message,
    "it does not answer as Redis does"
  )
end

function TestServers.test_a_queues_keys_go_with_its_jobs()
  local server = start_redis()
  local q = open(server.url):queue("}odd{", { keep = 0 })
  q:push_all({ 1, 2, 3 }, "a")
  q:push { "a", key = "k", unique = "u", delay = 0.01 }
  q:work({ a = type }, { until_empty = true })
  local keys = {}
  for key in server:cli("keys", "*"):gmatch "[^\n]+" do
    table.insert(keys, (key:gsub("client:.*", "client")))
  end
  lu.assertItemsEquals(keys, { "weir:format", "weir:queues", "weir:client", "weir:{%7Dodd%7B}:queue" })
end

function TestServers.test_at_maxmemory_pushes_wait_and_workers_go_on()
  local server = start_redis("--maxmemory", "4mb")
  local source = [[
    local done = 0
    local pushing = weir.spawn(function() for _ = 1, 60 do q:push("a", ("x"):rep(1e5)) end end)
    repeat local before = #q weir.sleep(0.3) until #q == before
    weir.race { function() q:work { a = function() done = done + 1 end } end, function() repeat weir.sleep(0.05) until done == 60 end }
    pushing:await()
  ]]
  open(server.url):queue("q", { keep = 0 })
  lu.assertStrContains(expect(command.script(opening(server.url) .. source), 0).stderr, "is at its maxmemory")
end

function TestServers.test_a_worker_can_start_at_maxmemory()
  local server = start_redis()
  open(server.url):queue("q"):push("a", "ran")
  server:cli("config", "set", "maxmemory", "1")
  expect(command.script(opening(server.url) .. "q:work({ a = print }, { until_empty = true })"), 0, "ran\n")
end

function TestServers.test_handlers_push_follow_up_jobs_at_maxmemory()
  local server = start_redis()
  open(server.url):queue("q"):push "first"
  server:cli("config", "set", "maxmemory", "1")
  local source = "q:work({ first = function() q:push('second', 'ran') end, second = print }, { until_empty = true })"
  expect(command.script(opening(server.url) .. source), 0, "ran\n")
end

function TestServers.test_a_job_over_the_servers_limit_raises()
  local q = open(start_redis("--client-query-buffer-limit", "1mb").url):queue "q"
  local err = raises("io", q.push, q, "a", ("x"):rep(3e6))
  lu.assertStrContains(err.message, "see its client-query-buffer-limit")
  lu.assertEquals({ q:push("a").state, #q }, { "waiting", 1 })
end

function TestServers.test_the_commands()
  local server = start_redis()
  local store = open(server.url)
  store:queue("a"):push_all({ 1, 2 }, "first")
  store:queue("b"):push "second"
  local function jobs(...) return run { "jobs", server.url, ... } end
  lu.assertEquals(#weir.json.decode(expect(jobs("list", "--json"), 0).stdout), 3)
  expect(jobs("cancel", "1"), 1, "", "weir: several queues have a job 1; give one with --queue\n")
  expect(jobs("cancel", "1", "--queue", "b"), 0, "cancelled 1 job\n")
  lu.assertEquals(weir.json.decode(jobs("show", "2", "--json").stdout).arguments, { 2 })
  server:kill()
  lu.assertStrContains(expect(jobs "stats", 1).stderr, "Connection refused")
end

TestNews = {}

function TestNews.test_no_result_is_published()
  local server = start_redis()
  local listener <close> = command.launch { "redis-cli", "-h", "127.0.0.1", "-p", server.port, "psubscribe", "*" }
  command.eventually(function() return server:cli("pubsub", "numpat") == "1" end)
  local q = open(server.url):queue "q"
  q:push "answer"
  q:work({ answer = function() return "confidential" end }, { until_empty = true })
  server:cli("publish", "last", "the end")
  local heard = {}
  repeat
    table.insert(heard, listener:next_line())
  until heard[#heard] == "the end"
  lu.assertStrContains(table.concat(heard), "ended")
  lu.assertNotStrContains(table.concat(heard), "confidential")
end

function TestNews.test_idle_workers_and_awaiters_are_woken_and_do_not_poll()
  local server = start_redis()
  local q = open(server.url):queue "q"
  q:pause()
  local task = q:push("echo", "woken")
  local worker <close> = command.start(opening(server.url) .. "q:work({ echo = tostring }, { lease = '1h' })")
  local awaiter <close> = command.start(opening(server.url) .. ("print(q:get(%d):await())"):format(task.id))
  command.eventually(function() return select(2, server:cli("pubsub", "channels"):gsub("weir:", "")) == 2 end)
  local before = script_runs(server)
  weir.sleep(1)
  lu.assertTrue(script_runs(server) - before <= 4)
  q:resume()
  lu.assertEquals(weir.timeout(8, awaiter.next_line, awaiter), "woken") -- sooner than they would look by themselves
  worker:signal "TERM"
  expect(weir.timeout(8, worker.finish, worker), 0, "", "")
end

function TestNews.test_a_drain_that_begins_during_a_claim_is_not_slept_through()
  local server = start_redis()
  local q = open(server.url):queue "q"
  q:push { "a", delay = "1h" } -- or the queue's becoming empty would be news
  local task = q:push "a"
  local worker <close> = command.start(opening(server.url) .. [[
    local function stop_soon() weir.yield() weir.yield() weir.stop() end
    q:work({ a = function() weir.fs.lines "-" () weir.spawn(stop_soon) end }, { lease = "1h" })
  ]])
  command.eventually(function() return server:cli("pubsub", "channels"):find "work" and task.state == "running" end)
  worker:send "go on"
  expect(weir.timeout(8, worker.finish, worker), 0, "", "") -- sooner than it would look by itself
end

function TestNews.test_a_user_without_channels_polls()
  local server = start_redis("--user", "ada", "on", "nopass", "~*", "resetchannels", "+@all")
  local source = "q:push { 'a', delay = 0.3 } q:work({ a = print }, { until_empty = true })"
  local result = command.script(opening("redis://ada:x@127.0.0.1:" .. server.port) .. source)
  lu.assertStrContains(expect(result, 0, "\n").stderr, "polling, since it cannot subscribe")
end

TestOutages = {}

function TestOutages.test_a_request_whose_answer_is_lost_acts_once()
  local server = start_redis()
  local relay <close> = command.launch { "python3", "tests/support/relay.py", server.port }
  local q, runs = open("redis://127.0.0.1:" .. relay:next_line()):queue "q", 0
  relay:send "lose push"
  relay:expect "ready"
  local task = q:push "a"
  lu.assertEquals(#q, 1)
  relay:send "lose claim"
  relay:expect "ready"
  q:work({ a = function() runs = runs + 1 end }, { until_empty = true })
  lu.assertEquals({ runs, task.attempts }, { 1, 1 })
end

function TestOutages.test_calls_wait_for_a_restart_and_say_so_once()
  local server = start_redis()
  server:kill()
  local child <close> = command.start(
    "print 'opening' io.flush() " .. opening(server.url) .. "q:push 'a' print 'pushed' io.read() q:push 'b' print(#q)"
  )
  child:expect "opening"
  weir.sleep(0.5)
  server:start()
  child:expect "pushed"
  server:kill()
  server:start()
  child:send "go on"
  lu.assertStrMatches(expect(child:finish(), 0, "2\n").stderr, "weir: waiting for 'redis://127.0.0.1:%d+/0': [^\n]*\n")
end

function TestOutages.test_a_frozen_server_does_not_hold_up_a_timeout()
  local server = start_redis()
  local q = open(server.url):queue "q"
  server.process:signal "STOP"
  raises("timeout", weir.timeout, 0.1, q.stats, q)
  local pushing = weir.spawn(q.push, q, "a")
  weir.sleep(0.5)
  server.process:signal "CONT"
  pushing:await()
  lu.assertEquals(#q, 1)
end

function TestOutages.test_a_frozen_server_costs_no_lease()
  local server = start_redis()
  local q = open(server.url):queue "q"
  local task = q:push "a"
  local worker <close> = command.start(
    opening(server.url) .. "q:work({ a = function() print 'began' io.read() end }, { lease = 1, until_empty = true })"
  )
  worker:expect "began"
  server.process:signal "STOP"
  local looking = weir.spawn(q.stats, q)
  weir.sleep(1.5)
  server.process:signal "CONT"
  lu.assertEquals(looking:await().running, 1)
  worker:send "go on"
  lu.assertEquals({ expect(worker:finish(), 0).stdout, task.attempts }, { "", 1 })
end

function TestOutages.test_calls_return_over_a_slow_connection_while_more_keep_coming()
  local server = start_redis()
  local relay <close> = command.launch { "python3", "tests/support/relay.py", server.port }
  local q = open("redis://127.0.0.1:" .. relay:next_line()):queue "q"
  relay:send "delay 0.3"
  relay:expect "ready"
  local others = weir.queue { limit = 1000, rate = 20 }
  weir.race {
    function() return q:push "a", q:push "a", q:push "a" end,
    function()
      others:map(function() return "a" end, function(name) q:push(name) end)
    end,
    function() error(weir.sleep(30) or "starved") end,
  }
  lu.assertTrue(#q >= 3)
end

function TestOutages.test_a_server_that_has_lost_its_data_gets_the_settings_again()
  local server = start_redis()
  local q = open(server.url):queue("q", { limit = 4 })
  server:cli "flushall"
  lu.assertEquals(q:stats().limit, 4)
end

function TestOutages.test_a_connection_that_was_closed_while_idle_is_no_outage()
  local server = start_redis()
  local child <close> = command.start(opening(server.url) .. "print 'open' io.read() q:push 'a'")
  child:expect "open"
  server:cli("client", "kill", "type", "normal")
  child:send "go on"
  expect(child:finish(), 0, "", "")
end

function TestOutages.test_a_replica_is_waited_out()
  local server = start_redis()
  local q = open(server.url):queue "q"
  server:cli("replicaof", "127.0.0.1", start_redis("--repl-diskless-sync-delay", "600").port)
  local pushing = weir.spawn(q.push, q, "a")
  command.eventually(function() return server:cli("info", "errorstats"):find "READONLY" end)
  server:cli("replicaof", "no", "one")
  lu.assertEquals(pushing:await().state, "waiting")
end

function TestOutages.test_after_a_loss_of_data_no_handle_or_report_meets_another_job()
  local server = start_redis("--enable-debug-command", "local")
  local q, began, go_on = open(server.url):queue "q", weir.channel(1), weir.channel()
  server:cli "save"
  local lost = q:push("echo", "Ada's")
  local function echo(text)
    began:send(true)
    go_on:receive()
    return text
  end
  local worker = weir.spawn(q.work, q, { echo = echo }, { limit = 1, until_empty = true })
  began:receive()
  server:cli("debug", "reload", "nosave")
  local other = open(server.url):queue("q"):push("echo", "Bob's")
  go_on:close()
  worker:await()
  lu.assertEquals({ other.id, other:await() }, { lost.id, "Bob's" })
  lu.assertStrContains(raises("closed", lost.await, lost).message, "has lost data")
end

function TestOutages.test_metrics_have_no_stale_counts_while_the_server_is_away()
  local server, port = start_redis(), command.free_port()
  local child <close> =
    command.start(opening(server.url) .. "q:push 'a' print 'pushed' weir.sleep '1h'", "--listen=" .. port)
  child:expect "pushed"
  local function metrics_with(pattern)
    return command.eventually(function()
      local text = weir.http.get(("http://127.0.0.1:%d/metrics"):format(port)).body
      return text:find(pattern) and text
    end)
  end
  metrics_with "weir_store_up%b{} 1.*"
  metrics_with 'state="waiting"} 1\n'
  server:kill()
  lu.assertNotStrContains(metrics_with "weir_store_up%b{} 0", "weir_stored_jobs{")
end

suite.run()
