local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local raises, refuses = suite.raises, suite.refuses

local function pool_of(size) return weir.threads("support.threaded", { size = size }) end

TestThreads = {}

function TestThreads.test_values_are_copied_exactly()
  local pool <close> = pool_of(2)
  local values =
    table.pack(nil, true, math.mininteger, 0.1, "a\0b", { 1, { x = false }, [2.5] = "y" }, ("x"):rep(1 << 20), nil)
  lu.assertEquals(table.pack(pool:call("echo", table.unpack(values, 1, values.n))), values)
  lu.assertEquals(math.type(pool:call("echo", 1.0)), "float")
  local numbers = {}
  for i = 1, 500 do
    numbers[i] = i
  end
  lu.assertEquals(weir.queue({ limit = 8 }):map(numbers, function(n) return pool:call("echo", n) end), numbers)
end

function TestThreads.test_json_values_cross_and_other_metatables_stay_behind()
  local pool <close>, text = pool_of(1), '{"a":[],"b":null}'
  lu.assertEquals(weir.json.encode(pool:call("echo", weir.json.decode(text))), text)
  lu.assertNil(getmetatable(pool:call("echo", setmetatable({}, {}))))
end

function TestThreads.test_errors()
  local pool <close>, cycle = pool_of(1), {}
  cycle.again = cycle
  lu.assertEquals({ pcall(pool.call, pool, "error", { code = 5 }) }, { false, { code = 5 } })
  lu.assertEquals(tostring(raises("timeout", pool.call, pool, "time_out")), "timeout after 0.001s")
  lu.assertErrorMsgContains("has no function 'absent'", pool.call, pool, "absent")
  lu.assertErrorMsgContains("cannot copy a function", pool.call, pool, "closure")
  refuses(
    "cannot copy a function to or from a thread, at value 2.list[1]",
    pool.call,
    pool,
    "echo",
    { list = { print } }
  )
  refuses("a cycle", pool.call, pool, "echo", cycle)
  refuses("bad size", pool_of, 0)
  local empty <close> = weir.threads "no.such.module"
  lu.assertErrorMsgContains("module 'no.such.module' not found", empty.call, empty, "f")
end

function TestThreads.test_a_key_keeps_to_its_thread()
  local pool <close> = pool_of(3)
  local fresh = 0
  for _, key in ipairs { "a", "b", "c", "d", "e", 1, 2, 3, 4.5 } do
    local first = pool:keyed(key):call "count"
    fresh = fresh + (first == 1 and 1 or 0)
    lu.assertEquals({ pool:keyed(key):call "count", pool:keyed(key):call "count" }, { first + 1, first + 2 })
  end
  lu.assertEquals(fresh, 3)
end

function TestThreads.test_timeouts_reach_into_them_and_their_state_survives()
  local pool <close> = pool_of(1)
  pool:call "count"
  local function calling(...)
    local arguments = { ... }
    return function() pool:call(table.unpack(arguments)) end
  end
  raises("timeout", weir.timeout, "50ms", weir.all, { calling "spin", calling "count" })
  raises("timeout", weir.timeout, "20ms", calling("sleep", "1h"))
  lu.assertEquals(pool:call "count", 2)
end

function TestThreads.test_closing_serves_what_is_waiting_and_refuses_the_rest()
  local pool = pool_of(1)
  local tasks = { weir.spawn(pool.call, pool, "sleep", "10ms"), weir.spawn(pool.call, pool, "count") }
  weir.yield()
  pool:close()
  lu.assertEquals(weir.all(tasks), { nil, 1 })
  raises("closed", pool.call, pool, "count")
  local exiting <close> = pool_of(2)
  raises("closed", exiting.call, exiting, "exit", 0)
end

function TestThreads.test_an_error_or_a_timeout_around_the_close_aborts_the_calls()
  local calls = {}
  local function block(ending)
    local pool <close> = pool_of(1)
    calls = { weir.spawn(pool.call, pool, "sleep", "1h"), weir.spawn(pool.call, pool, "count") }
    weir.yield()
    ending "boom"
  end
  for _, ending in ipairs { error, type } do
    lu.assertFalse(pcall(weir.timeout, "50ms", block, ending))
    lu.assertEquals({ calls[1]:result(), (calls[2]:result()) }, { false, false })
  end
end

function TestThreads.test_each_has_its_share_of_memory_and_an_open_pool_keeps_nothing_alive()
  local source = [[local pool = weir.threads("support.threaded", { size = 2 }):keyed(1)
    print(select(2, pcall(pool.call, pool, "hog")).kind, pool:call "count", weir.memory() > 7 << 20)
    print(select(2, pcall(pool.call, pool, "echo", ("x"):rep(4.2e6))).kind, pool:call "count")]]
  command.expect(command.script(source, "--memory", "32M"), 0, "memory\t1\ttrue\nmemory\t2\n")
end

function TestThreads.test_there_is_one_for_each_core_by_default()
  local pool <close>, fresh = weir.threads "support.threaded", 0
  for key = 1, 60 * weir.cores do
    fresh = fresh + (pool:keyed(key):call "count" == 1 and 1 or 0)
  end
  lu.assertEquals(fresh, weir.cores)
end

TestFailures = {}

function TestFailures.test_one_that_stays_unseen_in_a_thread_sets_the_exit_status()
  local directory = weir.fs.tempdir()
  weir.fs.write(
    directory .. "/careless.lua",
    "local weir = require 'weir' return { go = function() weir.spawn(error, 'slip') weir.yield() end }"
  )
  for _, closing in ipairs { "<close>", "" } do
    local source = ("local pool %s = require('weir').threads('careless', { size = 1 }) pool:call 'go'"):format(closing)
    lu.assertStrContains(command.expect(command.run({ "-e", source }, { cwd = directory }), 1).stderr, "slip")
  end
end

TestShortage = {}

function TestShortage.test_a_thread_that_lacks_descriptors_says_so_and_loses_none()
  local source = [[
    local weir = require "weir"
    local function take_all()
      local files = {}
      for file in function() return (io.open "/dev/null") end do table.insert(files, file) end
      return files
    end
    local function give_back(files, count)
      for _ = 1, count or #files do table.remove(files):close() end
    end
    local function use() local pool <close> = weir.threads("math", { size = 1 }) return pool:call("abs", -1) end
    use()
    local before = take_all()
    local free = #before
    give_back(before, 1)
    print(select(2, pcall(use)))
    give_back(before)
    print(#take_all() - free)
  ]]
  local result = weir.run(
    { "prlimit", "--nofile=64", command.weir, "-e", source },
    { stdout = "capture", stderr = "capture" }
  )
  lu.assertEquals(result.stdout, "cannot start a thread\n0\n")
end

suite.run()
