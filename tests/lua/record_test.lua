-- All of these share one resume file, so each has labels of its own.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses = suite.raises, suite.refuses

local function count_runs(fn)
  local runs = { count = 0 }
  local function counted(...)
    runs.count = runs.count + 1
    return fn(...)
  end
  return counted, runs
end

local function counter()
  local count = 0
  return function()
    count = count + 1
    return count
  end
end

local unrecorded = counter()
local without_a_file = { weir.step("same", unrecorded), weir.push({ unrecorded, record = "same" }):await() }
local path = weir.fs.tempdir() .. "/resume.db"
weir.resume(path)

TestRecord = {}

function TestRecord.test_without_a_file_nothing_is_kept() lu.assertEquals(without_a_file, { 1, 2 }) end

function TestRecord.test_a_kept_task_gives_all_its_results_without_running()
  local echo, runs = count_runs(function(...) return ... end)
  for _ = 1, 2 do
    local results = table.pack(weir.push({ echo, record = "echo" }, 1, nil, "x", 4, 5, 6, 7, 8, 9, nil):await())
    lu.assertEquals(results, table.pack(1, nil, "x", 4, 5, 6, 7, 8, 9, nil))
  end
  lu.assertEquals(runs.count, 1)
end

function TestRecord.test_a_stream_fetches_kept_results_at_its_readers_pace()
  local items, job = {}, { tostring, record = "paced" }
  for i = 1, 500 do
    items[i] = i
  end
  weir.map(items, job)
  local q, read = weir.queue { limit = 2 }, 0
  for task, item in q:stream(items, job, { ordered = true }) do
    weir.sleep(1)
    read = read + 1
    lu.assertEquals({ task:await(), task.attempts }, { tostring(item), 0 })
    lu.assertTrue(q:stats().done <= read + 128 + 2, "more than one round of replays is unread")
  end
  lu.assertEquals(read, 500)
end

function TestRecord.test_identity_is_the_label_and_the_arguments()
  local next_number = counter()
  local numbers = {}
  for i, arguments in ipairs {
    { "a", 1 },
    { "b", 1 },
    { "a", "1" },
    { "a", 1.0 },
    { "a", { 1 } },
    { "a", {} },
    { "a", weir.json.array() },
    { "a", "x", "y" },
    { "a", "xy" },
    { "a", { x = "y" } },
    { "a", { y = "x" } },
  } do
    numbers[i] = weir.step(arguments[1], next_number, table.unpack(arguments, 2))
  end
  lu.assertEquals(numbers, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11 })
  lu.assertEquals(weir.step("a", next_number, weir.json.decode "[1]"), 5)
  lu.assertEquals(weir.push({ next_number, record = "b" }, 1):await(), 2)
end

function TestRecord.test_the_order_of_pairs_does_not_matter()
  local keys = { true, false, 1, 2, 4, 1.5, -7 }
  for i = 1, 30 do
    table.insert(keys, "key" .. i)
  end
  local function shuffled(depth)
    local made = {}
    for i = 1, math.random(0, 200) do
      made["gone" .. i] = true
    end
    for key in pairs(made) do
      made[key] = nil
    end
    for i = #keys, 1, -1 do
      local other = math.random(i)
      keys[i], keys[other] = keys[other], keys[i]
      made[keys[i]] = tostring(keys[i])
    end
    if depth > 0 then
      made.inner, made[shuffled(0)] = shuffled(depth - 1), "a table as a key"
    end
    return made
  end
  local next_number = counter()
  for _ = 1, 30 do
    lu.assertEquals(weir.step("shuffled", next_number, shuffled(2)), 1)
  end
end

