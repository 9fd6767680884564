-- Connections and handles that weir.http keeps from one request to the next.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

-- It echoes a connection's first body, and hangs up on its second, as a server does whose patience has just ended.
local SERVER = [[
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
class Handler(BaseHTTPRequestHandler):
    protocol_version, answered = "HTTP/1.1", False
    def do_PUT(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.answered:
            print("hung up", flush=True)
            self.close_connection = True
            return
        self.answered = True
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))
ThreadingHTTPServer.request_queue_size = 256
server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
]]

TestReuse = {}

function TestReuse.test_a_file_is_sent_again_from_its_start_if_a_kept_connection_dies()
  local server <close> = command.launch { "python3", "-c", SERVER }
  local url, path = "http://127.0.0.1:" .. server:next_line(), weir.fs.tempdir() .. "/body"
  weir.fs.write(path, "from a file")
  lu.assertEquals(weir.http.put(url, { body = "first" }).body, "first")
  lu.assertEquals(weir.http.put(url, { body = { file = path } }).body, "from a file")
  server:expect "hung up"
end

function TestReuse.test_more_requests_at_once_than_handles_are_kept()
  local server <close> = command.launch { "python3", "-c", SERVER }
  local url, bodies = "http://127.0.0.1:" .. server:next_line(), {}
  for i = 1, 80 do
    bodies[i] = tostring(i)
  end
  local function echo(body) return weir.http.put(url, { body = body }).body end
  lu.assertEquals(weir.queue({ limit = #bodies }):map(bodies, echo), bodies)
end

suite.run()
