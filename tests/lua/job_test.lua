local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local failing, raises, refuses, timeline = suite.failing, suite.raises, suite.refuses, suite.timeline

local function identity(...) return ... end

TestUnits = {}

function TestUnits.test_durations_sizes_and_rates()
  local durations = { ["250ms"] = 0.25, ["1.5s"] = 1.5, ["1h30m"] = 5400, ["2d"] = 172800, [" 10 Seconds"] = 10 }
  for text, seconds in pairs(durations) do
    local log = timeline()
    weir.sleep(text)
    log:at(seconds)
  end
  for text, bytes in pairs { ["64K"] = 65536, ["64 KiB"] = 65536, ["1.5G"] = 3 << 29, ["64kB"] = 64000, ["1GB"] = 1e9 } do
    weir.push { identity, bytes = text }
    lu.assertEquals(weir.default:stats().bytes, bytes)
    weir.wait()
  end
  for text, rate in pairs { ["5/s"] = 5, ["120 / Minute"] = 2, ["15/10s"] = 1.5 } do
    lu.assertEquals(weir.queue({ rate = text }):rate(), rate)
  end
end

function TestUnits.test_math_huge_is_no_bound()
  local log, options = timeline(), {}
  for name in ("limit capacity max_bytes rate quota key_limit key_rate timeout deadline"):gmatch "%S+" do
    options[name] = math.huge
  end
  local q = weir.queue(options)
  for _ = 1, 2000 do
    q:push({ weir.sleep, key = 1, bytes = "1G" }, "1d")
  end
  q:wait()
  log:at(86400)
end

TestChains = {}

function TestChains.test_a_deadline_counts_the_wait_for_room()
  local q, log = weir.queue { limit = 1, capacity = 1 }, timeline()
  q:push(weir.sleep, 5)
  q:push(weir.sleep, 5)
  raises("deadline", weir.all, { q:push { log:job "late", deadline = 2 } })
  log:at(5)
  q:push(weir.sleep, 5)
  raises("deadline", weir.all, { q:push { log:job "cut short", deadline = 7 } })
  log:at(12)
  q:wait()
  log:is ""
end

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

function TestChains.test_the_steps_share_one_slot_and_the_first_error_ends_them()
  local log, q = timeline(), weir.queue { limit = 1 }
  local task = q:push { log:job("a", 1), log:job("b", 1), failing "boom", log:job "unreached" }
  weir.yield()
  q:unshift(log:job "other")
  lu.assertEquals({ task:result() }, { false, "boom" })
  q:wait()
  log:is "a@0 b@1 other@2"
  lu.assertIs(weir.chain { weir.current, timeout = 1, retry = 1 }(), weir.current())
end

function TestChains.test_only_four_options_apply_to_an_inner_step()
  local whole = { deadline = 1, delay = 1, priority = 1, needs = {}, key = 1, cost = 1, slots = 1, bytes = 1 }
  for name, value in pairs(whole) do
    refuses(("option '%s' applies to a whole task"):format(name), weir.chain, { { print, [name] = value } })
  end
  local log = timeline()
  local step = { log:job("try", 9), name = "step", timeout = 1, retry = { retries = 1, delay = 0 }, record = "step" }
  raises("timeout", weir.chain { function() weir.sleep(5) end, step })
  log:is "try@5 try@6"
end

function TestChains.test_priority_cost_and_bytes_may_be_functions_of_the_arguments()
  local log, q = timeline(), weir.queue { rate = 1 }
  local function sum(a, b) return a + b end
  for n = 1, 3 do
    q:push({ sum, log, priority = sum, cost = sum, bytes = sum }, n, 10)
  end
  lu.assertEquals(q:stats().bytes, 36)
  q:wait()
  log:is "13@0 12@13 11@25"
end

function TestChains.test_a_timeout_counts_from_the_start_and_a_deadline_from_the_push()
  local q = weir.queue { limit = 1 }
  q:push(weir.sleep, 5)
  local timed, due = q:push({ weir.sleep, timeout = 2 }, 1), q:push({ weir.sleep, deadline = 6.5, retry = 9 }, 1)
  raises("deadline", due.await, due)
  lu.assertEquals({ timed.state, due.state, due.attempts }, { "done", "failed", 1 })
end

