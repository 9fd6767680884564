-- Figures of stores that have no peer: weir durable.lua NAME N STORE [die]. Each prints one line.
local weir = require "weir"

local name, n, path, dies = arg[1], math.tointeger(arg[2]), arg[3], arg[4]

local function count_to(last)
  local i = 0
  return function()
    i = i + 1
    return i <= last and i or nil
  end
end

local run = {}

function run.resume()
  weir.resume(path)
  local ran, sum = 0, 0
  local q = weir.queue { limit = 64 }
  q:on("done", function(_, i) sum = sum + i end)
  local job = weir.chain {
    function(i)
      if dies and i == n * 0.9 then io.popen("kill -KILL $PPID"):close() end
      ran = ran + 1
      return i
    end,
    record = "number",
  }
  for i = 1, n do
    q:push(job, i)
  end
  q:wait()
  assert(sum == n * (n + 1) // 2)
  print(("%d ran after the kill"):format(ran))
end

---Times the same 20,000 jobs, in five turns, in an otherwise empty store, and in one with a backlog.
local function with_backlog(backlog_job, limits)
  local function open(file)
    local store = weir.jobs.open(file)
    return store, store:queue("bench", limits)
  end
  local function seconds_in(q)
    q:push_all(count_to(4000), { "work", priority = backlog_job.key and 0 or 1 })
    local began, left, finished = weir.now(), 4000, weir.channel(1)
    local handlers = {
      stay = function() weir.sleep "1h" end,
      work = function()
        left = left - 1
        if left == 0 then finished:send(weir.now() - began) end
      end,
    }
    return weir.race { finished, function() q:work(handlers, { limit = 64 }) end }
  end
  local _ <close>, empty = open(path .. ".empty")
  local _ <close>, full = open(path)
  full:push_all(count_to(n), backlog_job)
  local without, with = 0, 0
  for _ = 1, 5 do
    without, with = without + seconds_in(empty), with + seconds_in(full)
  end
  print(("%.2f times as long as without"):format(with / without))
end

function run.backlog() with_backlog({ "stay" }, {}) end

-- They are all ahead in the line, behind one job that holds their key.
function run.keyed_backlog() with_backlog({ "stay", key = "busy" }, { key_limit = 1 }) end

---Redis's own time for a job's push, claim and report.
local function redis_cpu(limit, push)
  local function seconds()
    local facts = weir.capture { "redis-cli", "-u", path, "info", "cpu" }
    return facts:match "used_cpu_sys:([%d.]+)" + facts:match "used_cpu_user:([%d.]+)"
  end
  local store <close> = weir.jobs.open(path)
  local q, before = store:queue("cpu", { keep = 0 }), seconds()
  push(q)
  q:work({ work = os.clock }, { limit = limit, until_empty = true })
  print(("%.0f us of Redis's CPU a job"):format((seconds() - before) / n * 1e6))
end

function run.redis_cpu()
  redis_cpu(64, function(q) q:push_all(count_to(n), "work") end)
end

function run.redis_cpu_singly()
  redis_cpu(1, function(q)
    for i = 1, n do
      q:push("work", i)
    end
  end)
end

---Searches all jobs for an argument, from another process, while a worker runs one job after the other.
function run.search()
  local store <close> = weir.jobs.open(path)
  store:queue("bench"):push_all(count_to(n), "stay")
  local live = store:queue("live", { keep = 0 })
  local function work_during(job)
    local began, last, longest, count = weir.now(), weir.now(), 0, 0
    local function relay()
      longest, last, count = math.max(longest, weir.now() - last), weir.now(), count + 1
      live:push "relay"
    end
    weir.race { job, function() live:work({ relay = relay }, { limit = 1 }) end }
    return count / (weir.now() - began), longest * 1000, weir.now() - began
  end
  live:push "relay"
  local rate_alone, gap_alone = work_during(function() weir.sleep(10) end)
  local rate, gap, seconds = work_during(function()
    local program, argument = "/proc/self/exe", ("[%d]"):format(n)
    local found = weir.capture { program, "jobs", path, "list", "bench", "--argument", argument, "--json" }
    assert(#weir.json.decode(found) == 1)
  end)
  local report = "%.0f s; a worker ran %.0f jobs a second (%.0f alone), at most %.0f ms apart (%.0f alone)"
  print(report:format(seconds, rate, rate_alone, gap, gap_alone))
end

run[name]()
