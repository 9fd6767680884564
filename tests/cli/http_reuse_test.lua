-- Connections and handles that weir.http keeps from one request to the next.
local command = require "support.command"
local lu = require "luaunit"
local serve = require("support.http").serve
local suite = require "support.suite"
local weir = require "weir"

-- This server echoes a connection's first body, and hangs up on its second, as a server does whose idle time is just up.
-- It answers only once as many requests are open as its argument says, so that none of those can share a connection.
local SERVER = [[
import sys, threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
together = threading.Barrier(int(sys.argv[1]))
class Handler(BaseHTTPRequestHandler):
    protocol_version, answered = "HTTP/1.1", False
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.answered:
            print("hung up", flush=True)
            self.close_connection = True
            return
        self.answered = True
        together.wait()
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
    do_POST = do_PATCH = do_PUT
ThreadingHTTPServer.request_queue_size = 256
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
]]

local function echo(url, body) return weir.http.put(url, { body = body }).body end

local function echo_at_once(url, count)
  local bodies = {}
  for i = 1, count do
    bodies[i] = tostring(i)
  end
  lu.assertEquals(weir.queue({ limit = count }):map(bodies, function(body) return echo(url, body) end), bodies)
end

TestReuse = {}

function TestReuse.test_a_file_is_sent_again_from_its_start_if_a_kept_connection_dies()
  local server <close> = command.launch { "python3", "-c", SERVER, "1" }
  local url, path = "http://127.0.0.1:" .. server:next_line(), weir.fs.tempdir() .. "/body"
  weir.fs.write(path, "from a file")
  lu.assertEquals(echo(url, "first"), "first")
  lu.assertEquals(echo(url, { file = path }), "from a file")
  server:expect "hung up"
end

function TestReuse.test_a_request_that_is_not_idempotent_is_sent_once_unless_it_has_a_key()
  local server <close> = command.launch { "python3", "-c", SERVER, "1" }
  local url = "http://127.0.0.1:" .. server:next_line()
  for _, send in ipairs { weir.http.post, weir.http.patch } do
    send(url)
    local err = suite.raises("io", send, url)
    lu.assertStrContains(err.message, "the server may have carried the request out")
    lu.assertTrue(err.retryable)
  end
  weir.http.post(url)
  local keyed = { multipart = { a = "again" }, headers = { ["Idempotency-Key"] = "k" } }
  lu.assertStrContains(weir.http.post(url, keyed).body, "\r\nagain\r\n")
end

function TestReuse.test_more_requests_at_once_than_handles_are_kept()
  local server <close> = command.launch { "python3", "-c", SERVER, "80" }
  echo_at_once("http://127.0.0.1:" .. server:next_line(), 80)
end

function TestReuse.test_too_many_kept_connections_that_die_are_a_retryable_error()
  local server <close> = command.launch { "python3", "-c", SERVER, "10" }
  local url = "http://127.0.0.1:" .. server:next_line()
  echo_at_once(url, 10)
  local ok, err = pcall(echo, url, "again")
  lu.assertFalse(ok)
  lu.assertEquals({ err.kind, err.retryable }, { "io", true })
end

function TestReuse.test_the_descriptors_of_closed_connections_can_serve_commands()
  local url = serve() .. "/bytes?size=1"
  local source = [[
    local function get(_, headers) return #weir.http.get(%q, { headers = headers }).body end
    local q = weir.queue { limit = 4 }
    q:map({ 1, 2, 3, 4 }, get)
    q:map({ 1, 2, 3, 4 }, function(item) return get(item, { connection = "close" }) end)
    print(table.concat(q:map({ "echo a", "echo b", "echo c" }, weir.capture)) .. get())
  ]]
  command.expect(command.script(source:format(url)), 0, "a\nb\nc\n1\n", "")
end

function TestReuse.test_slow_new_connections_do_not_squeeze_two_windows_of_a_quota_together()
  local url, q = serve() .. "/arrival?delay=0.05", weir.queue { limit = 10, quota = "10/s" }
  local seen = q:map({ string.byte(("x"):rep(25), 1, -1) }, function() return weir.http.get(url):json() end)
  lu.assertTrue(math.max(table.unpack(seen)) <= 10)
end

suite.run()
