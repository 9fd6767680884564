-- weir jobs STORE serve.
local Api = require "support.api"
local command = require "support.command"
local lu = require "luaunit"
local start_postgres = require "support.postgres"
local start_redis = require "support.redis"
local suite = require "support.suite"
local weir = require "weir"

local json, MIB = weir.json, 1 << 20

-- The tests of one run share it, so that the last can check all of them against the OpenAPI file.
local exchanges = {}

local function serve(options)
  local api = Api.new(options)
  api.exchanges = exchanges
  return api
end

local function sockets_of(api)
  local process = command.launch { "python3", "tests/support/api_sockets.py", api.port, Api.TOKEN }
  return process, function(line)
    process:send(line)
    return process:next_line()
  end
end

local function queues_of(api)
  local names = {}
  for name in pairs(json.decode(command.run({ "jobs", api.address, "stats", "--json" }).stdout)) do
    table.insert(names, name)
  end
  return names
end

TestJobs = {}

function TestJobs.test_values_come_back_as_they_are()
  local api <close> = serve()
  api:work()
  local deep, long = ("["):rep(50) .. ("]"):rep(50), ("x"):rep(MIB - 1000)
  local values = '[null,9223372036854775807,1.0,[],{},{"password":"p"},"db://a:b@c?d",%s,"%s",null]'
  values = values:format(deep, long)
  local body = ('{"job":"echo","unique":"https://a/?b","arguments":%s}'):format(values)
  local job = api:expect(201, "POST", "q/jobs?wait=1m", body)
  lu.assertEquals({ job.state, job.unique }, { "done", "https://a/?b" })
  lu.assertTrue(json.encode(job.results) == values and json.encode(job.arguments) == values)
  lu.assertEquals(json.encode(api:expect(201, "POST", "q/jobs?wait=60", { job = "holes" }).results), "[null,1,null]")
  lu.assertEquals(json.encode(api:expect(201, "POST", "q/jobs?wait=60", { job = "echo" }).results), "[]")
end

function TestJobs.test_a_result_that_json_cannot_hold_is_left_out_with_the_cause()
  local api <close> = serve()
  api:work()
  local job = api:expect(201, "POST", "q/jobs?wait=1m", { job = "bytes" })
  lu.assertEquals({ job.state, job.results }, { "done" })
  lu.assertStrContains(job.omitted.results, "not UTF-8 as JSON, at value[1]")
end

function TestJobs.test_a_workflow_has_the_fields_of_show()
  local api <close> = serve()
  local function parent()
    local job = weir.jobs.current()
    assert(job.attempts > 1, "not yet")
    job:progress(weir.step("token", function() return job.token end))
    job:push(api.q, { "hang", delay = "1h" }):await()
  end
  api:work { parent = parent }
  local pushed, response = api:expect(201, "POST", "q/jobs", { job = "parent", retry = { retries = 1, delay = 0 } })
  command.eventually(function()
    local job = api:expect(200, "GET", "q/" .. response.headers.location)
    return job.suspended and job.progress
  end)
  for id = 1, 2 do
    local shown = command.run { "jobs", api.address, "show", id, "--json" }
    lu.assertEquals(api:expect(200, "GET", "q/jobs/" .. id), json.decode(shown.stdout))
  end
  lu.assertEquals(api.q:get(1).progress, pushed.token)
end

