-- What weir says of tasks and of bad values, and where it cuts that short.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses = suite.raises, suite.refuses

TestTasks = {}

function TestTasks.test_as_text()
  local task = weir.spawn { weir.now, name = "clock" }
  lu.assertEquals(tostring(task), "task clock (waiting)")
  task:await()
  lu.assertEquals(tostring(task), "task clock (done)")
  lu.assertEquals(tostring(weir.json.null), "null")
end

function TestTasks.test_a_dump_has_the_step_and_the_first_of_many_arguments()
  local function nap() weir.sleep(1) end
  local task = weir.spawn({ { nap, name = "inner", timeout = 5 }, name = "outer" }, "first", 2, 3, 4, 5, 6, 7, 8, 9)
  lu.assertStrContains(weir.dump(), 'outer ("first")')
  weir.yield()
  lu.assertStrContains(weir.dump(), " in step 'inner'")
  task:await()
end

function TestTasks.test_a_long_name_is_cut_between_characters()
  local task = weir.spawn { weir.now, name = "a" .. ("é"):rep(200) }
  lu.assertEquals(tostring(task), "task a" .. ("é"):rep(99) .. "... (waiting)")
  task:await()
end

TestDeadlocks = {}

function TestDeadlocks.test_a_long_cycle_lists_25_tasks()
  local tasks = {}
  for i = 1, 30 do
    tasks[i] = weir.spawn { function() tasks[i % 30 + 1]:await() end, name = "link" }
  end
  local message = raises("deadlock", tasks[1].await, tasks[1]).message
  lu.assertEquals(select(2, message:gsub("\n[^\n]*link", "")), 25)
  lu.assertStrMatches(message, ".*\n  and more")
end

function TestDeadlocks.test_a_standstill_lists_25_tasks_of_each_of_25_queues()
  local queues = {}
  for i = 1, 30 do
    queues[i] = weir.queue { name = "q" .. i }
    queues[i]:pause()
    for _ = 1, i == 1 and 27 or 1 do
      queues[i]:push(print)
    end
  end
  local message = raises("deadlock", weir.suspend, type).message
  for _, q in ipairs(queues) do
    q:cancel()
  end
  lu.assertStrContains(message, "\n  and 2 more\nqueue 'q2': 0 running, 1 waiting, paused\n")
  lu.assertStrMatches(message, ".*\nqueue 'q24'[^\n]*\n[^\n]*\nand more queues")
end

TestRefusals = {}

function TestRefusals.test_an_option_with_no_name()
  refuses("unknown option 1: expected a name such as 'name'", weir.queue, { 5 })
end

function TestRefusals.test_a_seventeenth_window()
  local windows = {}
  for i = 1, 16 do
    windows[i] = ("%d/%ds"):format(i, i)
  end
  weir.queue({ quota = windows }):close()
  windows.tokens = "1/s"
  refuses("bad quota: a queue can have at most 16 windows", weir.queue, { quota = windows })
end

function TestRefusals.test_a_second_cost_with_no_name()
  refuses("bad cost: expected a number, or amounts by quota name", weir.push, { print, cost = { 1, 2 } })
end

suite.run()
