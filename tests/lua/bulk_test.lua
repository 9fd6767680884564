local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses, timeline = suite.raises, suite.refuses, suite.timeline

local function noop() end

local function numbers(last)
  local count = 0
  return function()
    count = count + 1
    return count <= last and count or nil
  end
end

---Its records are reused from the third item on.
local function narrow_queue(options)
  options = options or {}
  options.limit, options.capacity = options.limit or 1, 1
  return weir.queue(options)
end

TestEach = {}

function TestEach.test_runs_under_the_bounds_and_returns_the_count()
  local log = timeline()
  local count = narrow_queue({ limit = 2, rate = "1/s" }):each(numbers(5), function(item) log:job(item, 3)() end)
  lu.assertEquals(count, 5)
  log:is "1@0 2@1 3@3 4@4 5@6"
  log:at(9)
  lu.assertEquals({ weir.each({}, noop), weir.each({ false, false }, noop) }, { 0, 2 })
end

function TestEach.test_keeps_neither_items_nor_results()
  local alive, channel = setmetatable({}, { __mode = "k" }), weir.channel(9)
  local function make()
    local value = {}
    alive[value] = true
    return value
  end
  local caller = weir.spawn(weir.each, channel, make)
  for _ = 1, 5 do
    channel:send(make())
  end
  weir.sleep(1)
  collectgarbage()
  lu.assertNil(next(alive))
  channel:close()
  lu.assertEquals(caller:await(), 5)
end

