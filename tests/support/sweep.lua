-- The frame of a scenario for tests/sweep/sweep.c.
-- luacheck: read globals start_counting stop_failing
local weir = require "weir"

local function is_about_memory(err)
  return tostring(err):find "not enough memory" or tostring(err):find "allocate memory"
end

local function verify(holds, what)
  if holds then return end
  io.stderr:write("broken: ", tostring(what), "\n")
  os.exit(3)
end

---Runs `scenario(q)` while allocations fail, then checks that the queue of two slots is as good as new.
---With `only_memory`, any error must say that memory ran out. With `in_threads`, it runs out in the other threads.
---@param scenario fun(q: weir.Queue)
---@param options? { only_memory: boolean?, in_threads: boolean? }
return function(scenario, options)
  options = options or {}
  local q = weir.queue { limit = 2, key_limit = 1, capacity = 4, quota = "1000/s" }
  start_counting(options.in_threads)
  local ok, err = pcall(scenario, q)
  verify(stop_failing() or ok, err)
  -- An error of another kind can follow from a task that ran out of memory, which is then printed.
  verify(ok or type(err) == "table" and not options.only_memory or is_about_memory(err), err)
  local _, unseen = pcall(q.wait, q)
  local stats = q:stats()
  verify(stats.running == 0 and stats.waiting == 0 and stats.bytes == 0, weir.dump())
  local began = weir.now()
  q:map({ "a", "b" }, { function() weir.sleep(1) end, key = tostring })
  verify(math.abs(weir.now() - began - 1) < 1e-6, "a slot or a key's place is lost")
  if unseen then io.stderr:write("unseen: ", tostring(unseen), "\n") end
end
