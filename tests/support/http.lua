-- What the tests of weir.http share.
local weir = require "weir"

local support = {}

---Starts server.py for as long as the test lasts, and returns its address. It takes a certificate and a key.
function support.serve(...)
  local port = weir.channel(1)
  local words = { "python3", "tests/support/server.py", ... }
  local task = weir.spawn(weir.run, words, { stdout = function(line) port:send(line) end })
  weir.defer(function()
    task:cancel()
    task:result()
  end)
  return (... and "https" or "http") .. "://127.0.0.1:" .. weir.timeout("1m", port.receive, port)
end

---Returns the paths of a new certificate and its key.
function support.certify(address)
  local root = weir.fs.tempdir()
  local make =
    "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:%s -keyout key -out certificate"
  weir.run(make:format(address), { cwd = root, stderr = "discard" })
  return root .. "/certificate", root .. "/key"
end

---Has the server send these bytes back as the body, with `reply` as the status (`code`) and headers.
function support.mirror(site, bytes, reply, options)
  options = options or {}
  options.body, options.query = bytes, reply
  return weir.http.post(site .. "/mirror", options)
end

return support
