local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local probe = require "probe"

TestModule = {}

function TestModule.test_operations_return_their_results()
  lu.assertEquals({ probe.echo_after("late", "1ms"), probe.echo_at_once "now" }, { "late", "now" })
  lu.assertEquals(weir.map({ 1, 2, 3, 4 }, probe.square), { 1, 4, 9, 16 })
  lu.assertEquals(coroutine.wrap(probe.square)(5), 25)
end

function TestModule.test_a_cancelled_operation_keeps_its_slot_until_it_has_ended()
  local q = weir.queue { limit = 1 }
  local task = q:push(probe.echo_after, "never", "1h")
  weir.yield()
  lu.assertStrContains(weir.dump(), "waits for the probe's timer")
  task:cancel()
  task:cancel()
  lu.assertEquals({ task.state, q:stats().running, probe.cancellations() }, { "running", 1, 1 })
  suite.raises("cancelled", task.await, task)
end

function TestModule.test_virtual_time_stands_still_during_an_operation()
  lu.assertEquals(weir.timeout("1ms", probe.echo_after, "in time", "20ms"), "in time")
end

function TestModule.test_any_thread_may_finish_an_operation()
  local numbers = {}
  for i = 1, 300 do
    numbers[i] = i
  end
  lu.assertEquals(weir.queue({ limit = 8 }):map(numbers, probe.echo_from_thread), numbers)
end

function TestModule.test_charges_count_against_the_cap()
  local _, cap = weir.memory()
  lu.assertEquals({ probe.charge(cap // 2), probe.charge(cap // 2) }, { true, false })
  lu.assertTrue(weir.memory() > cap // 2)
  probe.refund(cap // 2)
  lu.assertTrue(weir.memory() < cap // 2)
end

function TestModule.test_misuse()
  suite.refuses("bad delay", probe.echo_after, 1, "soon")
  suite.refuses("cannot wait here", string.gsub, "5", ".", probe.square)
  lu.assertEquals({ probe.yield_raw(1, 2) }, {})
  suite.refuses("cannot yield out of", coroutine.wrap(function() weir.timeout(1, probe.yield_raw) end))
end

suite.run()
