-- A private redis-server on 127.0.0.1, which ends with the task that started it.
local command = require "support.command"
local weir = require "weir"

local Redis = {}
Redis.__index = Redis

---Runs redis-cli against it.
function Redis:cli(...)
  return (
    weir.capture({ "redis-cli", "-h", "127.0.0.1", "-p", self.port, ... }, { stderr = "discard" }):gsub("\n$", "")
  )
end

---Starts the server. After `kill` it comes back with the same port and data.
function Redis:start()
  -- stylua: ignore
  self.process = command.launch {
    "redis-server", "--bind", "127.0.0.1", "--port", self.port, "--dir", self.directory, "--save", "",
    "--appendonly", "yes", "--appendfsync", "no", "--databases", "200", table.unpack(self.options),
  }
  repeat
  until self.process:next_line():find "Ready to accept"
end

function Redis:kill() self.process:kill() end

---The URL of a database that has not been used yet.
function Redis:new_url()
  self.databases = self.databases + 1
  return ("%s/%d"):format(self.url, self.databases)
end

---The arguments are further options of redis-server.
return function(...)
  local self =
    setmetatable({ port = command.free_port(), directory = weir.fs.tempdir(), options = { ... }, databases = 0 }, Redis)
  self.url = "redis://127.0.0.1:" .. self.port
  weir.defer(function() self:kill() end)
  self:start()
  return self
end
