-- A private PostgreSQL on 127.0.0.1, which ends with the task that started it. The user `weir` needs no password, and
-- any other does.
local command = require "support.command"
local weir = require "weir"

local fs = weir.fs

local Postgres = {}
Postgres.__index = Postgres

local IS_ROOT = weir.capture({ "id", "-u" }):find "^0\n" ~= nil

---The words that run one of the server's programs, which Debian keeps off the path and which refuse to run as root.
local function program(name, ...)
  local path = table.remove(fs.glob("/usr/lib/postgresql/*/bin/" .. name)) or name
  if not IS_ROOT then return { path, ... } end
  return { "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "--chdir=/", path, ... }
end

---Runs SQL with psql, by default in the first database, and returns what it prints.
function Postgres:psql(sql, url)
  local words = { "psql", "-XAtq", "-v", "ON_ERROR_STOP=1", "-c", sql, url or self.url }
  return (weir.capture(words, { stderr = "capture" }):gsub("\n$", ""))
end

---Writes a file that only the server can read into its directory, where settings such as ssl_key_file look for it.
function Postgres:add_file(name, text)
  local path = self.directory .. "/" .. name
  fs.write(path, text)
  weir.run { "chmod", "600", path }
  if IS_ROOT then weir.run { "chown", "nobody", path } end
end

---Starts the server. After `kill` it comes back with the same port and data.
function Postgres:start()
  local words = program("postgres", "-D", self.directory, "-h", "127.0.0.1", "-p", self.port, "-k", "")
  for _, setting in ipairs {
    "fsync=off",
    "shared_buffers=32MB",
    "dynamic_shared_memory_type=mmap",
    table.unpack(self.settings),
  } do
    table.insert(words, "--" .. setting)
  end
  self.process = command.launch { "/bin/sh", "-c", 'exec "$@" 2>&1', "sh", table.unpack(words) }
  repeat
  until self.process:next_line():find "ready to accept"
end

---Ends all of its processes at once, with no checkpoint, so the next start recovers as from a crash. SIGKILL would leave
---the sessions running, since each is a process group of its own.
function Postgres:kill()
  if self.process.task.state == "running" then self.process:signal "QUIT" end
  self.process:finish()
end

---The URL of a database that has not been used yet.
function Postgres:new_url()
  self.databases = self.databases + 1
  self:psql(("CREATE DATABASE test%d"):format(self.databases))
  return (self.url:gsub("postgres$", "test" .. self.databases))
end

---The arguments are further settings, such as "max_connections=5".
return function(...)
  local home = fs.tempdir()
  local self = { port = command.free_port(), directory = home .. "/data", settings = { ... }, databases = 0 }
  self.url = ("postgres://weir@127.0.0.1:%d/postgres"):format(self.port)
  setmetatable(self, Postgres)
  if IS_ROOT then weir.run { "chown", "nobody", home } end
  local initdb = program("initdb", "-D", self.directory, "-U", "weir", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
  weir.run(initdb, { stdout = "discard" })
  self:add_file("pg_hba.conf", "host all weir 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256\n")
  weir.defer(function()
    if self.process then self:kill() end
  end)
  self:start()
  return self
end
