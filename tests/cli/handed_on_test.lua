-- A result is kept only once what its work has handed on is safe.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

local PRELUDE = [[local weir = require "weir" weir.resume "r.db"
  local function die() weir.sleep(0) io.popen("kill -KILL $PPID"):close() end
  local function fail() error "no" end
]]

local function run_in(directory, source, ...)
  return command.run({ "--virtual-time", ... }, { cwd = directory, stdin = PRELUDE .. source })
end

local function kept_in(directory)
  return weir.json.decode(expect(command.run({ "state", "r.db", "--json" }, { cwd = directory }), 0).stdout)
end

local function kept_by(source)
  local directory = fs.tempdir()
  local result = run_in(directory, source, "-")
  return kept_in(directory), result, directory
end

-- Each runs as a recorded task, and as a recorded step.
local function check(is_kept, bodies)
  weir.map(bodies, function(body)
    for _, way in ipairs { "weir.spawn { work, record = 'work' }", "weir.step('work', work)" } do
      local outside, inside = body:match "^(.-)=>(.*)$"
      local source = ("local q = weir.queue() %s local function work() %s end %s"):format(
        outside or "",
        inside or body,
        way
      )
      local kept, result = kept_by(source)
      lu.assertEquals(kept.work, is_kept and 1 or nil, source .. "\n" .. result.stderr)
      lu.assertNotStrContains(result.stderr, "attempt to")
    end
  end)
end

TestTasks = {}

function TestTasks.test_kept_once_they_have_succeeded_or_were_answered()
  check(true, {
    "q:push(weir.sleep, 5) weir.spawn(function() weir.sleep(1) q:push(weir.sleep, 5) end)",
    "q:push({ weir.sleep, record = 'inner' }, 5)",
    "q:push(fail):result()",
    "local task = q:push(fail) weir.sleep(5) pcall(task.await, task)",
    "for _ = 1, 30 do q:push(fail) end pcall(q.wait, q)",
    "q:push({ type, needs = { q:push(fail) } }, 1):result()",
    "q:push(function() q:push(fail):result() end)",
    "pcall(weir.all, { fail, fail }) pcall(q.map, q, { 1, 2 }, fail)",
    "weir.race { function() weir.sleep(1) end, function() weir.sleep(2) end }",
    "weir.spawn(weir.sleep, 5):cancel()",
    "for _ = 1, 9 do q:push(weir.sleep, 5) end weir.sleep(1) q:cancel()",
    "pcall(function() local own <close> = weir.queue() own:push(weir.sleep, 5) fail() end)",
    "weir.step('inner', function() return nil, 'seen' end)",
    "q:push({ function() return nil, 'seen' end, record = 'inner' }):await()",
    "for task in q:stream({ 1 }, fail) do task:result() end",
    "for _ in q:stream({ 1, 2, 3, 4, 5, 6, 7, 8 }, weir.sleep) do break end",
    "return nil",
    "return false, 'an answer'",
  })
end

function TestTasks.test_not_kept_while_one_is_undone()
  check(false, {
    "q:push(function() weir.sleep(1) die() end)",
    "weir.spawn(function() q:push(function() weir.sleep(1) die() end) end)",
    "weir.all { function() q:push(function() weir.sleep(1) die() end) end }",
    "q:push(fail)",
    "q:push(fail) q:push(fail):result()",
    "q:push({ function() q:push(fail) end, record = 'inner' })",
    "weir.spawn(function() weir.sleep(1) pcall(q.wait, q) end) => q:push(fail)",
    "q:on('failed', type) => q:push(fail)",
    "weir.spawn(function() weir.sleep(1) q:cancel() end) => q:push(weir.sleep, 5)",
    "weir.spawn(function() weir.sleep(1) os.exit(0) end) => q:push(weir.sleep, 5)",
    "q:push(function() weir.defer(fail) end)",
    "q:push { function() return nil, 'unseen' end, record = 'inner' }",
    "for _ in q:stream({ 1 }, fail) do end",
    "return nil, 'an error'",
    "return os.execute 'false'",
  })