function TestRecord.test_a_kept_task_takes_no_slot_and_no_token()
  local items, job = {}, { tostring, record = "free", key = "k", delay = 5 }
  for i = 1, 300 do
    items[i] = i
  end
  local results = weir.map(items, job)
  local timeline = suite.timeline()
  local q <close> = weir.queue { limit = 1, rate = "1/min", quota = "2/h", key_limit = 1 }
  q:push { timeline:job("first", 10), key = "k" }
  lu.assertEquals(q:map(items, job), results)
  timeline:at(0)
  q:push(timeline:job "second"):await()
  timeline:is "first@0 second@60"
  lu.assertEquals(q:stats().done, 302)
end

function TestRecord.test_a_kept_task_still_waits_for_its_needs()
  weir.push({ tostring, record = "needy" }, 1):await()
  local timeline = suite.timeline()
  weir.push({ error, record = "needy", needs = { weir.push(weir.sleep, 3) } }, 1):await()
  timeline:at(3)
  local skipped = weir.push({ error, record = "needy", needs = { weir.push(suite.failing "no") } }, 1)
  raises("skipped", skipped.await, skipped)
end

function TestRecord.test_kept_tasks_can_be_cancelled_at_any_point()
  weir.push({ tostring, record = "dropped" }, 1):await()
  for yields = 0, 2 do
    local q = weir.queue()
    for _ = 1, 300 do
      q:push({ error, record = "dropped" }, 1)
    end
    for _ = 1, yields do
      weir.yield()
    end
    q:cancel()
    q:wait()
    lu.assertEquals(q:stats().cancelled + q:stats().done, 300)
  end
end

function TestRecord.test_what_does_not_succeed_runs_again()
  local job = function(fn, timeout) return weir.push({ fn, record = "flaky", timeout = timeout }, 1) end
  lu.assertEquals({ job(suite.failing "no"):result() }, { false, "no" })
  local hides = function() return pcall(weir.sleep, 10) end
  lu.assertEquals(select(2, job(hides, 1):result()).kind, "timeout")
  local cancelled = job(hides)
  weir.sleep(1)
  cancelled:cancel()
  raises("cancelled", cancelled.await, cancelled)
  raises("timeout", weir.timeout, 1, weir.step, "flaky", hides, 1)
  lu.assertEquals(job(function() return "at last" end):await(), "at last")
end

function TestRecord.test_a_task_is_kept_after_its_cleanups()
  local early
  local function work()
    weir.defer(function()
      early = weir.spawn(weir.step, "tidy", function() return "not yet kept" end, 1):await()
    end)
  end
  weir.push({ work, record = "tidy" }, 1):await()
  lu.assertEquals(early, "not yet kept")
end

function TestRecord.test_a_task_whose_cleanup_fails_is_not_kept()
  local q, next_number = weir.queue(), counter()
  local function work() return next_number(), weir.defer(suite.failing "no") end
  for run = 1, 2 do
    lu.assertEquals(q:push({ work, record = "untidy" }, 1):await(), run)
    raises("failed", q.wait, q)
  end
end

function TestRecord.test_listeners_of_kept_tasks_are_bounded_and_may_await_others()
  local q, inside, most, job = weir.queue(), 0, 0, { tostring, record = "heard" }
  weir.map({ 1, 2 }, job)
  q:on("done", function(_, result)
    inside = inside + 1
    most = math.max(most, inside)
    weir.sleep(1)
    inside = inside - 1
    if result == "1" then q:push(job, 2):await() end
  end)
  for _ = 1, 300 do
    q:push(job, 1)
  end
  q:wait()
  lu.assertEquals({ most, q:stats().done }, { 128, 600 })
end

function TestRecord.test_a_chain_goes_on_from_its_last_recorded_step()
  local double, runs = count_runs(function(n) return 2 * n end)
  local function chain(last) return weir.push({ { double, record = "double" }, last }, 21):result() end
  lu.assertFalse((chain(suite.failing "no")))
  lu.assertEquals({ chain(tostring) }, { true, "42" })
  lu.assertEquals(runs.count, 1)
end

function TestRecord.test_a_step_takes_a_whole_job()
  local attempts = counter()
  local function flaky(n) return attempts() < 3 and error "no" or n end
  lu.assertEquals(weir.step("whole", { flaky, tostring, retry = 2 }, 7), "7")
  lu.assertEquals(weir.step("whole", error, 7), "7")
