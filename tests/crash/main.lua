-- Kills recorded runs, and the producers and workers of a job store, at random moments: weir main.lua KILLS
-- That many kills go to each. A round goes on until its work is through, and is then checked.
local command = require "support.command"
local weir = require "weir"

local wanted = tonumber(arg[1])
local LIMIT, ITEMS, JOBS, WORKERS, WORKER_LIMIT = 8, 1500, 800, 3, 4

local function check(holds, format, ...)
  if not holds then error(format:format(...), 2) end
end

---Returns the output, and whether it was killed before its end. Most kills come within `longest` of its first new work,
---so that they meet work however slow the machine is. The others meet the start, and the making of the file.
local function run(longest, ...)
  local child <close>, early = command.launch { command.weir, ... }, {}
  if longest and math.random(5) > 1 then
    repeat
      local line = child.lines:receive()
      early[#early + 1] = line and line .. "\n"
    until not (line and line:find "^seen")
  end
  if longest then pcall(weir.timeout, math.random() * longest, child.task.await, child.task) end
  local result = longest and child:kill() or child:finish()
  check(result.signal == 9 or result.code == 0, "status %s: %s", result.code, result.stderr)
  return table.concat(early) .. result.stdout, result.signal == 9
end

local function each_number(output, word) return output:gmatch(word .. " (%d+)\n") end

local expected = run(nil, "tests/crash/recorded.lua", ITEMS, LIMIT):match "result %S+"

local function recorded_round(totals)
  local path, started_in, seen, repeats = weir.fs.tempdir() .. "/resume.db", {}, {}, {}
  for life = 1, math.maxinteger do
    local output, killed =
      run(totals.kills < wanted and 0.03, "--resume", path, "tests/crash/recorded.lua", ITEMS, LIMIT)
    for n in each_number(output, "start") do
      check(not seen[n], "item %s ran again after its result was seen", n)
      local earlier = started_in[n]
      if earlier then
        repeats[earlier] = (repeats[earlier] or 0) + 1
        check(repeats[earlier] <= LIMIT, "one kill repeated more than %d tasks", LIMIT)
        totals.repeated, totals.most = totals.repeated + 1, math.max(totals.most, repeats[earlier])
      end
      started_in[n] = life
    end
    for n in each_number(output, "seen") do
      seen[n] = true
    end
    if not killed then return check(output:match "result %S+" == expected, "the result differs") end
    totals.kills = totals.kills + 1
  end
end

local function handing_on_round(totals)
  local directory, printed, killed = weir.fs.tempdir(), {}, true
  while killed do
    local longest, path = totals.kills < wanted and 0.1, directory .. "/resume.db"
    printed[#printed + 1], killed = run(longest, "--resume", path, "tests/crash/handing_on.lua", ITEMS, directory)
    totals.kills = totals.kills + (killed and 1 or 0)
  end
  local outputs = { printed = table.concat(printed) }
  outputs.written, outputs.batched = weir.fs.read(directory .. "/written"), weir.fs.read(directory .. "/batched")
  for name, output in pairs(outputs) do
    local found = {}
    for n in each_number(output, "page") do
      found[tonumber(n)] = true
    end
    for n = 1, ITEMS do
      check(found[n], "page %d was never %s", n, name)
    end
  end
end

local function stored_round(totals)
  local path, ids, starts, all_pushed = weir.fs.tempdir() .. "/jobs.db", {}, 0, false
  local kills_before = totals.kills
  local function member(longest, ...)
    local output, killed = run(totals.kills < wanted and longest, "tests/crash/member.lua", path, ...)
    totals.kills = totals.kills + (killed and 1 or 0)
    return output, killed
  end
  local function produce()
    while #ids < JOBS do
      for n, id in member(0.1, "push", #ids + 1, JOBS):gmatch "pushed (%d+) (%d+)\n" do
        ids[tonumber(n)] = tonumber(id)
      end
    end
    all_pushed = true
  end
  local function work()
    repeat
      local was_complete = all_pushed
      local output, killed = member(0.2, "work")
      starts = starts + select(2, output:gsub("start", ""))
    until was_complete and not killed
  end
  local members = { produce }
  for i = 1, WORKERS do
    members[i + 1] = work
  end
  weir.all(members)

  local store <close> = weir.jobs.open(path)
  local q = store:queue "q"
  for n, id in ipairs(ids) do
    local ok, result = q:get(id):result()
    check(ok and result == 4 * n * n, "job %d gave %s", n, result)
  end
  local stats = q:stats()
  check(stats.done == JOBS and #q + stats.failed + stats.bytes == 0, "the counts are off: %s", weir.json.encode(stats))
  check(starts - JOBS <= (totals.kills - kills_before) * WORKER_LIMIT, "%d jobs were repeated", starts - JOBS)
  totals.repeated = totals.repeated + starts - JOBS
end

local function kill(round)
  local totals = { kills = 0, rounds = 0, repeated = 0, most = 0 }
  while totals.kills < wanted do
    weir.spawn(round, totals):await()
    totals.rounds = totals.rounds + 1
  end
  return totals.kills, totals.rounds, totals.repeated, totals.most
end

print(
  ("recorded runs: %d kills in %d rounds; all results equal; %d tasks repeated, at most %d by one kill"):format(
    kill(recorded_round)
  )
)
print(("runs that print, push and batch: %d kills in %d rounds; nothing lost"):format(kill(handing_on_round)))
print(("stored jobs: %d kills in %d rounds; no job lost; %d first steps repeated"):format(kill(stored_round)))
