local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses, timeline = suite.raises, suite.refuses, suite.timeline

TestChannel = {}

function TestChannel.test_a_sender_waits_beyond_the_capacity()
  for capacity, expected in pairs { [0] = "1@1 2@2 3@3", [2] = "1@0 2@0 3@1" } do
    local log, channel, got = timeline(), weir.channel(capacity), {}
    weir.spawn(function()
      local _ <close> = channel
      for i = 1, 3 do
        channel:send(i)
        log(i)
      end
    end)
    weir.sleep(1)
    for value in channel do
      table.insert(got, value)
      weir.sleep(1)
    end
    log:is(expected)
    lu.assertEquals(got, { 1, 2, 3 })
  end
end

function TestChannel.test_cancellation_never_drops_a_value()
  local a, b = weir.channel(1), weir.channel(1)
  local receiver = weir.spawn(a.receive, a)
  weir.yield()
  a:send(false)
  receiver:cancel()
  lu.assertEquals(a:receive(), false)

  weir.spawn { function() return a:send "a", b:send "b" end, delay = 1 }
  lu.assertEquals(weir.race { function() return a:receive() end, function() return b:receive() end }, "a")
  lu.assertEquals(b:receive(), "b")
end

function TestChannel.test_closing_wakes_everyone()
  local channel = weir.channel()
  local senders = { weir.spawn(channel.send, channel, 1), weir.spawn(channel.send, channel, 2) }
  weir.yield()
  channel:close()
  for _, sender in ipairs(senders) do
    raises("closed", sender.await, sender)
  end
  lu.assertNil(channel:receive())
  refuses("cannot send nil", channel.send, channel)
  refuses("bad capacity", weir.channel, -1)
end

function TestChannel.test_it_holds_nothing_by_default_and_what_it_holds_outlasts_its_closing()
  local plain, roomy = weir.channel(), weir.channel(2)
  raises("timeout", weir.timeout, 1, plain.send, plain, 1)
  roomy:send(1)
  roomy:close()
  lu.assertEquals({ roomy:receive(), roomy:receive(), (roomy:receive()) }, { 1 })
end

function TestChannel.test_receivers_get_the_error_of_its_closing_once_it_is_empty()
  local channel, failure = weir.channel(2), { reason = "the producer has failed" }
  channel:send(1)
  channel:close(failure)
  channel:close "too late"
  raises("closed", channel.send, channel, 2)
  lu.assertEquals(channel:receive(), 1)
  for _ = 1, 2 do
    lu.assertIs(select(2, pcall(channel)), failure)
  end
end

function TestChannel.test_closing_with_an_error_fails_those_that_wait_and_a_map_of_it()
  local channel = weir.channel()
  local receiver = weir.spawn(pcall, channel)
  weir.spawn { function() channel:close "broken" end, delay = 1 }
  lu.assertEquals({ pcall(weir.map, channel, tostring) }, { false, "broken" })
  lu.assertEquals({ receiver:await() }, { false, "broken" })
end

function TestChannel.test_only_an_error_given_to_the_first_close_counts()
  local clean, with_false, variable = weir.channel(), weir.channel(), weir.channel()
  clean:close()
  clean:close "too late"
  with_false:close(false)
  pcall(function()
    local _ <close> = variable
    error "of the block"
  end)
  lu.assertEquals({ clean(), with_false(), (variable()) }, {})
end

function TestChannel.test_values_keep_their_order_while_its_buffer_grows_and_shrinks()
  local channel, sent, received = weir.channel(math.huge), 0, 0
  for _, burst in ipairs { { 10, 7 }, { 30, 20 }, { 100000, 100013 }, { 40, 40 } } do
    for _ = 1, burst[1] do
      sent = sent + 1
      channel:send(sent)
    end
    for _ = 1, burst[2] do
      received = received + 1
      assert(channel:receive() == received)
    end
  end
end

function TestChannel.test_each_waiting_receiver_makes_room_and_they_are_served_in_order()
  local channel, receivers = weir.channel(), {}
  for i = 1, 5 do
    receivers[i] = weir.spawn(channel)
  end
  weir.yield()
  for i = 1, 5 do
    channel:send(i)
  end
  raises("timeout", weir.timeout, 1, channel)
  for i, receiver in ipairs(receivers) do
    lu.assertEquals(receiver:await(), i)
  end
end

function TestChannel.test_calls_that_need_not_wait_allocate_nothing_and_keep_no_value()
  local channel, weak = weir.channel(64), setmetatable({ {} }, { __mode = "v" })
  channel:send(weak[1] or true)
  channel:receive()
  collectgarbage()
  lu.assertNil(weak[1])
  local function fill_and_empty(count)
    local before = collectgarbage "count"
    for i = 1, count do
      channel:send(i)
    end
    for _ = 1, count do
      channel:receive()
    end
    return collectgarbage "count" - before
  end
  fill_and_empty(1) -- the collection has taken the spare call frames
  lu.assertEquals(fill_and_empty(64), 0)
end

