local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"
local http_support = require "support.http"

local fs, http, raises, refuses = weir.fs, weir.http, suite.raises, suite.refuses
local certify, serve = http_support.certify, http_support.serve

TestRequests = {}

function TestRequests.test_methods_headers_and_bodies_on_one_connection()
  local site, path = serve(), fs.tempdir() .. "/body"
  fs.write(path, "from a file")
  local response = http.get(
    site .. "/echo?a=1#part",
    { query = { q = "é &", list = { 1, 2 } }, headers = { ["X-Key"] = 5, empty = "" } }
  )
  local first = response:json()
  lu.assertEquals({ response.status, response.headers["x-twice"], response.url }, { 200, "a, b c", site .. first.path })
  lu.assertEquals(
    { first.path, first.headers["x-key"], first.headers.empty },
    { "/echo?a=1&list=1&list=2&q=%C3%A9%20%26", "5", "" }
  )
  for _, case in ipairs {
    { "post", { json = { a = 1 } }, '{"a":1}', "application/json" },
    { "put", { form = { a = "b c" } }, "a=b%20c", "application/x-www-form-urlencoded" },
    { "patch", { body = "a\0b" }, "a\0b" },
    { "post", { body = { file = path } }, "from a file" },
    { "post", {}, "" },
    { "delete", {}, "" },
  } do
    local echo = http[case[1]](site .. "/echo", case[2]):json()
    lu.assertEquals(
      { echo.method, echo.body, echo.headers["content-type"], echo.port },
      { case[1]:upper(), case[3], case[4], first.port }
    )
  end
  lu.assertEquals(http.request({ method = "head", url = site .. "/echo" }).body, "")
  lu.assertEquals(raises("io", http.put, site, { body = { file = "/absent" } }).code, "ENOENT")
end

function TestRequests.test_statuses()
  local site = serve()
  local function verdict(query)
    local err = raises("http", http.get, site .. "/status?" .. query)
    return { err.status, err.retryable, err.overload or false, err.retry_after }
  end
  lu.assertEquals(
    { verdict "code=404", verdict "code=408", verdict "code=500" },
    { { 404, false, false }, { 408, true, false }, { 500, true, false } }
  )
  lu.assertEquals(
    { verdict "code=429&retry=7", verdict "code=503&retry=junk" },
    { { 429, true, true, 7 }, { 503, true, true } }
  )
  lu.assertEquals(
    { verdict "code=404&retry=7", verdict "code=500&retry=7", verdict "code=429&retry=1800000000" },
    { { 404, false, false }, { 500, true, false }, { 429, true, true, 86400 } }
  )
  lu.assertAlmostEquals(verdict("code=503&retry=date")[4], 30, 1)
  local err = raises("http", http.get, site:gsub("//", "//me:secret@") .. "/status?code=400")
  local message = "GET " .. site:gsub("//", "//***@") .. "/status?***: status 400: reason"
  lu.assertEquals({ err.message, err.response.body }, { message, "reason" })
  lu.assertEquals(http.get(site .. "/status?code=404", { check = false }).status, 404)
end

function TestRequests.test_redirects()
  local site, other = serve(), serve()
  local function via(code, to)
    local headers = { ["x-api-key"] = "secret", ["accept-language"] = "fr" }
    local echo =
      http.post(site .. "/status", { query = { code = code, to = to }, body = "text", headers = headers }):json()
    return { echo.method, echo.body, echo.headers["accept-language"], echo.headers["x-api-key"] }
  end
  lu.assertEquals(
    { via(302, "/echo"), via(307, "echo") },
    { { "GET", "", "fr", "secret" }, { "POST", "text", "fr", "secret" } }
  )
  lu.assertEquals(via(308, other .. "/echo"), { "POST", "text", "fr" })
  lu.assertStrContains(raises("http", via, 307, "self").message, "more than 10 redirects")
  lu.assertFalse(raises("http", via, 302, "file:///etc/passwd").retryable)
  lu.assertEquals(http.get(site .. "/status?code=301&to=/echo", { redirects = 0 }).status, 301)
end