end

TestScopes = {}

function TestScopes.test_labels_inside_a_recorded_task_are_its_own()
  local function work(n)
    local function own() return n end
    return table.concat {
      weir.step("inner", own),
      weir.all({ function() return weir.step("beside", own) end })[1],
      weir.map({ 0 }, function(zero) return weir.step("mapped", own, zero) end)[1],
      weir.spawn({ own, record = "spawned" }):await(),
      weir.step("nested", function() return weir.step("inner", own) end),
    }
  end
  lu.assertEquals(weir.map({ 1, 2 }, { work, record = "outer" }), { "11111", "22222" })
end

function TestScopes.test_those_in_its_cleanups_too()
  local undone = {}
  local function work(n)
    weir.defer(function()
      undone[n] = weir.step("undo", function() return n end)
    end)
    assert(n ~= 3)
  end
  raises("failed", weir.map, { 1, 2, 3 }, { work, record = "undone" })
  lu.assertEquals(undone, { 1, 2, 3 })
end

function TestScopes.test_what_listeners_push_is_not_scoped_by_whoever_found_it()
  local visit, runs = count_runs(function(page) return page < 3 and 3 or nil end)
  local q, job = weir.queue(), { visit, record = "page" }
  q:on("done", function(_, link) return link and q:push(job, link) end)
  for first = 1, 2 do
    q:push(job, first)
    q:wait()
  end
  lu.assertEquals(runs.count, 3)
end

function TestScopes.test_a_label_twice_with_no_arguments_raises()
  weir.step("bare", os.clock)
  refuses("the label 'bare' is used twice with no arguments", weir.step, "bare", os.clock)
  refuses("pass what tells them apart as arguments", weir.push, { os.clock, record = "bare" })
  weir.step("around", function()
    weir.step("bare", os.clock)
    refuses("used twice", weir.step, "bare", os.clock)
  end)
end

function TestScopes.test_a_retry_may_pass_the_same_labels()
  for _, record in ipairs { false, "retried" } do
    local paid, attempts = counter(), counter()
    local function work()
      local first, second = weir.step("pay", paid), weir.all({ { paid, record = "pay too" } })[1]
      return attempts() < 3 and error "no" or first + second
    end
    lu.assertEquals(weir.push({ work, retry = 2, record = record or nil }):await(), 3)
  end
end

function TestScopes.test_only_a_retry_may_use_a_label_again()
  local attempts = counter()
  local flaky = weir.chain {
    function()
      weir.step("in a loop", os.clock)
      if attempts() == 1 then error "no" end
    end,
    retry = 3,
  }
  flaky()
  refuses("used twice", flaky)
end

TestMisuse = {}

function TestMisuse.test_bad_calls()
  refuses("bad record", weir.step, nil, os.clock)
  refuses("bad record", weir.push, { os.clock, record = "" })
  refuses("bad job", weir.step, "label")
  refuses("applies to a whole task", weir.step, "label", { os.clock, priority = 1 })
  refuses("cannot wait here", string.gsub, "a", ".", function() weir.step("label", error, 1) end)
  refuses("a run has one resume file", weir.resume, path .. "2")
  refuses("bad resume file", weir.resume)
  weir.resume(path)
end

function TestMisuse.test_an_argument_that_cannot_be_stored_raises_in_the_push()
  refuses("cannot store a function, at argument 2.f", weir.push, { type, record = "odd" }, 1, { f = print })
end

function TestMisuse.test_a_result_that_cannot_be_stored_fails_the_task_once()
  local make, runs = count_runs(function() return 1, { items = { 1, { callback = print } } } end)
  local _, err = weir.push({ make, record = "unstorable", retry = 3 }, 1):result()
  lu.assertStrContains(err, "cannot store a function, at result 2.items[2].callback")
  lu.assertEquals(runs.count, 1)
end

suite.run()