function TestChannel.test_where_lua_cannot_yield_only_a_call_that_must_wait_is_refused()
  local channel = weir.channel(1)
  local function send(text) channel:send(text) end
  refuses("cannot wait here", string.gsub, "ab", ".", send)
  lu.assertEquals(channel:receive(), "a")
  channel:send "c"
  refuses("call its methods with ':'", channel.send, weir.semaphore(1), 1)
  refuses("call its methods with ':'", channel.receive)
end

TestSemaphore = {}

function TestSemaphore.test_first_come_first_served_and_a_cancelled_waiter_makes_way()
  local log, semaphore = timeline(), weir.semaphore(2)
  local function hold(count)
    local _ <close> = semaphore:acquire(count)
    log(count)
  end
  local guard = semaphore:acquire()
  local big, small = weir.spawn({ hold, timeout = 1 }, 2), weir.spawn(hold, 1)
  raises("timeout", big.await, big)
  small:await()
  guard:release()
  guard:release()
  hold(2)
  log:is "1@1 2@1"
  refuses("can never be acquired", semaphore.acquire, semaphore, 3)
end

TestLimiter = {}

function TestLimiter.test_callers_take_turns()
  local log, limiter = timeline(), weir.limiter("1/s", 2)
  weir.map({ 2, 2, 0.5 }, function(cost)
    limiter:take(cost)
    log(cost)
  end)
  log:is "2@0 2@2 0.5@2.5"
  refuses("bad cost", limiter.take, limiter, -1)
  limiter:take()
end

TestBatch = {}

local function logging(log, seconds)
  return function(items)
    log(table.concat(items))
    weir.sleep(seconds)
    return items
  end
end

function TestBatch.test_one_at_a_time_by_size_age_or_close()
  local log = timeline()
  local batch = weir.batch(logging(log, 1), { size = 2, wait = 5 })
  for i = 1, 5 do
    batch:add(i)
  end
  log:at(1)
  weir.sleep(9)
  batch:add(6)
  batch:close()
  log:is "12@0 34@1 5@6 6@10"
  log:at(11)
  raises("closed", batch.add, batch, 7)
end

function TestBatch.test_callers_get_their_own_result_or_the_error()
  local batch = weir.batch(
    function(items) return items[1] == 3 and error("boom", 0) or { -items[1], -items[2] } end,
    { size = 2 }
  )
  local err = raises("failed", weir.map, { 1, 2, 3 }, batch)
  lu.assertEquals({ err.results, err.cause }, { { -1, -2 }, "boom" })
  batch:close()
end

function TestBatch.test_close_raises_a_failure_that_no_caller_got()
  local batch = weir.batch(suite.failing "boom", { size = 1 })
  batch:add(1)
  lu.assertEquals({ pcall(batch.close, batch) }, { false, "boom" })
  refuses("needs a `size`", weir.batch, print, {})
end

function TestBatch.test_as_a_close_variable_it_flushes_even_when_cancelled()
  local log = timeline()
  raises("timeout", weir.timeout, 1, function()
    local batch <close> = weir.batch(logging(log, 1), { wait = 9 })
    batch:add "x"
    weir.sleep(9)
  end)
  log:is "x@1"
  log:at(2)
end

function TestBatch.test_the_wait_counts_from_the_oldest_item()
  local log = timeline()
  local batch <close> = weir.batch(logging(log, 0), { size = 9, wait = 3 })
  batch:add "a"
  weir.sleep(2)
  lu.assertEquals(batch "b", "b")
  log:is "ab@3"
end

TestEvery = {}

function TestEvery.test_missed_ticks()
  for missed, expected in pairs { skip = "r@2 r@8 r@10", burst = "r@2 r@7 r@7 r@8 r@10", delay = "r@2 r@9" } do
    local log = timeline()
    local task = weir.every(2, function()
      log "r"
      if #log == 1 then weir.sleep(5) end
    end, { missed = missed })
    weir.sleep(10.5)
    task:cancel()
    task:result()
    log:is(expected)
  end
  refuses("bad missed", weir.every, 1, print, { missed = "never" })
  refuses("bad period", weir.every, 0, print)
end

function TestEvery.test_no_drift_and_cancelling_stops_the_run()
  local log, runs = timeline(), 0
  local task = weir.every("100ms", function()
    runs = runs + 1
    if runs == 10000 then log "last" end
    weir.sleep(runs < 10000 and 0.1 or 99)
  end)
  weir.sleep(1001)
  task:cancel()
  raises("cancelled", task.await, task)
  log:is "last@1000"
  log:at(1001)
end

function TestEvery.test_ticks_are_skipped_by_default_and_a_run_takes_its_jobs_options()
  local log = timeline()
  local function slow_at_first() weir.sleep(#log == 1 and 9 or 0) end
  local task = weir.every(2, { log:job "r", slow_at_first, timeout = 4.5, retry = { retries = 1, delay = 0 } })
  weir.sleep(9)
  task:cancel()
  task:result()
  log:is "r@2 r@6.5 r@8"
end

suite.run()
