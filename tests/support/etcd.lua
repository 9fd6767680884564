-- Real etcd clusters on loopback, and a proxy that misbehaves in front of one.
local command = require "support.command"
local weir = require "weir"

local etcd = {}

local Cluster = {}
Cluster.__index = Cluster

---A request that goes around weir.etcd.
function etcd.post(url, path, request)
  return weir.timeout("5s", weir.http.post, url .. "/v3/" .. path, { json = request or {} }):json()
end

local function free_urls(count)
  local source = [[import socket, sys
sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(int(sys.argv[1]))]
for each in sockets: print(each.getsockname()[1])]]
  local urls = {}
  for port in weir.capture({ "python3", "-c", source, count }):gmatch "%d+" do
    table.insert(urls, "http://127.0.0.1:" .. port)
  end
  return urls
end

---Starts the members and waits until they serve. As a <close> variable they are killed.
function etcd.start(size)
  local root, free, peers = weir.fs.tempdir(), free_urls(2 * size), {}
  local self = setmetatable({ urls = { table.unpack(free, 1, size) }, members = {} }, Cluster)
  for i = 1, size do
    peers[i] = ("m%d=%s"):format(i, free[size + i])
  end
  local election_ms = size == 1 and 50 or 500 -- even a lone member waits this long to elect itself
  for i, url in ipairs(self.urls) do
    -- stylua: ignore
    self.members[url] = command.launch {
      "etcd", "--name", "m" .. i, "--data-dir", root .. "/m" .. i, "--initial-cluster", table.concat(peers, ","),
      "--listen-client-urls", url, "--advertise-client-urls", url,
      "--listen-peer-urls", free[size + i], "--initial-advertise-peer-urls", free[size + i],
      "--heartbeat-interval", election_ms // 10, "--election-timeout", election_ms,
      "--unsafe-no-fsync", "--bcrypt-cost", 4, "--logger", "zap", "--log-level", "error",
    }
  end
  self.url = self.urls[1]
  for _, url in ipairs(self.urls) do
    command.eventually(function() return etcd.post(url, "kv/range", { key = "AA==" }) end)
  end
  return self
end

---The URLs, beginning with that of the member whose loss hurts most: etcd's own leader.
function Cluster:leader_first()
  return command.eventually(function()
    for i, url in ipairs(self.urls) do
      local status = etcd.post(url, "maintenance/status")
      if status.leader == status.header.member_id then
        local urls = { table.unpack(self.urls) }
        urls[1], urls[i] = url, urls[1]
        return urls
      end
    end
  end)
end

function Cluster:__close()
  for _, member in pairs(self.members) do
    weir.shield(member.kill, member)
  end
end

local PROXY = [[
import http.client, http.server, itertools, sys
target, fault = sys.argv[1:]
requests = itertools.count()

class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1" if fault == "lose reply" else "HTTP/1.0"
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        member = http.client.HTTPConnection(target[len("http://"):])
        def forward():
            member.request("POST", self.path, body)
            return member.getresponse()
        if fault == "drop every other" and next(requests) % 2 == 0:
            self.connection.shutdown(2)
        elif self.path != "/v3/kv/txn":
            reply = forward()
            text = reply.read()
            self.send_response(reply.status)
            self.send_header("Content-Length", len(text))
            self.end_headers()
            self.wfile.write(text)
        elif fault == "lose reply":
            forward()
            print("forwarded", flush=True)
            input()
            self.close_connection = True
        else:
            self.connection.shutdown(2)
            input()
            forward()
            print("forwarded", flush=True)

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
]]

---Passes requests on, but upsets transactions. With "lose reply" it forwards one, and hangs up once it is sent a line.
---That is on a kept connection, where libcurl would send the transaction again if it were let.
---With "deliver late" it hangs up, and forwards once it is sent a line. Either way it prints "forwarded".
---With "drop every other" it hangs up on every second request of any kind.
function etcd.proxy(url, fault)
  local proxy = command.launch { "python3", "-c", PROXY, url, fault }
  proxy.url = proxy:next_line()
  return proxy
end

local SCRIPTED = [[
import http.server, json, sys
replies = json.loads(sys.argv[1])

class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        path = self.path[len("/v3/"):]
        sys.stdout.write(f"{path} {self.rfile.read(int(self.headers['content-length'])).decode()}\n")
        sys.stdout.flush()
        status, body = replies[path].pop(0) if replies[path][1:] else replies[path][0]
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())

server = http.server.HTTPServer(("127.0.0.1", 0), Handler)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
]]

---Stands in for what a real member cannot be made to do. For each path it has a list of { status, body }, which it
---gives in turn, and the last of them from then on.
function etcd.scripted(replies)
  local member = command.launch { "python3", "-c", SCRIPTED, weir.json.encode(replies) }
  member.url = member:next_line()
  function member:await_request(path)
    while true do
      local asked, body = self:next_line():match "^(%S+) (.*)"
      if asked == path then return weir.json.decode(body) end
    end
  end
  return member
end

function etcd.refusing_url() return free_urls(1)[1] end

return etcd
