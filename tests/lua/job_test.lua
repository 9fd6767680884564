local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, refuses, timeline = suite.failing, suite.raises, suite.refuses, suite.timeline

local function identity(...) return ... end

TestChains = {}

function TestChains.test_any_number_of_values_passes_through()
  for _, count in ipairs { 0, 1, 2, 8, 9, 300, 70000 } do
    local values = { n = count, "first" }
    values[count] = "last"
    local expected = table.pack(table.unpack(values, 1, count))
    for _, job in ipairs { identity, { identity, { identity, timeout = 1 }, retry = 1 } } do
      lu.assertEquals(table.pack(weir.push(job, table.unpack(values, 1, count)):await()), expected)
    end
    lu.assertEquals(table.pack(weir.push(table.unpack, values, 1, count):await()), expected)
  end
end

function TestChains.test_a_chain_is_called_pushed_or_a_step()
  local shout = weir.chain { string.upper, setmetatable({}, { __call = function(_, text) return text .. "!" end }) }
  lu.assertEquals(
    { shout "a", weir.push(shout, "b"):await(), weir.push({ shout, shout }, "c"):await() },
    { "A!", "B!", "C!!" }
  )
  local urgent = weir.chain { identity, priority = 1, name = "urgent" }
  lu.assertEquals(weir.push(urgent).name, "urgent")
  refuses("option 'priority' applies to a whole task", urgent)
end

function TestChains.test_a_job_table_may_change_after_its_push()
  local job = { identity, identity, name = "first" }
  local first = weir.push(job, 1)
  job[2], job.name = tostring, "second"
  local second = weir.push(job, 2)
  lu.assertEquals({ first.name, first:await(), second.name, second:await() }, { "first", 1, "second", "2" })
end

function TestChains.test_names_and_keys()
  local line = debug.getinfo(identity, "S").linedefined
  lu.assertStrMatches(weir.push({ { identity, retry = 1 }, identity }).name, ".*job_test.lua:" .. line)
  lu.assertEquals(weir.push(weir.sleep, 0).name, "weir.sleep")
  local computed = weir.push({ identity, name = string.upper, key = string.lower, priority = function() end }, "Ab")
  lu.assertEquals({ computed.name, computed.key }, { "AB", "ab" })
  local command = weir.push({ weir.run, retry = 1 }, { "true", "a b" })
  command:await()
  lu.assertEquals(command.name, "true a b")
  weir.wait()
end

TestRetries = {}

function TestRetries.test_pauses_grow_to_their_bound_without_the_slot()
  local log, q =
    timeline(), weir.queue { limit = 1, retry = { retries = 3, delay = 1, factor = 3, max_delay = 5, jitter = 0 } }
  local task = q:push { log:job "try", failing "boom" }
  q:push(log:job("other", 2))
  lu.assertEquals({ task:result() }, { false, "boom" })
  log:is "try@0 other@0 try@2 try@5 try@10"
  lu.assertEquals({ task.attempts, q:stats().retried }, { 4, 3 })
end

function TestRetries.test_what_the_error_and_when_decide()
  local function attempts(retry, err)
    local log, task = timeline(), weir.spawn { failing(err), retry = retry }
    task:result()
    return { task.attempts, log:now() }
  end
  lu.assertEquals(attempts(2, { retry_after = 7 }), { 3, 14 })
  lu.assertEquals(attempts(2, { retryable = false }), { 1, 0 })
  lu.assertEquals(attempts({ retries = 1, delay = "1h", jitter = 0 }, "x"), { 2, 3600 })
  lu.assertEquals(
    attempts({ retries = math.huge, delay = 0, when = function(_, n) return n < 2000 end }, "x"),
    { 2000, 0 }
  )
end

function TestRetries.test_an_inner_retry_keeps_the_slot_and_spends_again()
  local log, q, tries = timeline(), weir.queue { limit = 1, rate = 1 }, 0
  local function flaky()
    tries = tries + 1
    weir.defer(log:job("cleanup" .. tries))
    if tries < 3 then error "again" end
  end
  local task = q:push { function() weir.defer(log:job "outer") end, { flaky, retry = 5 }, log:job "after" }
  q:push(log:job "next")
  q:wait()
  log:is "cleanup1@0 cleanup2@1 after@2 cleanup3@2 outer@2 next@3"
  lu.assertEquals({ task.attempts, q:stats().retried }, { 1, 2 })