end

function TestTasks.test_not_kept_if_it_catches_what_a_drain_has_left_undone()
  for _, body in ipairs {
    "pcall(q.map, q, { 1, 2 }, weir.stop)",
    "q:push(weir.stop) q:push(type, 1):result()",
    "weir.stop() weir.yield() pcall(q.push, q, type, 1)",
  } do
    local kept, result =
      kept_by(("local q = weir.queue { limit = 1 } weir.step('work', function() %s end)"):format(body))
    expect(result, 143)
    lu.assertEquals(kept, {}, body)
  end
end

function TestTasks.test_the_result_is_delivered_at_once_and_reused_in_the_same_run()
  local _, result = kept_by [[
    local job = { function() print "ran" weir.spawn(weir.sleep, 60) return "done" end, record = "work" }
    for _ = 1, 2 do print(weir.push(job, 1):await(), weir.now()) end]]
  expect(result, 0, "ran\ndone\t0.0\ndone\t0.0\n")
end

local CRAWL = [[
  local q = weir.queue { limit = 2 }
  local function page(n)
    weir.sleep(1)
    if n == tonumber(arg[1]) then die() end
    print(n)
    for link = 2 * n, math.min(2 * n + 1, 40) do q:push({ page, record = "page" }, link) end
  end
  q:push({ page, record = "page" }, 1)]]

function TestTasks.test_a_killed_crawl_visits_every_page_and_skips_finished_branches()
  local directory = fs.tempdir()
  lu.assertEquals(run_in(directory, CRAWL, "-", "39").signal, 9)
  local again = expect(run_in(directory, CRAWL, "-"), 0).stdout
  for _, page in ipairs { 1, 2, 4, 9, 19, 39, 5, 10, 20, 40 } do
    lu.assertStrContains("\n" .. again, "\n" .. page .. "\n")
  end
  lu.assertNotStrContains(again, "\n3\n")
  lu.assertEquals(kept_in(directory), { page = 40 })
  expect(run_in(directory, CRAWL, "-"), 0, "")
end

function TestTasks.test_a_long_line_of_held_results_needs_little_memory()
  local directory = fs.tempdir()
  local source = [[
    local function page(n)
      if n < 20000 then weir.push({ page, record = "page" }, n + 1) end
      weir.spawn(weir.sleep, 1)
      weir.sleep(0.25)
      return ("x"):rep(500)
    end
    weir.push({ page, record = "page" }, 1)]]
  expect(run_in(directory, source, "--memory", "2M", "-"), 0)
  lu.assertEquals(kept_in(directory), { page = 20000 })
end

TestBatches = {}

function TestBatches.test_kept_once_the_items_are_written()
  check(true, {
    "local b = weir.batch(function() weir.sleep(1) end, { wait = 5 }) => b:add(1) b:add(2)",
    "local b = weir.batch(fail, { wait = 5 }) => pcall(b, 1)",
    "local last = weir.batch(type, { size = 9 }) local b = weir.batch(function() last:add(1) end, { size = 9 }) => b:add(1)",
  })
  check(false, {
    "local b = weir.batch(die, { wait = 5 }) => b:add(1)",
    "local b = weir.batch(fail, { wait = 5 }) => b:add(1)",
    "local b = weir.batch(function() q:push(fail) end, { wait = 5 }) => b(1)",
    "local out = io.open('out', 'w') local b = weir.batch(function() out:write 'x' end, { wait = 5 }) => b:add(1)",
  })
end

TestWrites = {}