function TestChains.test_a_queue_gives_the_defaults_that_a_job_lacks()
  local q = weir.queue { timeout = 1, retry = { retries = 1, delay = 0 }, deadline = 10 }
  local function ending(job, seconds)
    local task = q:push(job, seconds)
    local ok, err = task:result()
    return { ok or err.kind, task.attempts }
  end
  lu.assertEquals(ending(weir.sleep, 5), { "timeout", 2 })
  lu.assertEquals(ending(weir.chain { weir.sleep, retry = 0 }, 5), { "timeout", 1 })
  lu.assertEquals(ending({ weir.sleep, timeout = math.huge }, 50), { "deadline", 1 })
  lu.assertEquals(ending({ weir.sleep, timeout = 60, deadline = 60 }, 50), { true, 1 })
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

---The pauses of a task that always fails.
local function pauses_of(retry)
  local q, pauses = weir.queue(), {}
  q:on("retry", function(_, _, pause) table.insert(pauses, pause) end)
  q:push({ failing "boom", retry = retry }):result()
  return pauses
end

function TestRetries.test_the_default_pauses()
  lu.assertEquals(pauses_of { retries = 11, jitter = 0 }, { 0.1, 0.2, 0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30, 30 })
  lu.assertEquals(pauses_of { retries = 2, delay = 60, jitter = 0 }, { 60, 60 })
end

function TestRetries.test_jitter_only_shortens_a_pause_and_by_half_at_most_by_default()
  for shortest, retry in pairs { [15] = 500, [27] = { retries = 500, jitter = 0.1 } } do
    local pauses = { table.unpack(pauses_of(retry), 10) }
    table.sort(pauses)
    lu.assertEquals({ math.floor(pauses[1]), math.floor(pauses[#pauses]) }, { shortest, 29 })
  end
end

function TestRetries.test_each_attempt_has_the_arguments_and_the_last_error_is_the_tasks()
  local told, me = {}, nil
  local function first(text) return text .. weir.current().attempts end
  local function when(err, attempt)
    weir.sleep(1)
    me = weir.current()
    table.insert(told, err .. "/" .. attempt)
    return true
  end
  local task = weir.push({ first, function(text) error(text, 0) end, retry = { retries = 2, when = when } }, "e")
  lu.assertEquals({ select(2, task:result()), told, me == task }, { "e3", { "e1/1", "e2/2" }, true })
end

function TestRetries.test_a_cancellation_is_not_retried()
  local task = weir.push({ { weir.sleep, retry = 3 }, retry = 3 }, 9)
  weir.sleep(1)
  task:cancel()
  raises("cancelled", task.await, task)
  lu.assertEquals(task.attempts, 1)
end

function TestRetries.test_a_held_task_counts_as_waiting_and_then_joins_the_back_of_its_priority()
  local log, q = timeline(), weir.queue { limit = 1 }
  local function flaky() assert(weir.current().attempts > 1) end
  q:push { flaky, log:job "retried", retry = { retries = 1, delay = 1, jitter = 0 } }
  q:push { log:job "needy", needs = { weir.spawn(weir.sleep, 2) } }
  q:push { log:job "delayed", delay = 3 }
  q:push { log:job "low", priority = -1 }
  q:push(log:job("long", 5))
  weir.sleep(0.5)
  lu.assertEquals({ q:stats().running, q:stats().waiting, #q }, { 1, 4, 5 })
  q:push(log:job "early")
  weir.sleep(3)
  q:push(log:job "late")
  q:wait()
  log:is "long@0 early@5 retried@5 needy@5 delayed@5 late@5 low@5"
end

function TestRetries.test_every_retry_spends_its_cost_again()
  for _, options in ipairs { { quota = { tokens = "10/min" } }, { rate = "1/min" }, { key_rate = "1/min" } } do
    local log, q = timeline(), weir.queue(options)
    q:push({ { log:job "try", failing "boom", retry = 1 }, retry = 1, key = 1, cost = { tokens = 6 } }):result()
    log:is "try@0 try@60 try@120 try@180"
  end
end

TestBadInput = {}

function TestBadInput.test_only_a_likely_slip_gets_a_guess()
  refuses("unknown option 'concurrency': did you mean 'limit'?", weir.queue, { concurrency = 3 })
  refuses("unknown option 'id': expected one of min, max", weir.limit, { id = 3 })
  refuses("unknown option id: there are none", weir.support.options, { id = 3 }, {})
end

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
