-- weir.http against a real server, with TLS and HTTP/2.
local command = require "support.command"
local lu = require "luaunit"
local nginx = require "support.nginx"
local suite = require "support.suite"
local weir = require "weir"

local PROTOCOL = "location = /protocol { return 200 $server_protocol; }"

---The set of the bodies of `count` requests, 16 at a time.
local function answers(count, client, options)
  local bodies, q = {}, weir.queue { limit = 16 }
  for _ = 1, count do
    q:push(function() bodies[client:request(options).body] = true end)
  end
  q:wait()
  return bodies
end

TestNginx = {}

function TestNginx.test_http_2_carries_compressed_bodies_ranges_uploads_and_statuses()
  local server <close> = nginx.start(PROTOCOL .. "gzip on; gzip_types *; dav_methods PUT; client_max_body_size 0;")
  local api, text = server.client, ("a line\n"):rep(300000)
  lu.assertEquals(api:get("protocol").body, "HTTP/2.0")
  weir.fs.write(server.root .. "/original", text)
  lu.assertEquals(api:put("copy", { body = { file = server.root .. "/original" } }).status, 201)
  local whole = api:get "copy"
  lu.assertEquals({ whole.headers["content-encoding"], whole.body == text }, { "gzip", true })
  lu.assertEquals(api:get("copy", { headers = { range = "bytes=2-5" } }).body, "line")
  lu.assertEquals(api:get("copy", { save = server.root .. "/saved" }).headers["content-encoding"], "gzip")
  lu.assertTrue(weir.fs.read(server.root .. "/saved") == text)
  lu.assertEquals(suite.raises("http", api.get, api, "absent").status, 404)
end

function TestNginx.test_no_request_fails_because_the_server_renews_its_connections()
  local server <close> = nginx.start(PROTOCOL .. "keepalive_requests 100;")
  local keyed = { method = "POST", url = "protocol", headers = { ["idempotency-key"] = "k" } }
  lu.assertEquals(answers(500, server.client, keyed), { ["HTTP/2.0"] = true })
  lu.assertEquals(answers(500, server.client, { method = "POST", url = "protocol" }), { ["HTTP/1.1"] = true })
end

function TestNginx.test_no_request_goes_into_a_connection_that_the_server_has_closed()
  local server <close> = nginx.start(PROTOCOL .. "keepalive_timeout 200ms; location = /open { stub_status; }")
  local watcher = { "-e", "print(require('weir').http.get(os.getenv 'URL').body)" }
  local env = { URL = server.url .. "/open", SSL_CERT_FILE = server.certificate }
  for method, protocol in pairs { GET = "HTTP/2.0", POST = "HTTP/1.1" } do
    answers(16, server.client, { method = method, url = "protocol" })
    command.eventually(function() return command.run(watcher, { env = env }).stdout:find "connections: 1 " end)
    lu.assertEquals(answers(1, server.client, { method = method, url = "protocol" }), { [protocol] = true })
  end
end

suite.run()