end

function TestRetries.test_timeouts_are_retried_and_a_deadline_ends_that()
  local log = timeline()
  local task = weir.push {
    log:job("try", 9),
    timeout = 1,
    deadline = 3.5,
    retry = { retries = 9, delay = 1, factor = 1, jitter = 0 },
  }
  lu.assertEquals(raises("deadline", task.await, task).cause.kind, "timeout")
  log:is "try@0 try@2"
  log:at(3.5)
end

TestBadInput = {}

function TestBadInput.test_jobs()
  local loop = {}
  loop[1] = loop
  for text, job in pairs {
    ["unknown option 'retries': did you mean 'retry'?"] = { print, retries = 1 },
    ["unknown option 'timeuot': did you mean 'timeout'?"] = { print, timeuot = 1 },
    ["unknown option 'max_dely': did you mean 'max_delay'?"] = { print, retry = { retries = 1, max_dely = 1 } },
    ['bad timeout: expected a duration such as 1.5, "250ms" or "1h30m", got "5 parsecs"'] = {
      print,
      timeout = "5 parsecs",
    },
    ["bad step 2: expected a function or a table of steps, got nil"] = { print, nil, print },
    ["it has no steps"] = { timeout = 1 },
    ["bad job: expected a function or a table of steps, got 5"] = 5,
    ["nested more than 50 deep"] = loop,
    ["option 'key' applies to a whole task"] = { { print, key = 1 } },
    ["bad delay"] = { print, delay = -1 },
    ["bad deadline"] = { print, deadline = 0 / 0 },
    ["bad priority"] = { print, priority = 1.5 },
    ["bad slots"] = { print, slots = function() return 0 end },
    ["bad cost"] = { print, cost = { tokens = "many" } },
    ["bad bytes"] = { print, bytes = "lots" },
    ["bad name"] = { print, name = true },
    ["bad key"] = { print, key = 0 / 0 },
    ["bad needs"] = { print, needs = { "name" } },
    ["no nil in it"] = { print, needs = { [2] = weir.current() } },
    ["bad retry:"] = { print, retry = true },
    ["bad retry.retries"] = { print, retry = { delay = 1 } },
    ["bad retry.jitter"] = { print, retry = { retries = 1, jitter = 2 } },
  } do
    refuses(text, weir.push, job)
  end
  refuses("bad job", weir.push)
  refuses("bad job", weir.spawn, nil)
  lu.assertEquals(#weir.default, 0)
end

function TestBadInput.test_queues()
  for text, options in pairs {
    ["bad limit: expected a whole number from 1 on, got 0"] = { limit = 0 },
    ["unknown option 'limt': did you mean 'limit'?"] = { limt = 1 },
    ["bad limit.max"] = { limit = { min = 4, max = 2 } },
    ["bad capacity"] = { capacity = "8" },
    ["bad rate"] = { rate = 0 },
    ["bad key_rate"] = { key_rate = "5/parsec" },
    ["bad burst"] = { burst = 0 },
    ["bad quota"] = { quota = { tokens = true } },
    ["bad max_bytes"] = { max_bytes = "1X" },
    ["unknown on_error 'stpo': did you mean 'stop'?"] = { on_error = "stpo" },
    ["bad options"] = 8,
  } do
    refuses(text, weir.queue, options)
  end
  refuses("call its methods with ':'", weir.default.push, print)
  refuses("call its methods with ':'", weir.default.wait, io.stdout)
  refuses("call its methods with ':'", weir.current().cancel)
  refuses("did you mean 'failed'?", weir.default.on, weir.default, "fail", print)
  refuses("bad duration", weir.sleep)
  refuses("bad function", weir.timeout, 1)
  refuses("bad cleanup", weir.defer, 5)
end

suite.run()