function TestWrites.test_what_kept_work_wrote_survives_a_kill()
  local kept, result, directory = kept_by [[
    local out, lines = io.open("out", "a"), io.open("batched", "a")
    local batch = weir.batch(function(items) lines:write(table.concat(items)) end, { size = 3 })
    weir.map({ 1, 2, 3 }, { function(n) out:write(n) io.write(n) batch:add(n) end, record = "row" })
    weir.sleep(1)
    weir.step("last", type, 1)
    die()]]
  lu.assertEquals(kept, { row = 3, last = 1 })
  lu.assertEquals(
    { result.stdout, fs.read(directory .. "/out"), fs.read(directory .. "/batched") },
    { "123", "123", "123" }
  )
end

function TestWrites.test_so_does_what_it_wrote_in_a_thread()
  local directory = fs.tempdir()
  fs.write(
    directory .. "/m.lua",
    "local out = io.open('out', 'a') return { f = function(n) out:write(n) io.write(n) end }"
  )
  local source = [[local pool = weir.threads("m", { size = 1 })
    weir.step("row", function() pool:call("f", 1) end)
    die()]]
  local result = run_in(directory, source, "-")
  lu.assertEquals({ kept_in(directory), result.stdout, fs.read(directory .. "/out") }, { { row = 1 }, "1", "1" })
end

function TestWrites.test_what_the_work_has_made_itself_is_its_own_affair()
  check(true, {
    "local out <close> = io.open('out', 'w') weir.all { function() out:write 'x' end }",
    "local out <close> = io.open('out', 'w') weir.step('inner', function() out:write 'x' end)",
    "weir.fs.atomic('out', function(draft) weir.fs.append(draft, 'x') end)",
    "local out <close> = io.popen('cat >out', 'w') out:write 'x'",
    "local c = weir.channel() weir.spawn(c.send, c, 1) c:receive()",
    "local out = io.open('/dev/null', 'w') => out:write 'x'",
  })
end

function TestWrites.test_what_cannot_outlast_a_kill_is_not_kept()
  check(false, {
    "local out = io.open('out', 'w') => out:write 'x'",
    "io.output 'out' => io.write 'x'",
    "local out = io.tmpfile() => q:push(function() out:write 'x' end)",
    "local out = io.open('out', 'w') q:on('done', function() out:write 'x' end) => q:push(type, 1)",
    "local out = io.popen('cat >out', 'w') => out:write 'x'",
    "local c = weir.channel(1) => c:send(1)",
    "local c = weir.channel(1) => weir.step('inner', function() c:send(1) end)",
    "local out = io.open('/dev/full', 'a') => out:write 'x'",
  })
  for _, write in ipairs {
    "weir.fs.append(draft, 'x')",
    "weir.fs.write(draft, 'x')",
    "io.open(draft, 'a'):close()",
    "weir.run({ 'echo' }, { stdout = { file = draft } })",
    "os.execute('echo >>' .. draft)",
    "weir.threads('weir.fs', { size = 1 }):call('append', draft, 'x')",
  } do
    local kept, result =
      kept_by(("weir.fs.atomic('out', function(draft) weir.step('a', function() %s end) end)"):format(write))
    lu.assertEquals(kept, {}, write)
    lu.assertStrContains(expect(result, 0).stderr, "writes to the draft of 'out'")
  end
end

function TestWrites.test_it_says_once_what_to_record_instead()
  local kept, result = kept_by [[
    local out <close> = io.open("out", "w")
    weir.map({ 1, 2, 3 }, { function(n) out:write(weir.step("value", tostring, n)) end, record = "row" })]]
  lu.assertEquals(kept, { value = 3 })
  lu.assertStrMatches(result.stderr, "weir: stdin:5: results of 'row' are not kept: [^\n]*'out'[^\n]*weir.step[^\n]*\n")
end

function TestWrites.test_it_masks_the_label()
  local _, result =
    kept_by "local c = weir.channel(1) weir.step('ask ' .. weir.secret 'hunter2', function() c:send(1) end)"
  lu.assertStrContains(result.stderr, "results of 'ask ***' are not kept")
end

suite.run()
