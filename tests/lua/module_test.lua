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

function TestModule.test_a_quota_counts_a_request_from_its_arrival()
  local log, q = suite.timeline(), weir.queue { quota = "1/10s" }
  q:push(function()
    probe.note_request "begun"
    weir.sleep(3)
    probe.note_request "arrived"
  end)
  q:push(log, "next"):await()
  log:is "next@13"
end

function TestModule.test_misuse()
  suite.refuses("bad delay", probe.echo_after, 1, "soon")
  suite.refuses("cannot wait here", string.gsub, "5", ".", probe.square)
  lu.assertEquals({ probe.yield_raw(1, 2) }, {})
  suite.refuses("cannot yield out of", coroutine.wrap(function() weir.timeout(1, probe.yield_raw) end))
end

TestWaitFd = {}

local READABLE, WRITABLE = 1, 2

local function socket_pair()
  local near, far = probe.socket_pair()
  weir.defer(function()
    probe.close_fd(near)
    probe.close_fd(far)
  end)
  return near, far
end

function TestWaitFd.test_tasks_can_share_a_descriptor_which_keeps_its_flags()
  local near, far = socket_pair()
  local first, second = weir.spawn(probe.receive_byte, near), weir.spawn(probe.receive_byte, near)
  weir.yield()
  lu.assertStrContains(weir.dump(), "waits for a byte")
  lu.assertTrue(probe.is_blocking(near))
  probe.try_send(far, "a")
  while first.state ~= "done" and second.state ~= "done" do
    weir.yield()
  end
  probe.try_send(far, "b")
  lu.assertItemsEquals({ first:await(), second:await() }, { "a", "b" })
end

function TestWaitFd.test_it_waits_only_for_the_events_given()
  local near, far = socket_pair()
  local reader = weir.spawn(probe.wait_fd, near, READABLE)
  lu.assertEquals(probe.wait_fd(near, READABLE | WRITABLE), near)
  repeat
  until not probe.try_send(near, ("x"):rep(65536))
  local writer = weir.spawn(probe.wait_fd, near, WRITABLE)
  probe.wait_fd(far, READABLE)
  lu.assertEquals({ reader.state, writer.state }, { "running", "running" })
  probe.try_send(far, "x")
  reader:await()
  lu.assertEquals(writer.state, "running")
  writer:cancel()
  suite.raises("cancelled", writer.await, writer)
end

function TestWaitFd.test_cancelling_releases_the_duplicate_so_the_peer_sees_the_close()
  local near, far = probe.socket_pair()
  local waiter = weir.spawn(probe.wait_fd, near, READABLE)
  weir.yield()
  probe.close_fd(near)
  waiter:cancel()
  suite.raises("cancelled", waiter.await, waiter)
  lu.assertEquals(probe.receive_byte(far), "")
  probe.close_fd(far)
end

function TestWaitFd.test_a_wait_outlives_its_descriptor_and_ignores_a_new_one_of_that_number()
  local near, far = probe.socket_pair()
  local waiter = weir.spawn(probe.wait_fd, near, READABLE)
  weir.yield()
  probe.close_fd(near)
  local reused, other = socket_pair()
  lu.assertEquals(reused, near)
  probe.try_send(other, "x")
  probe.wait_fd(reused, READABLE)
  lu.assertEquals(waiter.state, "running")
  probe.close_fd(far)
  lu.assertEquals(waiter:await(), near)
end

function TestWaitFd.test_a_regular_file_is_ready()
  local fd = probe.open_fd "README.md"
  lu.assertEquals(probe.wait_fd(fd, READABLE), fd)
  probe.close_fd(fd)
end

function TestWaitFd.test_bad_arguments()
  local _, err = pcall(probe.wait_fd, -1, READABLE)
  lu.assertEquals({ err.kind, err.code }, { "io", "EBADF" })
  lu.assertStrContains(err.message, "cannot wait for a descriptor")
  suite.refuses("bad events", probe.wait_fd, 0, 0)
  suite.refuses("bad events", probe.wait_fd, 0, 4)
end

suite.run()