function TestJobs.test_each_option_takes_effect()
  local api <close> = serve()
  api.store:queue("a/b c", { quota = { tokens = "10/h" } })
  local other = api:expect(201, "POST", "a%2Fb%20c/jobs", { job = "echo", cost = { tokens = 10 } })
  api:expect(400, "POST", "a%2Fb%20c/jobs", { job = "echo", cost = { tokens = 11 } })
  local low = api:expect(201, "POST", "q/jobs", { job = "note", arguments = { "low" } })
  api:expect(201, "POST", "q/jobs", { job = "note", arguments = { "high" }, priority = 1 })
  local late = api:expect(201, "POST", "q/jobs", { job = "note", delay = "1h", name = "n", key = "k", unique = "u" })
  lu.assertEquals({ late.name, late.key, late.due > late.pushed }, { "n", "k", true })
  local again = { job = "note", arguments = { "new" }, unique = "u", replace = true }
  lu.assertEquals(api:expect(200, "POST", "q/jobs", again).id, late.id)
  local needs = { low.id, { queue = other.queue, id = other.id } }
  local blocked = api:expect(201, "POST", "q/jobs", { job = "note", needs = needs })
  local order = {}
  api:work { note = function(text) table.insert(order, text) end, add = Api.HANDLERS.add, hang = Api.HANDLERS.hang }
  local chain = { job = { "add", { job = "hang", timeout = 0.01 } }, arguments = { 1, 2 }, retry = 1, timeout = "1m" }
  local failed = api:expect(201, "POST", "q/jobs?wait=1m", chain)
  lu.assertEquals({ failed.state, failed.kind, failed.attempts, failed.arguments }, { "failed", "timeout", 2, { 3 } })
  lu.assertEquals(order, { "high", "low", "new" })
  lu.assertEquals(api:expect(200, "GET", "q/jobs/" .. blocked.id).waits_for, "1 of the jobs that it needs")
end

