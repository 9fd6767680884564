-- --listen, but for the page itself, which tests/browser has.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, http, script = command.expect, weir.fs, weir.http, command.script

local WORKFLOW = [[
  io.stdout:setvbuf "line"
  local q = weir.queue { name = 'a "quoted" \\ name', limit = 2 }
  pcall(q.map, q, { 0, 0, "bad" }, { weir.sleep, retry = { retries = 1, delay = 0 } })
  for _ = 1, 5 do q:push(weir.sleep, "1h") end
  weir.yield()
  print "ready"
  for line in weir.fs.lines "-" do print(load("local weir, q = ... return " .. line)(weir, q)) end
  q:cancel()
]]

---Returns the running weir, its URL and its token.
local function serve(source, ...)
  local words = { "/bin/sh", "-c", 'exec "$@" 2>&1', "sh", command.weir, "--listen", "0", ... }
  table.insert(words, "-elocal weir = require 'weir' " .. (source or WORKFLOW))
  local child = command.launch(words)
  weir.defer(function() child:kill() end)
  local url, token = child:next_line():match "^weir: dashboard at (http://127%.0%.0%.1:%d+)/%?token=(%x+)$"
  lu.assertEquals(#token, 32)
  child:expect "ready"
  return child, url, token
end

local function status(method, url, headers)
  return http.request({ method = method, url = url, headers = headers, check = false }).status
end

local function ask(child, expression)
  child:send(expression)
  return child:next_line()
end

local function assert_clean(metrics) weir.run({ "promtool", "check", "metrics" }, { stdin = metrics }) end

TestMetrics = {}

function TestMetrics.test_they_are_right_and_clean()
  local _, url = serve()
  local metrics, queue = http.get(url .. "/metrics").body, [[queue="a \"quoted\" \\ name"]]
  assert_clean(metrics)
  for _, line in ipairs {
    "weir_tasks_waiting{%s} 3",
    "weir_tasks_running{%s} 2",
    'weir_tasks_total{%s,outcome="done"} 2',
    'weir_tasks_total{%s,outcome="failed"} 1',
    "weir_task_retries_total{%s} 1",
    'weir_task_run_seconds_bucket{%s,le="+Inf"} 4',
    "weir_task_wait_seconds_count{%s} 6",
  } do
    lu.assertStrContains(metrics, "\n" .. line:format(queue) .. "\n")
  end
end

function TestMetrics.test_series_stay_bounded()
  local child, url = serve()
  local function series_after(count)
    ask(
      child,
      ("(function() for i = 1, %d do weir.queue({ name = math.random() }):push({ type, key = i }, 1):await() end end)()"):format(
        count
      )
    )
    local metrics = http.get(url .. "/metrics").body
    assert_clean(metrics)
    return select(2, metrics:gsub("\n", ""))
  end
  lu.assertEquals(series_after(100), series_after(20000))
end

function TestMetrics.test_prometheus_scrapes_a_run_with_a_store()
  local directory = fs.tempdir()
  local _, url =
    serve(("local store = weir.jobs.open %q store:queue('mail'):push 'a' "):format(directory .. "/db") .. WORKFLOW)
  local job = "{ job_name: weir, scrape_interval: 200ms, static_configs: [{ targets: ['%s'] }] }"
  fs.write(directory .. "/config", ("scrape_configs: [%s]"):format(job:format(url:match "//(.*)")))
  local address = "127.0.0.1:" .. command.free_port()
  local _ <close> = command.launch {
    "prometheus",
    "--config.file=" .. directory .. "/config",
    "--storage.tsdb.path=" .. directory .. "/data",
    "--web.listen-address=" .. address,
  }
  local query = { query = 'sum(weir_tasks_waiting) * 10 + sum(weir_stored_jobs{queue="mail"})' }
  local value = command.eventually(
    function()
      return http.get("http://" .. address .. "/api/v1/query", { query = query }):json().data.result[1].value[2]
    end
  )
  lu.assertEquals(value, "31")
  assert_clean(http.get(url .. "/metrics").body)
end

function TestMetrics.test_no_stored_queue_is_left_out()
  local source = "local store = weir.jobs.open %q for i = 1, 503 do store:queue(tostring(1000 + i)):push 'a' end "
  local _, url = serve(source:format(fs.tempdir() .. "/db") .. WORKFLOW, "--sync", "normal")
  local other = '",queue="(other)",state="waiting"} 3\n'
  local metrics = command.eventually(function()
    local body = http.get(url .. "/metrics").body
    return body:find(other, 1, true) and body
  end)
  assert_clean(metrics)
  lu.assertEquals(select(2, metrics:gsub('state="waiting"} 1\n', "")), 500)
end

TestAccess = {}

function TestAccess.test_only_metrics_and_health_are_open()
  local _, url, token = serve()
  lu.assertEquals({ status("GET", url .. "/healthz"), status("HEAD", url .. "/metrics") }, { 200, 200 })
  for _, path in ipairs { "/", "/api/state", "/other", "/metrics/../api/state%00" } do
    lu.assertEquals(
      { status("GET", url .. path), status("GET", url .. path .. "?token=" .. token:reverse()) },
      { 403, 403 }
    )
  end
  lu.assertEquals(
    { status("GET", url .. "/?token=" .. token), status("GET", url .. "/other?token=" .. token) },
    { 200, 404 }
  )
end

function TestAccess.test_a_change_needs_the_token_a_post_and_no_foreign_origin()
  local child, url, token = serve()
  local bearer = { authorization = "Bearer " .. token }
  local state = http.get(url .. "/api/state", { headers = bearer }):json()
  local queue = ("%s/api/queues/%d/"):format(url, state.queues[1].id)
  lu.assertEquals(
    { status("POST", queue .. "limit?value=4"), status("GET", queue .. "limit?value=4", bearer) },
    { 403, 405 }
  )
  for _, origin in ipairs { "http://example.org", "null", url .. "0" } do
    lu.assertEquals(
      status("POST", queue .. "limit?value=4", { authorization = bearer.authorization, origin = origin }),
      403
    )
  end
  for _, value in ipairs { "0", "-1", "1.5", "1e3", "", ("9"):rep(30) } do
    lu.assertEquals(status("POST", queue .. "limit?value=" .. value, bearer), 400)
  end
  lu.assertEquals(
    { status("POST", queue .. "close", bearer), status("POST", url .. "/api/tasks/999/cancel", bearer) },
    { 404, 404 }
  )
  lu.assertEquals({ status("POST", url .. "/api/tasks/1/cancel", bearer), ask(child, "q:limit()") }, { 409, "2" })
  lu.assertEquals(status("POST", queue .. "limit?value=4", { authorization = bearer.authorization, origin = url }), 204)
  lu.assertEquals(status("POST", ("%s/api/tasks/%d/cancel"):format(url, state.tasks[2].id), bearer), 204)
  lu.assertEquals(ask(child, "q:stats().running, q:stats().cancelled"), "4\t1")
end

function TestAccess.test_bad_requests_about_a_store_change_nothing()
  local source = "store = weir.jobs.open %q store:queue('mail'):push 'a' "
  local path = fs.tempdir() .. "/db"
  local _, url, token = serve(source:format(path) .. WORKFLOW)
  local headers = { ["x-weir-token"] = token, origin = "https://a-proxy.example" }
  local function answer(method, route, body)
    local request = { method = method, url = url .. "/api/stores/1/" .. route, headers = headers, body = body }
    request.check = false
    local response = http.request(request)
    return response.status .. " " .. response.body
  end
  command.eventually(function() return answer("GET", "job?queue=mail&job=1"):find "^200" end)
  for _, case in ipairs {
    { "404 there is no such queue", "GET", "jobs?queue=other" },
    { "404 there is no such queue", "POST", "pause" },
    { "404 job 2 is not kept", "GET", "job?queue=mail&job=2" },
    { "400 expected the id of a job", "POST", "cancel?queue=mail&job=one" },
    { "400 expected one of the states", "GET", "jobs?state=lost" },
    { "400 an id is a whole number", "GET", "jobs?field=id&text=one" },
    { "400 that is no cursor", "GET", "groups?cursor=7" },
    { "405 this takes POST", "GET", "cancel?queue=mail&job=1" },
    { "409 job 1 cannot be retried: it is waiting", "POST", "retry?queue=mail&job=1" },
    { "409 the run has restarted", "POST", "cancel?queue=mail&job=1&run=earlier" },
    { "400 bad event name", "POST", "send?queue=mail&job=1", "true" },
    { "400 the event's value cannot be null", "POST", "send?queue=mail&job=1&name=go", "null" },
    { "413 a value may have up to 64 KiB", "POST", "send?queue=mail&job=1&name=go", ("1"):rep(70000) },
  } do
    lu.assertEquals(answer(table.unpack(case, 2)):sub(1, #case[1]), case[1])
  end
  local stats = weir.json.decode(weir.capture { command.weir, "jobs", path, "stats", "--json" })
  lu.assertEquals({ stats.mail.waiting, stats.mail.paused, stats.other }, { 1, false, nil })
end

function TestAccess.test_a_chosen_token()
  local result = command.run({ "--listen", "localhost:0", "-e", "" }, { env = { WEIR_TOKEN = "a b" } })
  lu.assertStrMatches(expect(result, 0).stderr, "weir: dashboard at http://localhost:%d+/%?token=a%%20b\n")
end

function TestAccess.test_it_binds_to_the_loopback_and_takes_the_chosen_token()
  local line = "WEIR_TOKEN=chosen exec \"$0\" --listen 0 -e \"require('weir.fs').lines('-')()\" 2>&1"
  local child <close> = command.launch { "/bin/sh", "-c", line, command.weir }
  local url, port = child:next_line():match "(http://127%.0%.0%.1:(%d+))/"
  lu.assertEquals({ status("GET", url .. "/?token=chosen"), status("GET", url .. "/?token=other") }, { 200, 403 })
  lu.assertStrContains(fs.read "/proc/net/tcp", (" 0100007F:%04X 00000000:0000 0A "):format(port))
end

function TestAccess.test_bad_addresses()
  local _, url = serve()
  local port = url:match "%d+$"
  expect(
    script("print 'ran'", "--listen", port),
    1,
    "",
    ("weir: cannot listen on 127.0.0.1:%s: Address already in use\n"):format(port)
  )
  for _, address in ipairs { "", "host", "70000", "host:", "-1" } do
    lu.assertStrContains(expect(script("", "--listen=" .. address), 2).stderr, "bad --listen")
  end
end

function TestAccess.test_slow_and_oversized_requests_hold_up_nothing()
  local child, url = serve()
  local clients <close> = command.launch { "python3", "tests/support/slow_clients.py", url:match "%d+$" }
  clients:expect "431 413 413"
  clients:expect "holding"
  lu.assertEquals({ status("GET", url .. "/healthz"), ask(child, "#q") }, { 200, "5" })
end

TestLife = {}

function TestLife.test_it_neither_keeps_a_run_alive_nor_hides_a_deadlock()
  lu.assertStrContains(expect(script("weir.channel():receive()", "--listen", "0"), 1).stderr, "deadlock")
  local source = ("local store = weir.jobs.open %q weir.sleep '30d' print(weir.now()) weir.channel():receive()"):format(
    fs.tempdir() .. "/db"
  )
  lu.assertStrContains(expect(script(source, "--listen", "0", "--virtual-time"), 1, "2592000.0\n").stderr, "deadlock")
end

function TestLife.test_a_pause_from_the_dashboard_is_no_deadlock()
  local child, url, token = serve [[
    weir.limit(1)
    weir.push(weir.fs.lines "-")
    local second = weir.push(print, "resumed")
    print "ready" io.flush()
    second:await()
  ]]
  local function act(action)
    lu.assertEquals(status("POST", ("%s/api/queues/1/%s?token=%s"):format(url, action, token)), 204)
  end
  act "pause"
  child:send "the first may end"
  command.eventually(function() return http.get(url .. "/api/state?token=" .. token):json().queues[1].done == 1 end)
  act "resume"
  expect(child:finish(), 0, "resumed\n")
end

function TestLife.test_it_answers_during_a_flood()
  local _, url = serve "print 'ready' io.flush() while true do weir.push(os.clock) end"
  lu.assertEquals(status("GET", url .. "/metrics"), 200)
end

suite.run()
