-- Runs the weir under test as a user would.
local lu = require "luaunit"
local weir = require "weir"

local command = { build = os.getenv "WEIR_BUILD" or "build" }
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

---Checks the status and, if given, all of stdout and stderr.
function command.expect(result, code, stdout, stderr)
  lu.assertEquals(result.code, code, result.stderr)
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