function TestRequests.test_broken_responses_leave_no_file_and_cancelling_hangs_up()
  local site, root = serve(), fs.tempdir()
  for _, options in ipairs { { idle_timeout = 0.2 }, { idle_timeout = 0.2, save = root .. "/file" } } do
    lu.assertTrue(raises("timeout", http.get, site .. "/broken?how=stall", options).retryable)
    options.idle_timeout = nil
    lu.assertTrue(raises("io", http.get, site .. "/broken?how=reset", options).retryable)
    lu.assertTrue(raises("io", http.get, site .. "/broken?how=cut", options).retryable)
    lu.assertTrue(raises("io", http.get, site .. "/broken?how=head", options).retryable)
    raises("http", http.get, site .. "/absent", options)
  end
  local function give_up() weir.current():cancel() end
  local task = weir.spawn(http.get, site .. "/broken?how=stall", { save = root .. "/file", on_data = give_up })
  raises("cancelled", task.await, task)
  lu.assertEquals(fs.list(root), {})
  weir.timeout("30s", function()
    while http.get(site .. "/counts"):json().hangups < 3 do
      weir.sleep "10ms"
    end
  end)
end

function TestRequests.test_large_bodies()
  local site, path = serve(), fs.tempdir() .. "/file"
  lu.assertEquals(#http.get(site .. "/gzip?size=3000000").body, 3000000)
  lu.assertFalse(raises("memory", http.get, site .. "/gzip?size=3000000", { max_body = "1M" }).retryable)
  raises("memory", http.get, site .. "/bytes?size=3000000", { max_body = "1M", on_data = type })
  local source = ([[local got = 0
    weir.http.get("SITE/bytes?size=80000000", { save = %q, on_data = function(chunk) got = got + #chunk end })
    print(got, weir.http.put("SITE/echo", { body = { file = %q } }):json().size)
    print(select(2, pcall(weir.http.get, "SITE/bytes?size=20000000")).kind)]]):format(path, path)
  command.expect(command.script(source:gsub("SITE", site) .. "", "--memory", "8M"), 0, "80000000\t80000000\nmemory\n")
end

function TestRequests.test_tls_is_verified()
  local certificate, key = certify "127.0.0.1"
  local site = serve(certificate, key)
  lu.assertEquals(http.get(site .. "/echo", { ca_file = certificate }).status, 200)
  lu.assertFalse(raises("io", http.get, site .. "/echo").retryable)
  certificate, key = certify "127.0.0.2"
  lu.assertFalse(raises("io", http.get, serve(certificate, key) .. "/echo", { ca_file = certificate }).retryable)
end

function TestRequests.test_ssl_cert_file_names_certificates_to_trust()
  local certificate, key = certify "127.0.0.1"
  local source = ("print(require('weir').http.get('%s/echo').status)"):format(serve(certificate, key))
  command.expect(command.run({ "-e", source }, { env = { SSL_CERT_FILE = certificate } }), 0, "200\n")
end

function TestRequests.test_a_child_inherits_no_socket()
  local source =
    [[local function sockets() return select(2, weir.capture("ls -l /proc/self/fd/"):gsub("socket:", "")) end
    local before = sockets()
    weir.http.get "SITE/echo"
    print(sockets() - before)]]
  command.expect(command.script(source:gsub("SITE", serve()) .. ""), 0, "0\n")
end

function TestRequests.test_a_proxy_that_refuses_a_tunnel_is_retried_as_its_status_says()
  local source = [[for _, status in ipairs { 403, 407, 429, 502 } do
    print(select(2, pcall(require("weir").http.get, "https://127.0.0.1:" .. status)).retryable) end]]
  local env = { https_proxy = serve(), no_proxy = false, NO_PROXY = false }
  command.expect(command.run({ "-e", source }, { env = env }), 0, "false\nfalse\ntrue\ntrue\n")
end

function TestRequests.test_floats_keep_their_digits()
  local values = { a = 1700000000.123456, b = 0.1, c = 2.0 }
  local echo = http.post(serve() .. "/echo", { query = values, form = values, headers = values }):json()
  local expected = "a=1700000000.123456&b=0.1&c=2.0"
  lu.assertEquals({ echo.path, echo.body, echo.headers.a }, { "/echo?" .. expected, expected, "1700000000.123456" })
end

function TestRequests.test_bad_json_names_the_url_and_the_status()
  local site = serve()
  local response = http.get(site .. "/status?code=202")
  local err = raises("parse", response.json, response)
  lu.assertStrContains(err.message, site .. "/status?***: status 202: bad JSON at line 1")
  lu.assertEquals({ err.status, err.line }, { 202, 1 })
  refuses("that was streamed", response.json, http.get(site .. "/echo", { on_data = type }))
end

function TestRequests.test_proxies_come_from_the_environment()
  local source = "io.write(require('weir').http.get('http://127.0.0.1:1/echo'):json().path)"
  command.expect(
    command.run({ "-e", source }, { env = { http_proxy = serve(), no_proxy = false, NO_PROXY = false } }),
    0,
    "http://127.0.0.1:1/echo"
  )
end

function TestRequests.test_misuse()
  local nowhere = "http://127.0.0.1:1/"
  refuses("no line break", http.get, nowhere, { headers = { a = "b\r\nc: d" } })
  refuses("bad header name", http.get, nowhere, { headers = { ["a: b"] = "c" } })
  refuses("bad method", http.request, { method = "GET / HTTP/1.0\r\n", url = nowhere })
  refuses("bad URL", http.get, "file:///etc/passwd")
  refuses("only one of", http.post, nowhere, { body = "", json = 1 })
  refuses("options of a job, not of a request", http.get, nowhere, { timeout = 3 })
  refuses("a table goes in `json` or `form`", http.post, nowhere, { body = { a = 1 } })
  refuses("did you mean 'headers'?", http.get, nowhere, { header = {} })
  lu.assertTrue(raises("io", http.get, nowhere).retryable)
end

function TestRequests.test_urls()
  local base = "https://example.org/a/b?q#f"
  lu.assertEquals(http.url "HTTP://Example.org:80/a/../b c?x=1#f", {
    scheme = "http",
    host = "example.org",
    port = 80,
    path = "/b%20c",
    query = "x=1",
    href = "http://example.org/b%20c?x=1",
  })
  lu.assertEquals(http.url("http://API:Pw@API/API@A").href, "http://API:Pw@api/API@A")
  lu.assertEquals(http.url("http://[FE80::1%25Eth0]:81/").href, "http://[fe80::1%25Eth0]:81/")
  for link, expected in pairs {
    ["../c"] = "/c",
    ["#top"] = "/a/b?q",
    ["?r"] = "/a/b?r",
    [" é\n"] = "/a/%C3%A9",
    ["//example.org"] = "/",
  } do
    lu.assertEquals(http.url(link, base).href:upper(), ("https://example.org" .. expected):upper())
  end
  lu.assertEquals({ http.url("mailto:a@b", base), http.url "/path", http.url "http://", (http.url "ftp://a/") }, {})
end

function TestRequests.test_another_origin_gets_only_the_harmless_headers()
  local site, other = serve(), serve()
  local headers = { ["User-Agent"] = "me", Accept = "text/plain", Authorization = "Bearer secret", Cookie = "a=b" }
  local response = http.get(site .. "/status", { query = { code = 302, to = other .. "/echo" }, headers = headers })
  local got = response:json().headers
  lu.assertEquals(
    { response.url, got["user-agent"], got.accept, got.authorization, got.cookie },
    { other .. "/echo", "me", "text/plain" }
  )
  lu.assertEquals({ http.head(site .. "/echo").status, http.head(site .. "/echo").body }, { 200, "" })
end

function TestRequests.test_a_redirect_keeps_a_range_and_what_describes_a_body_that_is_sent_again()
  local site, other = serve(), serve()
  local function via(code)
    local headers = { range = "bytes=5-", ["if-range"] = "tag", ["content-encoding"] = "gzip" }
    local options = { query = { code = code, to = other .. "/echo" }, headers = headers, body = "z" }
    local got = http.post(site .. "/status", options):json().headers
    return { got.range, got["if-range"], got["content-encoding"] }
  end
  lu.assertEquals({ via(307), via(303) }, { { "bytes=5-", "tag", "gzip" }, { "bytes=5-", "tag" } })
end

function TestRequests.test_a_retry_needs_no_glue_and_on_data_runs_in_the_calling_task()
  local site, me, pieces = serve(), weir.current(), {}
  local function attempts(code)
    local task = weir.spawn({ http.get, retry = { retries = 1, delay = 0 } }, site .. "/status?code=" .. code)
    task:result()
    return task.attempts
  end
  lu.assertEquals({ attempts(499), attempts(599) }, { 1, 2 })
  local function on_data(piece)
    weir.sleep "1ms"
    table.insert(pieces, weir.current() == me and piece)
  end
  http.get(site .. "/bytes?size=5", { on_data = on_data })
  lu.assertEquals(table.concat(pieces), "xxxxx")
end

function TestRequests.test_max_body_has_a_default()
  local err = raises("memory", http.get, serve() .. "/bytes?size=" .. (64 << 20) + 1)
  lu.assertStrContains(err.message, "max_body, 67108864 bytes")
end

function TestRequests.test_connect_timeout_bounds_a_handshake_that_gets_no_answer()
  local source =
    "import socket, sys; s = socket.create_server(('127.0.0.1', 0)); print(s.getsockname()[1], flush=True); sys.stdin.read()"
  local deaf <close> = command.launch { "python3", "-c", source }
  local err = raises(
    "timeout",
    weir.timeout,
    "20s",
    http.get,
    "https://127.0.0.1:" .. deaf:next_line(),
    { connect_timeout = "50ms" }
  )
  lu.assertTrue(err.retryable)
end

TestExamples = {}

function TestExamples.test_api_rows_keeps_to_the_quotas_and_the_order()
  local site, path, rows, expected = serve(), fs.tempdir() .. "/rows.csv", { "Text\n" }, {}
  for i = 1, 90 do
    rows[i + 1], expected[i] = ("ab"):rep(i) .. "\n", ('{"answer":"%s","row":%d}\n'):format(("AB"):rep(i), i)
  end
  fs.write(path, table.concat(rows))
  -- The server's window is shorter, by the time that a request may spend on its way.
  local result =
    command.run { "examples/api_rows.lua", path, site .. "/api?requests=40&tokens=1000&period=0.5", "40/s", "1000/s" }
  command.expect(result, 0, table.concat(expected), "")
  local counts = http.get(site .. "/counts"):json()
  lu.assertEquals({ counts.breaches, counts.calls }, { 0, 91 })
end

function TestExamples.test_api_rows_survives_a_kill_and_pays_for_no_finished_row_twice()
  local site, path, rows, expected = serve(), fs.tempdir() .. "/rows.csv", { "text\n" }, {}
  for i = 1, 1500 do
    rows[i + 1], expected[i] = ("row %d\n"):format(i), ('{"answer":"ROW %d","row":%d}\n'):format(i, i)
  end
  fs.write(path, table.concat(rows))
  local words = { "examples/api_rows.lua", path, site .. "/api?requests=9999&tokens=99999&period=1", "500/s", "9999/s" }
  local first <close> = command.launch { command.weir, table.unpack(words) }
  first:next_line()
  lu.assertEquals(first:kill().signal, 9)
  local _, kept = next(weir.json.decode(command.run({ "state", path .. ".db", "--json" }).stdout))
  local paid = http.get(site .. "/counts"):json().calls - 1 -- one was refused
  lu.assertTrue(kept > 0 and kept < 1500 and paid - kept <= 32)
  words[3] = serve() .. words[3]:match "/api.*"
  command.expect(command.run(words), 0, table.concat(expected))
  lu.assertEquals(http.get(words[3]:match "(.*)/api" .. "/counts"):json().calls - 1, 1500 - kept)
end

function TestExamples.test_crawl_visits_each_allowed_page_once()
  local site, lines = serve(), {}
  for line in command.expect(command.run { "examples/crawl.lua", site .. "/site/" }, 0, nil, "").stdout:gmatch "[^\n]+" do
    table.insert(lines, (line:gsub("http://[^/]*", "")))
  end
  table.sort(lines)
  lu.assertEquals(lines, { "200\t/site/", "200\t/site/a", "200\t/site/b?x=1&y=2", "404\t/site/gone" })
end

suite.run()