function TestJobs.test_a_repeated_push_stores_one_job_even_after_a_restart_and_in_a_full_queue()
  local api <close> = serve()
  api.store:queue("q", { capacity = 1 })
  local first = api:expect(201, "POST", "q/jobs", { job = "echo" }, { ["idempotency-key"] = "a" })
  api.process:kill()
  api:start()
  lu.assertEquals(api:expect(200, "POST", "q/jobs", { job = "echo" }, { ["idempotency-key"] = "a" }), first)
  lu.assertEquals(api:expect(429, "POST", "q/jobs", { job = "echo" }).error, "queue 'q' is full")
  api:expect(400, "POST", "q/jobs", { job = "echo", unique = "u", replace = true }, { ["idempotency-key"] = "b" })
  lu.assertEquals(#api.q, 1)
end

function TestJobs.test_cancelling()
  local api <close> = serve()
  api:work()
  local waiting, running = api.q:push { "echo", delay = "1h" }, api.q:push "stubborn"
  local release = weir.channel(1)
  api:work {
    stubborn = function()
      weir.defer(function() release:receive() end)
      weir.sleep "1h"
    end,
  }
  for _ = 1, 2 do
    lu.assertEquals(api:expect(200, "DELETE", "q/jobs/" .. waiting.id).state, "cancelled")
  end
  command.eventually(function() return running.state == "running" and running.attempts == 1 end)
  lu.assertEquals(api:expect(202, "DELETE", "q/jobs/" .. running.id).state, "running")
  release:send(true)
  lu.assertEquals(api:expect(200, "DELETE", ("q/jobs/%d?wait=1m"):format(running.id)).state, "cancelled")
  for job, state in pairs { echo = "done", fail = "failed" } do
    local id = api:expect(201, "POST", "q/jobs?wait=1m", { job = job }).id
    lu.assertStrContains(api:expect(409, "DELETE", "q/jobs/" .. id).error, "it is " .. state)
  end
end

function TestJobs.test_a_queue_that_keeps_no_ended_job()
  local api <close> = serve()
  api.store:queue("q", { keep = 0 })
  lu.assertEquals(api:expect(200, "DELETE", "q/jobs/" .. api.q:push("echo").id).state, "cancelled")
  api:work()
  lu.assertEquals(api:expect(201, "POST", "q/jobs?wait=1m", { job = "echo" }).id, 2)
  lu.assertStrContains(api:expect(404, "GET", "q/jobs/2").error, "no longer kept")
end

function TestJobs.test_a_repeated_event_is_dropped_even_once_the_job_has_ended()
  local api <close> = serve()
  local function three()
    local job = weir.jobs.current()
    return job:receive "a b", job:receive "a b", job:receive "a b"
  end
  local task, target = api.q:push "three", "q/jobs/1/events/a%20b"
  lu.assertTrue(api:expect(200, "POST", target .. "?unique=1", { n = 1 }).sent)
  lu.assertFalse(api:expect(200, "POST", target, { n = 2 }, { ["idempotency-key"] = "1" }).sent)
  lu.assertTrue(api:expect(200, "POST", target, "false").sent)
  lu.assertTrue(api:expect(200, "POST", target).sent)
  api:work { three = three }
  lu.assertEquals({ task:await() }, { { n = 1 }, false, true })
  lu.assertFalse(api:expect(200, "POST", target .. "?unique=1").sent)
  api:expect(409, "POST", target .. "?unique=2")
end

TestRefusals = {}

function TestRefusals.test_bad_input_is_named()
  local api <close> = serve()
  for body, cause in pairs {
    [""] = "bad JSON at line 1",
    ['{"job":\n"a",}'] = "bad JSON at line 2, column 5",
    ['{"job":"\xff"}'] = "bad JSON at line 1",
    ["[]"] = "bad request: expected an object with `job`, got []",
    ["null"] = "bad request: expected an object",
    ["{}"] = "bad job: expected the name of a handler, or a list of steps, got nothing",
    ['{"job":["a",1]}'] = "bad step",
    ['{"job":""}'] = "bad step",
    ['{"job":"a","argument":[]}'] = "unknown option 'argument'",
    ['{"job":"a","arguments":{"to":1}}'] = "bad arguments: expected a list",
    ['{"job":"a","arguments":false}'] = "bad arguments: expected a list",
    ['{"job":"a","arguments":[9223372036854775808]}'] = "does not fit in 64 bits",
    [('{"job":"a","arguments":[%s0]}'):format(("0,"):rep(1000))] = "more than 1000",
    [('{"job":"a","arguments":%s%s}'):format(("["):rep(300), ("]"):rep(300))] = "deep",
    [('{"job":['):rep(60) .. '"a"' .. ("]}"):rep(60)] = "more than 40 deep",
    ['{"job":[{"job":"a","key":"k"}]}'] = "unknown option 'key'",
    ['{"job":"a","delay":"soon"}'] = "bad delay",
    ['{"job":"a","retry":[]}'] = "bad retry",
    ['{"job":"a","retry":{"tries":1}}'] = "unknown option 'tries'",
    ['{"job":"a","priority":1.5}'] = "bad priority",
    ['{"job":"a","unique":""}'] = "bad unique",
    ['{"job":"a","needs":["1"]}'] = "bad need",
    ['{"job":"a","needs":[{"queue":"typo","id":9}]}'] = "there is no job 9 in 'typo'",
  } do
    lu.assertStrContains(api:expect(400, "POST", "q/jobs", body).error, cause)
  end
  lu.assertEquals({ #api.q, queues_of(api) }, { 0, { "q" } })
  api.q:push "a"
  for _, query in ipairs { "wait=soon", "wait=2h", "wait=-1", "wait=", "wiat=1", "wait=1&wait=2", "job_token=a-2" } do
    api:expect(400, "GET", "q/jobs/1?" .. query)
    api:expect(400, "DELETE", "q/jobs/1?" .. query)
  end
  for target, body in pairs { a = "{", ["a%00"] = "1", ["a?unique="] = "1", [("a"):rep(201)] = "1" } do
    api:expect(400, "POST", "q/jobs/1/events/" .. target, body)
  end
  lu.assertEquals(api.q:get(1).state, "waiting")
end

local EACH_ROUTE = { { "POST", "jobs" }, { "GET", "jobs/1" }, { "DELETE", "jobs/1" }, { "POST", "jobs/1/events/a" } }

local function expect_of_each(api, status, pattern, headers, first)
  for _, route in ipairs { table.unpack(EACH_ROUTE, first) } do
    api:expect(status, route[1], pattern:format(route[2]), route[1] == "POST" and { job = "a" } or nil, headers)
  end
end

function TestRefusals.test_the_token_is_needed_and_a_typo_creates_no_queue()
  local api <close> = serve()
  expect_of_each(api, 401, "q/%s?token=" .. Api.TOKEN, { authorization = "Bearer other" })
  expect_of_each(api, 404, "typo/%s")
  expect_of_each(api, 404, "q/%s", nil, 2)
  lu.assertEquals({ #api.q, queues_of(api) }, { 0, { "q" } })
  api.exchanges = {}
  for _, target in ipairs { "/v1/", "q", "q/jobs/x", "q/jobs/" .. ("9"):rep(30), "q%2Fjobs" } do
    api:expect(404, "GET", target)
  end
  lu.assertEquals(select(2, api:expect(405, "PUT", "q/jobs/1", "{}")).headers.allow, "GET, DELETE")
  lu.assertStrContains(weir.http.get(api.url .. "/?token=" .. Api.TOKEN).body, "<html")
end

function TestRefusals.test_the_dashboard_alone_has_no_api()
  local api <close> = serve()
  local shell = 'WEIR_TOKEN=t exec "$0" jobs "$1" dashboard 2>&1'
  local dashboard <close> = command.launch { "/bin/sh", "-c", shell, command.weir, api.address }
  local url = dashboard:next_line():match "http://[%d.:]+" .. "/v1/queues/q/jobs/" .. api.q:push("a").id
  lu.assertEquals(weir.http.get(url, { headers = { authorization = "Bearer t" }, check = false }).status, 404)
end

function TestRefusals.test_bodies_up_to_the_limit_however_they_are_sent()
  local api <close> = serve()
  local _ <close>, ask = sockets_of(api)
  for _, way in ipairs { "whole", "chunked" } do
    for size, status in pairs { [MIB] = "201", [MIB + 1] = "413", [20 * MIB] = "413" } do
      lu.assertEquals(ask(("%s /v1/queues/q/jobs %d"):format(way, size)), status)
    end
  end
  lu.assertEquals(ask "announced /v1/queues/q/jobs 9000000000", "413")
  ask "cut_off /v1/queues/q/jobs"
  api:expect(413, "POST", "q/jobs", (" "):rep(MIB + 1))
  api:expect(413, "POST", "q/jobs/1/events/a", (" "):rep(MIB + 1))
  lu.assertEquals(#api.q, 2)
end

TestWaits = {}

-- With that many descriptors, the server takes 400 connections and 300 waits.
local FEW = { descriptors = 464 }

local function fill_with_waits(ask) lu.assertEquals(ask "hold 301 /v1/queues/q/jobs/1?wait=1h", "503") end

function TestWaits.test_they_block_no_other_request_and_end_with_the_job()
  local api <close> = serve(FEW)
  local _ <close>, ask = sockets_of(api)
  api.q:push("listen", "go")
  lu.assertEquals(api:expect(200, "GET", "q/jobs/1?wait=10ms").state, "waiting")
  fill_with_waits(ask)
  api:work()
  api:expect(200, "POST", "q/jobs/1/events/go")
  lu.assertEquals(ask "statuses", "200")
end

function TestWaits.test_a_client_that_goes_away_frees_its_wait()
  local api <close> = serve(FEW)
  local _ <close>, ask = sockets_of(api)
  api.q:push "a"
  fill_with_waits(ask)
  ask "hang_up"
  command.eventually(function() return #weir.fs.list(("/proc/%d/fd"):format(api.process.pid)) < 50 end)
  api:expect(200, "GET", "q/jobs/1?wait=1ms")
end

function TestWaits.test_a_drain_answers_them_and_a_halt_drops_them()
  for signal, code in pairs { TERM = 0, INT = 130 } do
    local api <close> = serve(FEW)
    local _ <close>, ask = sockets_of(api)
    api.q:push "a"
    fill_with_waits(ask)
    api.process:signal(signal)
    command.expect(api.process:finish(), code, "")
    if signal == "TERM" then lu.assertEquals(ask "statuses", "200") end
  end
end

for kind, new_address in pairs {
  sqlite = function() return nil end,
  redis = function() return start_redis():new_url() end,
  postgres = function() return start_postgres():new_url() end,
} do
  TestWaits["test_a_dropped_queue_ends_them_and_stays_dropped_on_" .. kind] = function()
    local api <close> = serve { address = new_address(), descriptors = FEW.descriptors }
    local _ <close>, ask = sockets_of(api)
    api:expect(201, "POST", "q/jobs", { job = "a" }, { ["idempotency-key"] = "k" })
    api:expect(200, "POST", "q/jobs", { job = "a" }, { ["idempotency-key"] = "k" })
    api:expect(400, "POST", "q/jobs", { job = "a", needs = { { queue = "typo", id = 1 } } })
    fill_with_waits(ask)
    command.expect(command.run { "jobs", api.address, "drop", "q" }, 0)
    lu.assertNotStrContains(ask "statuses", "5") -- the job is cancelled, or gone already
    lu.assertEquals(queues_of(api), {})
  end
end

TestRedis = {}

function TestRedis.test_an_id_that_was_lost_and_given_out_again_is_not_taken_for_the_job()
  local redis = start_redis()
  local api <close> = serve { address = redis:new_url() }
  local lost = api:expect(201, "POST", "q/jobs", { job = "echo", arguments = { "mine" } })
  api.process:kill()
  redis:cli "flushall"
  local store <close> = weir.jobs.open(api.address)
  lu.assertEquals(store:queue("q"):push("echo", "another's").id, lost.id)
  api:start()
  expect_of_each(api, 410, "q/%s?job_token=" .. lost.token, nil, 2)
  local result = command.run { "jobs", api.address, "await", lost.id, "--job-token", lost.token }
  command.expect(result, 5, "", "weir: job 1 of 'q' is gone: the store has lost data\n")
  api:work()
  lu.assertEquals(api:expect(200, "GET", "q/jobs/1?wait=1m").results, { "another's" })
end

function TestRedis.test_a_store_that_is_away_gets_503_and_the_server_outlasts_it()
  local redis = start_redis()
  local api <close> = serve { address = redis:new_url() }
  redis:kill()
  weir.queue({ limit = 4 }):each(EACH_ROUTE, function(route)
    local answer = api:expect(503, route[1], "q/" .. route[2], route[1] == "POST" and { job = "a" } or nil)
    lu.assertEquals(answer.error, "the store does not answer")
  end)
  redis:start()
  lu.assertEquals(api:expect(201, "POST", "q/jobs", { job = "a" }).id, 1)
end

TestClients = {}

for language, words in pairs {
  python = { "python3", "tests/support/use_client.py" },
  node = { "node", "tests/support/use_client.js" },
} do
  TestClients["test_" .. language] = function()
    local api <close> = serve()
    api:work()
    local output = weir.capture { words[1], words[2], api.url, Api.TOKEN }
    lu.assertEquals(output:lower(), "[42]\ntrue\ntrue false [7]\ncancelled\nno luck odd\n404\n")
    lu.assertEquals(api.q:stats().done, 3)
  end
end

-- LuaUnit goes by the alphabet.
TestZOpenApi = {}

function TestZOpenApi.test_the_file_has_what_the_server_has_answered_and_no_more()
  -- It needs Debian's Python packages, which another Python on the path would not see.
  local words = { "/usr/bin/python3", "tests/support/check_openapi.py" }
  lu.assertEquals(weir.capture(words, { stdin = json.encode(exchanges) }), "")
end

suite.run()
