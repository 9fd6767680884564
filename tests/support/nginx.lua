-- A real nginx on loopback, with TLS and HTTP/2.
local certify = require("support.http").certify
local command = require "support.command"
local weir = require "weir"

local CONFIGURATION = [[
daemon off; master_process off; pid nginx.pid; events {}
http {
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  access_log off;
  server { listen 127.0.0.1:%d ssl http2; ssl_certificate certificate; ssl_certificate_key key; root .; %s }
}]]

local nginx = {}

---Starts a server with these directives. It has a `url`, a `certificate`, the `root` of its files, and a `client` for
---it. As a <close> variable it is killed.
function nginx.start(directives)
  local certificate, port = certify "127.0.0.1", command.free_port()
  local root = certificate:match "(.*)/"
  weir.fs.write(root .. "/nginx.conf", CONFIGURATION:format(port, directives))
  local path = "PATH=" .. os.getenv "PATH" .. ":/usr/sbin"
  local self = command.launch { "env", path, "nginx", "-p", root, "-c", "nginx.conf", "-e", "stderr" }
  self.url, self.certificate, self.root = "https://127.0.0.1:" .. port, certificate, root
  self.client = weir.http.client { base = self.url, ca_file = certificate }
  command.eventually(function() return weir.fs.stat(root .. "/nginx.pid") end) -- it is written after the listening
  return self
end

return nginx
