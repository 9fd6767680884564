-- Three workers and a producer on a server, while workers are killed and frozen, connections are cut, and the server is
-- killed and started again: weir fleet.lua JOBS redis|postgres
local command = require "support.command"
local private = require("support.suite").private
local weir = require "weir"

local JOBS, WORKERS, LIMIT, LEASE = tonumber(arg[1]), 3, 24, 1

local function check(holds, format, ...)
  if not holds then error(format:format(...), 2) end
end

local IS_REDIS, directory = arg[2] == "redis", weir.fs.tempdir()
local server = IS_REDIS and require "support.redis"("--appendfsync", "always") or require "support.postgres"()
local relay <close> = command.launch { "python3", "tests/support/relay.py", server.port }
local url = server.url:gsub(":" .. server.port, ":" .. relay:next_line())

local workers, lives = {}, {}

local function hire(position)
  local life = { log = ("%s/%d"):format(directory, #lives + 1), suspect = {} }
  table.insert(lives, life)
  weir.fs.write(life.log, "")
  life.process = command.launch { command.weir, "tests/crash/fleet_member.lua", url, "work", life.log }
  workers[position] = life
end

---A worker's lease may be gone for as long as `fn` takes, and until it has heard of that.
local function with_doubt(lives_in_doubt, fn)
  local period = { from = weir.time(), to = math.huge }
  for _, life in ipairs(lives_in_doubt) do
    table.insert(life.suspect, period)
  end
  fn()
  period.to = weir.time() + LEASE / 2
end

local FAULTS = {
  { name = "workers killed" },
  { name = "workers frozen" },
  { name = "connections cut" },
  { name = "answers lost" },
  { name = "servers killed" },
}

FAULTS[1].cause = function()
  local position = math.random(WORKERS)
  check(workers[position].process:kill().signal == 9, "a worker has ended by itself")
  hire(position)
end

FAULTS[2].cause = function()
  local life = workers[math.random(WORKERS)]
  with_doubt({ life }, function()
    life.process:signal "STOP"
    weir.sleep(LEASE * (0.5 + math.random()))
    life.process:signal "CONT"
  end)
end

FAULTS[3].cause = function() relay:send "cut" end

FAULTS[4].cause = function()
  local words = IS_REDIS and { "push", "claim" } or { "work", "ends" } -- those are the subjects of a commit's NOTIFY
  relay:send("lose " .. words[math.random(2)])
end

FAULTS[5].cause = function()
  server:kill()
  weir.sleep(math.random() * 1.5 * LEASE)
  server:start()
end

local function cause_faults()
  for turn = 0, math.maxinteger do
    weir.sleep(0.1 + math.random() * 0.5)
    local fault = FAULTS[turn % #FAULTS + 1]
    weir.shield(fault.cause)
    fault.count = (fault.count or 0) + 1
  end
end

for position = 1, WORKERS do
  hire(position)
end
local producer <close> = command.launch { command.weir, "tests/crash/fleet_member.lua", url, "push", JOBS }
local store <close> = weir.jobs.open(server.url)
local q = store:queue "q"

local acknowledged, peak
weir.race {
  cause_faults,
  function()
    acknowledged, peak = producer.lines:receive():match "(%d+)%s+(%d+)"
    repeat
      weir.sleep(0.2)
    until #q == 0 and FAULTS[#FAULTS].count
  end,
}
for _, life in ipairs(workers) do
  life.process:kill()
end

local stats = q:stats()
check(tonumber(acknowledged) == JOBS and stats.done == JOBS, "of %d jobs: %s", JOBS, weir.json.encode(stats))
-- Ids may have gaps, but a job that was stored twice would show among the results.
local client <close>, page, is_found = private("weir.jobs.store.client").open(server.url, false), {}, {}
repeat
  page = client:call("list", "q", { state = "done", most = 500, cursor = page.cursor })
  for _, record in ipairs(page.jobs) do
    local job = private("weir.jobs.view").of("q", record)
    local n = job.arguments[1][1]
    check(job.results[1] == n ^ 2 and not is_found[n], "job %d has the wrong result, or is there twice", job.id)
    is_found[n] = true
  end
until not page.cursor

local changes, runs = {}, 0
for _, life in ipairs(lives) do
  for began, ended in weir.fs.read(life.log):gmatch "%d+ (%S+) (%S+)\n" do
    local from, to, is_live = tonumber(began), tonumber(ended), true
    for _, period in ipairs(life.suspect) do
      is_live = is_live and (to < period.from or from > period.to)
    end
    runs = runs + 1
    if is_live then table.move({ { from, 1 }, { to, -1 } }, 1, 2, #changes + 1, changes) end
  end
end
table.sort(changes, function(a, b) return a[1] < b[1] or a[1] == b[1] and a[2] < b[2] end)
local running, most = 0, 0
for _, change in ipairs(changes) do
  running = running + change[2]
  most = math.max(most, running)
end
check(most <= LIMIT, "%d jobs ran at once, under a limit of %d", most, LIMIT)
check(runs >= JOBS, "only %d runs are in the logs", runs)

local caused = {}
for i, fault in ipairs(FAULTS) do
  caused[i] = ("%d %s"):format(fault.count, fault.name)
end
print(("fleet on %s: %d jobs; %s"):format(arg[2], JOBS, table.concat(caused, ", ")))
local outcome = "none lost or stored twice; %d run again; at most %d at once, of %d; the producer's peak was %.1f MiB"
print(outcome:format(runs - JOBS, most, LIMIT, peak / (1 << 20)))
