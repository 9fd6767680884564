-- Archives a directory each night at 02:30, Paris time, and keeps the last seven archives. On SIGTERM a run that is
-- under way finishes, no other begins, and the exit status is 0.
--   weir --grace 10m examples/nightly.lua DIRECTORY ARCHIVES
local weir = require "weir"
local fs = weir.fs

local directory, archives = ...
if not archives then
  io.stderr:write "usage: weir nightly.lua DIRECTORY ARCHIVES\n"
  os.exit(2)
end

local KEPT = 7

---@param tick integer Unix time
local function archive(tick)
  local path = ("%s/%s.tar.gz"):format(archives, os.date("!%Y-%m-%dT%H%MZ", tick))
  fs.atomic(
    path,
    function(draft) weir.run({ "tar", "-czf", "-", "-C", directory, "." }, { stdout = { file = draft } }) end
  )
  print("wrote " .. path)
end

local function prune()
  local names = {}
  for _, name in ipairs(fs.list(archives)) do
    names[#names + 1] = name:match "^%d+%-%d+%-%d+T%d+Z%.tar%.gz$"
  end
  for i = 1, #names - KEPT do
    fs.remove(archives .. "/" .. names[i])
  end
end

fs.mkdir(archives)
weir
  .cron("30 2 * * *", { archive, prune, name = "archive", retry = 2, timeout = "1h" }, { tz = "Europe/Paris" })
  :await()
print "stopped"
