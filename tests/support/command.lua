-- Runs the weir under test as a user would.
local lu = require "luaunit"
local weir = require "weir"

local command = { build = os.getenv "WEIR_BUILD" or os.getenv "PWD" .. "/build" }
command.weir = command.build .. "/weir"

---Runs weir with these arguments. Never raises for its status; a hang ends as a timeout.
function command.run(arguments, options)
  local settings = { stdout = "capture", stderr = "capture", check = false }
  for name, value in pairs(options or {}) do
    settings[name] = value
  end
  return weir.timeout("2m", weir.run, { command.weir, table.unpack(arguments) }, settings)
end

---Runs a script, called stdin in messages, whose first line is the first of `source`.
function command.script(source, ...)
  local arguments = { ... }
  table.insert(arguments, "-")
  return command.run(arguments, { stdin = 'local weir = require "weir" ' .. source })
end

---Runs a script, and sends it a signal whenever it prints a line such as "send TERM".
function command.signalled(source, ...)
  local arguments, lines, pid = { ... }, {}, nil
  table.insert(arguments, "-")
  local function on_line(line)
    local signal = line:match "^send (%u+%d?)$"
    if not pid then
      pid = line
    elseif signal then
      weir.run { "/bin/sh", "-c", 'kill -s "$0" "$1"', signal, pid }
    else
      table.insert(lines, line .. "\n")
    end
  end
  local prelude = 'local weir = require "weir" print(io.open("/proc/self/stat"):read "n") '
  local result = command.run(arguments, { stdin = prelude .. source, stdout = on_line })
  result.stdout = table.concat(lines)
  return result
end

local Running = {}
Running.__index = Running

---Starts a program in the background. As a <close> variable it is killed.
function command.launch(words)
  local self = setmetatable({ input = weir.channel(math.huge), lines = weir.channel(math.huge) }, Running)
  self.task = weir.spawn(function()
    weir.defer(function() self.lines:close() end)
    local options =
      { stdin = self.input, stdout = function(line) self.lines:send(line) end, stderr = "capture", check = false }
    return weir.run({ "/bin/sh", "-c", 'echo $$ && exec "$@"', "sh", table.unpack(words) }, options)
  end)
  self.pid = tonumber(self.lines:receive())
  return self
end

---Starts weir in the background on a script, with these options.
function command.start(source, ...)
  local words = { command.weir, ... }
  table.insert(words, "-e" .. 'local weir = require "weir" ' .. source)
  return command.launch(words)
end

function Running:next_line()
  return weir.timeout("1m", self.lines) or error("it has ended: " .. self.task:await().stderr)
end

function Running:expect(line) lu.assertEquals(self:next_line(), line) end

function Running:send(line) self.input:send(line .. "\n") end

function Running:signal(name)
  weir.capture({ "/bin/sh", "-c", 'kill -s "$0" "$1"', name, self.pid }, { stderr = "capture" })
end

---Waits for its end. `stdout` has the lines that were not read.
function Running:finish()
  self.input:close()
  local result = weir.timeout("1m", self.task.await, self.task)
  result.stdout = ""
  for line in self.lines do
    result.stdout = result.stdout .. line .. "\n"
  end
  return result
end

function Running:kill()
  if self.task.state == "running" then pcall(self.signal, self, "KILL") end
  return self:finish()
end

Running.__close = function(self) weir.shield(self.kill, self) end

---Calls `fn` until it gives a value and does not raise. After 40 seconds its last error is raised.
function command.eventually(fn)
  local job = function() return assert(fn(), "not yet") end
  return (weir.chain { job, retry = { retries = 800, delay = 0.05, factor = 1, jitter = 0 } }())
end

function command.free_port()
  local source = "import socket; s = socket.socket(); s.bind(('127.0.0.1', 0)); print(s.getsockname()[1])"
  return tonumber(weir.capture { "python3", "-c", source })
end

function command.sql(path, statements) weir.run({ "sqlite3", "-bail", path, statements }, { stdout = "discard" }) end

---Holds SQLite's write lock on a file, or weir's own, until it is closed.
function command.lock(path, kind)
  local holder =
    command.launch(kind == "flock" and { "flock", "--no-fork", path .. "-lock", "cat" } or { "sqlite3", "-bail", path })
  holder:send(kind == "flock" and "locked" or ".timeout 10000\nBEGIN EXCLUSIVE; SELECT 'locked';")
  holder:expect "locked"
  return holder
end

---Checks the status and, if given, all of stdout and stderr.
function command.expect(result, code, stdout, stderr)
  lu.assertEquals(result.code, code, (result.stdout or "") .. (result.stderr or ""))
  if stdout then lu.assertEquals(result.stdout, stdout, result.stderr) end
  -- On a busy machine any task may seem to hold the loop.
  if stderr then lu.assertEquals(result.stderr:gsub("weir: [^\n]* has held the loop [^\n]*\n", ""), stderr) end
  return result
end

---Whether the process exists and is no zombie.
function command.is_alive(pid)
  local file <close> = io.open(("/proc/%d/stat"):format(pid))
  local stat = file and file:read "a"
  return stat ~= nil and stat:match "^.*%) (%a)" ~= "Z"
end

return command
