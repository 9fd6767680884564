-- Kills the workers of workflows at random moments, on each kind of store: weir workflows.lua KILLS
local command = require "support.command"
local orders = require "support.order_workflow"
local weir = require "weir"

local KILLS, WORKERS, ORDERS = tonumber(arg[1]), 3, 12

---With a `server`, that is killed now and then too.
local function disturb(name, address, server)
  local store <close> = weir.jobs.open(address)
  local notes, workers, kills, placed = weir.fs.tempdir() .. "/notes", {}, 0, 0
  local function start_worker(position)
    workers[position] = command.launch {
      command.weir,
      server and "--sync=full" or "--sync=normal",
      "tests/crash/workflow_worker.lua",
      address,
      notes,
    }
  end
  for position = 1, WORKERS do
    start_worker(position)
    weir.defer(function() workers[position]:kill() end)
  end
  local function kill_workers()
    while kills < KILLS do
      local position = math.random(WORKERS)
      weir.sleep(math.random() * 0.25)
      local result = workers[position]:kill()
      assert(result.signal == 9, result.stderr)
      start_worker(position)
      kills = kills + 1
      if server and kills % 15 == 0 then
        server:kill()
        server:start()
      end
    end
  end
  local function place_orders()
    repeat
      local from = weir.fs.stat(notes) and weir.fs.stat(notes).size or 0
      local outcomes = weir.timeout("2m", orders.place, store, placed + 1, ORDERS, 0.2)
      orders.check(outcomes, weir.fs.read(notes):sub(from + 1))
      placed = placed + ORDERS
    until kills == KILLS
  end
  weir.all { kill_workers, place_orders }
  print(
    ("workflows on %s: %d through %d kills; all ended rightly, and no kept step ran again"):format(name, placed, kills)
  )
end

weir.spawn(disturb, "SQLite", weir.fs.tempdir() .. "/jobs.db"):await()
for name, start in pairs { Redis = require "support.redis", PostgreSQL = require "support.postgres" } do
  weir
    .spawn(function()
      local server = start()
      disturb(name, server.url, server)
    end)
    :await()
end
