-- Figures of workflows that have no peer: weir workflows.lua NAME N STORE. Each prints one line.
local weir = require "weir"

local name, n, path = arg[1], math.tointeger(arg[2]), arg[3]
local current = weir.jobs.current

local function count_to(last)
  local i = 0
  return function()
    i = i + 1
    return i <= last and i or nil
  end
end

local function run_one(main)
  local store <close> = weir.jobs.open(path)
  local q = store:queue("bench", { keep = 0 })
  local sum
  q:push "main"
  q:work({ main = function() sum = main(q) end, same = function(i) return i end }, { limit = 64, until_empty = true })
  assert(sum == n * (n + 1) // 2)
  print "right"
end

local run = {}

function run.children()
  run_one(function(q)
    local sum = 0
    for _, result in ipairs(current():map(q, count_to(n), "same")) do
      sum = sum + result
    end
    return sum
  end)
end

---For virtual time.
function run.loop()
  run_one(function()
    local sum = 0
    for i = 1, n do
      sum = sum + weir.step("same", math.abs, i)
      current():sleep "1m"
    end
    return sum
  end)
end

local HANDLERS = { wait = function(i) current():receive("never", 86400 + i) end, work = os.clock }

---Makes the store that the next two use.
function run.suspend()
  local store <close> = weir.jobs.open(path)
  local q = store:queue("bench", { keep = 0 })
  q:push_all(count_to(n), "wait")
  weir.race {
    function() q:work(HANDLERS, { limit = 500 }) end,
    function()
      repeat
        weir.sleep(0.2)
      until q:stats().suspended == n
    end,
  }
  print(("%d suspended"):format(n))
end

function run.idle()
  local store <close> = weir.jobs.open(path)
  local q = store:queue "bench"
  local worker = weir.spawn(q.work, q, HANDLERS)
  weir.sleep(1)
  local before = os.clock()
  weir.sleep(5)
  print(("%.1f ms of CPU a second"):format((os.clock() - before) / 5 * 1000))
  worker:cancel()
end

---Times the same 50,000 jobs, in ten turns, in that store and in an empty one.
function run.beside()
  local function seconds_in(store)
    local q, began, left, all_done = store:queue("bench", { keep = 0 }), weir.now(), 5000, weir.channel(1)
    local function work()
      left = left - 1
      if left == 0 then all_done:close() end
    end
    q:push_all(count_to(left), "work")
    weir.race { all_done, function() q:work({ work = work }, { limit = 64 }) end }
    return weir.now() - began
  end
  local empty <close> = weir.jobs.open(path .. ".empty")
  local full <close> = weir.jobs.open(path)
  local without, with = 0, 0
  for _ = 1, 10 do
    without, with = without + seconds_in(empty), with + seconds_in(full)
  end
  print(("%.2f times as long as without"):format(with / without))
end

run[name]()