function TestEach.test_raises_for_its_own_failures_once_all_have_ended()
  local q, ran = narrow_queue(), 0
  local other = q:push(error, "other")
  local err = raises("failed", q.each, q, numbers(300), function(item)
    ran = ran + 1
    if item % 2 == 0 then error("even", 0) end
  end)
  lu.assertEquals({ ran, err.count, #err.errors, err.cause, err.results }, { 300, 150, 100, "even" })
  other:result()
  q:wait()
end

function TestEach.test_does_not_raise_for_failures_that_a_listener_has_seen()
  local q = narrow_queue()
  q:on("failed", function(_, err) return err == "seen" end)
  lu.assertEquals(q:each({ "seen", "seen" }, function(item) error(item, 0) end), 2)
  local err = raises("failed", q.each, q, { "seen", "unseen", "seen" }, function(item) error(item, 0) end)
  lu.assertEquals({ err.count, err.cause }, { 1, "unseen" })
end

function TestEach.test_a_cancelled_item_is_not_passed_over()
  local q = weir.queue()
  raises("cancelled", q.each, q, { q }, q.cancel)
end

function TestEach.test_bad_arguments()
  refuses("bad source", weir.each, 3, noop)
  refuses("bad job", weir.each, {}, 3)
  refuses("options go in the job", weir.each, {}, noop, { retry = 1 })
end

TestReuse = {}

function TestReuse.test_items_allocate_nothing()
  local q = narrow_queue { timeout = 9, retry = 1 }
  local function allocated(count)
    collectgarbage "stop"
    local before = collectgarbage "count"
    q:each(numbers(count), { noop, priority = 1 })
    local after = collectgarbage "count"
    collectgarbage "restart"
    return after - before
  end
  allocated(10)
  lu.assertTrue(allocated(1000) < allocated(10) + 8)
end

function TestReuse.test_a_handle_stays_that_of_its_item()
  local handles = {}
  local results = narrow_queue():map(numbers(9), function(item)
    if item % 3 == 0 then table.insert(handles, weir.current()) end
    return item, "more"
  end)
  lu.assertEquals(results, { 1, 2, 3, 4, 5, 6, 7, 8, 9 })
  for position, handle in ipairs(handles) do
    lu.assertEquals({ handle.id - handles[1].id, handle:await() }, { 3 * position - 3, 3 * position, "more" })
  end
  lu.assertEquals(#handles, 3)
end

function TestReuse.test_a_listener_gets_handles_of_its_own_and_all_results()
  local q, heard = narrow_queue(), {}
  q:on("done", function(task, first, second) table.insert(heard, { task, first + second }) end)
  q:each(numbers(6), function(item) return item, item end)
  lu.assertEquals(#heard, 6)
  for item, event in ipairs(heard) do
    lu.assertEquals({ event[1]:await(), event[2] }, { item, 2 * item })
  end
end

function TestReuse.test_computed_options_do_not_pass_to_a_later_item()
  local seen = {}
  local function label(item) return item % 4 == 2 and "n" .. item or nil end
  local function note(item)
    if item > 8 then seen[item - 8] = { weir.current().key, weir.current().name:match "^n%d+$" } end
  end
  narrow_queue():each(numbers(11), { note, key = label, name = label })
  lu.assertEquals(seen, { {}, { "n10", "n10" }, {} })
end

function TestReuse.test_each_item_has_its_own_attempts_times_and_cleanups()
  local log, tries = timeline(), {}
  local function job(item)
    tries[item] = (tries[item] or 0) + 1
    weir.defer(function() log(item) end)
    weir.sleep(item == 4 and tries[item] == 1 and 9 or 1)
  end
  local q = narrow_queue { timeout = 2, retry = { retries = 1, delay = 0 } }
  q:each(numbers(6), { job, deadline = 7 })
  log:is "1@1 2@2 3@3 4@5 5@6 4@7 6@8"
end

function TestReuse.test_each_item_has_its_own_cost_and_bytes()
  local log = timeline()
  local q = narrow_queue { quota = "4/s" }
  q:each({ 1, 1, 1, 1, 4, 2, 2 }, { function(cost) log(cost) end, cost = function(cost) return cost end })
  log:is "1@0 1@0 1@0 1@0 4@1 2@2 2@2"
  q = narrow_queue()
  local bytes = q:map({ "aaaa", "bb", 0, 0, "c", 0 }, function() return q:stats().bytes end)
  lu.assertEquals(bytes, { 4, 2, 0, 0, 1, 0 })
end

function TestReuse.test_a_command_keeps_its_function()
  local outputs = narrow_queue():map({ "echo a", "echo b", "echo c", "echo d" }, weir.capture)
  lu.assertEquals(table.concat(outputs), "a\nb\nc\nd\n")
end

TestFirstAttempts = {}

function TestFirstAttempts.test_later_tasks_of_a_runner_get_the_defaults_and_their_arguments_again()
  local q, log = weir.queue { limit = 1, timeout = 2, retry = { retries = 1, delay = 0 } }, timeline()
  local function job(how, name)
    local attempt = weir.current().attempts
    weir.defer(function() log(name .. attempt) end)
    if attempt == 2 or how == "well" then return name, attempt end
    if how == "badly" then error "no" end
    pcall(weir.sleep, 9)
  end
  lu.assertEquals({ q:push(job, "well", "a"):await() }, { "a", 1 })
  lu.assertEquals({ q:push(job, "badly", "b"):await() }, { "b", 2 })
  lu.assertEquals({ q:push(job, "late", "c"):await() }, { "c", 2 })
  lu.assertFalse(q:push({ job, retry = 0 }, "badly", "d"):result())
  lu.assertEquals({ q:push({ job, priority = 1 }, "badly", "e"):await() }, { "e", 2 })
  log:is "a1@0 b1@0 b2@0 c1@2 c2@2 d1@2 e1@2 e2@2"
end

TestChains = {}

function TestChains.test_values_pass_through_any_number_of_steps()
  local steps = {}
  for length = 1, 26 do
    steps[length] = function(...)
      weir.yield()
      return length, ...
    end
    local values = { weir.push(weir.chain(steps)):await() }
    lu.assertEquals({ #values, values[1], values[length] }, { length, length, 1 })
  end
end

TestSources = {}

function TestSources.test_a_list_may_grow_and_shrink()
  local list = { 1, 2, 3 }
  local function grow(item)
    if item == 1 then table.move({ 4, 5, 6, 7, 8, 9 }, 1, 6, 4, list) end
    if item == 4 then
      list[9], list[8] = nil, nil
    end
  end
  lu.assertEquals(narrow_queue():each(list, grow), 7)
end

function TestSources.test_the_metamethods_of_a_list_may_wait_and_give_nil()
  local proxy = setmetatable({}, {
    __len = function() return 3 end,
    __index = function(_, index)
      weir.sleep(1)
      return index ~= 2 and index or nil
    end,
  })
  lu.assertEquals(weir.map(proxy, tostring), { "1", "nil", "3" })
end

suite.run()
