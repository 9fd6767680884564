-- Stored jobs, with workers that are processes of their own.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, run, script, start = command.expect, weir.fs, command.run, command.script, command.start

---A queue, and a script's first line that opens the same as `q`.
local function new_queue()
  local path = fs.tempdir() .. "/jobs.db"
  local store = weir.jobs.open(path)
  weir.defer(function() store:close() end)
  local prelude = ("io.stdout:setvbuf 'line' local store <close> = weir.jobs.open %q local q = store:queue 'q' "):format(
    path
  )
  return store:queue "q", prelude, path
end

TestLeases = {}

function TestLeases.test_a_frozen_workers_late_result_is_refused()
  local q, prelude, path = new_queue()
  local task = q:push "work"
  local worker <close> = start(prelude .. [[
    local function work() print "began" io.read() return "late" end
    q:work({ work = work }, { lease = "500ms", until_empty = true })
  ]])
  worker:expect "began"
  do
    local _ <close> = command.lock(path, "flock") -- so that it is not frozen inside a commit
    worker:signal "STOP"
  end
  q:work({ work = function() return "in time" end }, { until_empty = true })
  worker:send "go on"
  worker:signal "CONT"
  lu.assertStrContains(expect(worker:finish(), 0).stderr, "has outlived its lease")
  lu.assertEquals({ task:await(), task.attempts, q:stats().done }, { "in time", 2, 1 })
end

function TestLeases.test_a_computing_worker_keeps_its_lease()
  local q, prelude = new_queue()
  local task = q:push "work"
  local worker <close> = start(prelude .. [[
    local function work() print "began" local began = weir.now() repeat until weir.now() - began > 2.5 return "computed" end
    q:work({ work = work }, { lease = "1s", until_empty = true })
  ]])
  worker:expect "began"
  q:work({ work = function() return "stolen" end }, { until_empty = true })
  lu.assertEquals({ task:await(), task.attempts }, { "computed", 1 })
  expect(worker:finish(), 0)
end

function TestLeases.test_a_killed_workers_chain_goes_on_from_its_step()
  local q, prelude = new_queue()
  local task = q:push({ "first", "second" }, "a")
  local worker <close> = start(
    prelude .. "q:work({ first = string.upper, second = function() print 'second' io.read() end }, { lease = 0.2 })"
  )
  worker:expect "second"
  worker:kill()
  q:work({ first = error, second = function(text) return text .. "b" end }, { until_empty = true })
  lu.assertEquals(task:await(), "Ab")
end

function TestLeases.test_a_job_too_large_for_its_worker_fails_alone()
  local q, prelude = new_queue()
  local large, small = q:push("work", ("x"):rep(8e6)), q:push("work", "x")
  expect(script(prelude .. "q:work({ work = string.len }, { until_empty = true })", "--memory", "6M"), 0)
  lu.assertEquals({ select(2, large:result()).kind, small:await() }, { "memory", 1 })
end

function TestLeases.test_a_handler_that_waits_for_its_own_queue_gets_a_warning()
  local q, prelude = new_queue()
  q:push "outer"
  local source = "pcall(weir.timeout, 60, q.work, q, { outer = function() q:push('inner'):await() end }, { limit = 1 })"
  lu.assertStrMatches(
    expect(script(prelude .. source, "--virtual-time"), 0).stderr,
    "weir: warning: a handler waits for job 2 [^\n]*\n"
  )
end

function TestLeases.test_a_lease_is_thirty_seconds_by_default()
  local q, _, path = new_queue()
  local task = q:push "time_left"
  local function time_left() return weir.capture { "sqlite3", path, "SELECT at - lease_time FROM timers, queue_states" } end
  q:work({ time_left = time_left }, { until_empty = true })
  lu.assertAlmostEquals(tonumber(task:await()), 27.5, 2.5)
end

function TestLeases.test_a_handler_that_exits_is_a_lost_worker_and_its_failure_is_printed()
  local q, prelude = new_queue()
  local task, printed = q:push "quit", ""
  for life = 1, 6 do
    local source = "q:work({ quit = function() os.exit(3) end }, { until_empty = true })"
    printed = printed .. expect(script(prelude .. source), life < 6 and 3 or 0).stderr
  end
  lu.assertEquals(printed, "weir: job 1 (quit) of 'q' failed: its worker died or froze 5 times while running it\n")
  lu.assertEquals(task.state, "failed")
end

TestHardship = {}

function TestHardship.test_large_results_are_reported_in_little_memory()
  local q, prelude = new_queue()
  q:push_all({ 1, 2, 3, 4, 5, 6, 7, 8 }, "large")
  local source = "q:work({ large = function() return ('x'):rep(3 << 20) end }, { limit = 8, until_empty = true })"
  expect(script(prelude .. source, "--memory", "64M"), 0, "", "")
  lu.assertEquals({ q:stats().done, q:get(8).attempts, #q:get(8):await() }, { 8, 1, 3 << 20 })
end

function TestHardship.test_a_handler_that_hoards_memory_fails_alone()
  local q, prelude = new_queue()
  local hoarder, other = q:push "hoard", q:push("upper", "a")
  local source = [[
    local function hoard() local all = {} while true do all[#all + 1] = {} end end
    q:work({ hoard = hoard, upper = string.upper }, { until_empty = true })
  ]]
  expect(script(prelude .. source, "--memory", "16M"), 0)
  lu.assertEquals({ select(2, hoarder:result()).kind, other:await() }, { "memory", "A" })
end

function TestHardship.test_a_worker_waits_out_a_full_disk()
  local q, prelude = new_queue()
  local task = q:push "large"
  local source = "local function large() print 'began' io.read() print 'ended' return ('x'):rep(1e6) end "
    .. "q:work({ large = large }, { until_empty = true })"
  local errors = fs.tempdir() .. "/errors"
  local line = 'trap "" XFSZ; exec "$0" -e "$1" 2>"$2"'
  local worker <close> =
    command.launch { "sh", "-c", line, command.weir, "local weir = require 'weir' " .. prelude .. source, errors }
  worker:expect "began"
  weir.run { "prlimit", "--pid", worker.pid, "--fsize=500000:" }
  worker:send "go on"
  command.eventually(function() return fs.read(errors):find "waiting for" end)
  weir.run { "prlimit", "--pid", worker.pid, "--fsize=unlimited:" }
  expect(worker:finish(), 0, "ended\n")
  lu.assertEquals({ #task:await(), task.attempts }, { 1e6, 1 })
end

function TestHardship.test_a_script_that_reads_its_store_as_a_file_loses_no_job()
  local path = fs.tempdir() .. "/jobs.db"
  local producer <close> = start(([[
    local path = %q
    local q = weir.jobs.open(path):queue "q"
    q:push "before"
    for _, suffix in ipairs { "", "-shm" } do io.open(path .. suffix):close() end
    weir.run({ "sqlite3", path, "SELECT count(*) FROM jobs" }, { stdout = "discard" })
    q:push "after"
    print "pushed" io.flush() io.read()
  ]]):format(path))
  producer:expect "pushed"
  producer:kill()
  lu.assertEquals(weir.capture { "sqlite3", path, "SELECT name FROM jobs" }, "before\nafter\n")
end

function TestHardship.test_pushes_are_synced_by_default_and_share_their_commits()
  local function count_syncs(limit, ...)
    local _, prelude = new_queue()
    local source = "local weir = require 'weir' "
      .. prelude
      .. "io.stderr:write 'go ' "
      .. ("weir.queue({ limit = %d }):map(('x'):rep(40):gmatch '.', function() q:push 'a' end)"):format(limit)
    local env = { LD_PRELOAD = command.build .. "/tests/libsyncs.so", ASAN_OPTIONS = "verify_asan_link_order=0" }
    local result = expect(run({ "-e" .. source, ... }, { env = env }), 0)
    return select(2, result.stderr:match("go (.*)"):gsub("fdatasync", ""))
  end
  lu.assertTrue(count_syncs(1) >= 40)
  lu.assertTrue(count_syncs(40) < 10)
  lu.assertTrue(count_syncs(1, "--sync=normal") < 5)
end

TestProducers = {}

function TestProducers.test_push_all_stores_more_than_its_memory_holds()
  local q, prelude = new_queue()
  local source = "local i = 0 q:push_all(function() i = i + 1 return i <= 1200 and ('x'):rep(1e4) or nil end, 'a')"
  expect(script(prelude .. source, "--memory", "8M"), 0, "", "")
  lu.assertEquals(#q, 1200)
end

function TestProducers.test_another_process_cancels_a_running_job_and_awaits_the_next()
  local q, prelude = new_queue()
  q:push "hang"
  q:push("upper", "a")
  local worker <close> = start(prelude .. [[
    local function hang() weir.defer(function() print "cleanup" end) print "began" weir.sleep "1h" end
    q:work({ hang = hang, upper = string.upper }, { limit = 1, until_empty = true })
  ]])
  worker:expect "began"
  local source = "q:get(1):cancel() print(select(2, q:get(1):result()).kind, q:get(2):await())"
  expect(script(prelude .. source), 0, "cancelled\tA\n", "")
  expect(worker:finish(), 0, "cleanup\n", "")
end

TestStopping = {}

function TestStopping.test_a_drain_ends_mains_pushes_and_waits()
  for _, call in ipairs { "q:push 'a'", "q:push_all({ 1 }, 'a')", "q:get(1):await()" } do
    local q, prelude = new_queue()
    q:push "a"
    expect(script(prelude .. "weir.stop() " .. call, "--grace", "1h"), 143, "", "")
    lu.assertEquals(#q, 1)
  end
end

local SLOW_WORKER =
  "q:work({ work = function() print 'began' repeat weir.sleep(0.01) until weir.stopping() end }, { limit = 1 })"

function TestStopping.test_sigterm_finishes_the_running_job_and_claims_no_other()
  local q, prelude = new_queue()
  local first, second = q:push { "work", "work" }, q:push "work"
  local worker <close> = start(prelude .. SLOW_WORKER .. " print 'returned'")
  worker:expect "began"
  worker:signal "TERM"
  expect(worker:finish(), 0, "began\nreturned\n", "")
  lu.assertEquals({ first.state, second.state, second.attempts }, { "done", "waiting", 0 })
end

function TestStopping.test_sigint_gives_jobs_back_at_once()
  local q, prelude = new_queue()
  local task = q:push "work"
  local worker <close> = start(prelude .. SLOW_WORKER)
  worker:expect "began"
  worker:signal "INT"
  expect(worker:finish(), 130, "", "")
  lu.assertEquals({ task.state, task.attempts }, { "waiting", 0 })
end

function TestStopping.test_observers_get_a_stored_jobs_retry_as_a_retry()
  local _, prelude = new_queue()
  local source = [[
    local _ <close> = weir.observe(function(event)
      if event.queue then print(event.event, event.argument, event.error, event.pause) end
    end, { events = { "retry", "failed" } })
    q:push { "a", retry = { retries = 1, delay = 0 } }
    q:work({ a = function() error("slip", 0) end }, { until_empty = true })
    for _, total in ipairs(weir.snapshot().totals) do
      if total.name:find "^worker of" then print(total.retried, total.failed) end
    end
  ]]
  expect(script(prelude .. source), 0, "retry\t1\tslip\t0.0\nfailed\t1\tslip\tnil\n1\t1\n")
end

function TestStopping.test_calls_wait_for_a_locked_store_and_say_so_once()
  local q, prelude, path = new_queue()
  local producer <close> = start(prelude .. [[
    print "open" io.read()
    print(select(2, pcall(weir.timeout, 2, q.push, q, "dropped")).kind)
    q:push "kept"
  ]])
  producer:expect "open"
  do
    local _ <close> = command.lock(path)
    producer:send "go on"
    producer:expect "timeout"
  end
  expect(producer:finish(), 0, "", ("weir: waiting for '%s': it is locked by another program\n"):format(path))
  lu.assertEquals({ #q, q:get(1).name }, { 1, "kept" })
end

function TestStopping.test_calls_that_give_up_on_a_locked_store_leave_nothing_behind()
  local _, prelude, path = new_queue()
  local producer <close> = start(prelude .. [[
    local function try(i) pcall(weir.timeout, 0.01, q.push, q, "a", ("x"):rep(1e4) .. i) end
    local function used_after(rounds)
      for _ = 1, rounds do weir.queue({ limit = 50 }):map(("x"):rep(50):gmatch "()x", try) end
      collectgarbage()
      return (weir.memory())
    end
    print "open" io.read()
    local before = used_after(1)
    print(used_after(6) - before < 1e6)
  ]])
  producer:expect "open"
  local holder <close> = command.lock(path)
  producer:send "go on"
  producer:expect "true"
  holder:kill()
end

TestCommand = {}

local function with_history()
  local q, prelude, path = new_queue()
  q:push("upper", "a")
  q:push({ "upper", "fail", key = "k" }, "\27[2J\255")
  local worked = script(
    prelude .. "q:work({ upper = string.upper, fail = function(text) error(text, 0) end }, { until_empty = true })"
  )
  lu.assertStrMatches(
    expect(worked, 0).stderr,
    "weir: job 2 %(upper%) of 'q' failed: \\x1b%[2J\\xff\nstack traceback:\n\tstdin:1: .*\n"
  )
  q:push "later"
  return function(...) return run { "jobs", path, ... } end, q, path
end

local function json(result) return weir.json.decode(expect(result, 0).stdout) end

function TestCommand.test_stats_list_and_show()
  local jobs = with_history()
  expect(
    jobs "stats",
    0,
    "queue  waiting  running  done  failed  cancelled  retried\nq            1        0     1       1          0        0\n"
  )
  lu.assertEquals(json(jobs("stats", "--json")).q.failed, 1)
  lu.assertEquals(#json(jobs("list", "q", "--json")), 3)
  lu.assertEquals(json(jobs("list", "--state=running", "--json")), {})
  lu.assertStrContains(jobs("list", "--limit", "2").stderr, "there are more")
  lu.assertEquals(json(jobs("show", "1", "--json")).results, { "A" })
  local failed = json(jobs("show", "2", "--json"))
  lu.assertEquals(
    { failed.steps, failed.step, failed.key, failed.error },
    { { "upper", "fail" }, 2, "k", "\27[2J\\xff" }
  )
  for _, result in ipairs { jobs "list", jobs("show", "2") } do
    lu.assertStrContains(result.stdout, "\\x1b[2J\\xff")
    lu.assertNotStrContains(result.stdout, "\27")
  end
end

function TestCommand.test_retry_cancel_and_purge()
  local jobs, q = with_history()
  expect(jobs("retry", "1"), 1, "retried 0 jobs\n", "weir: job 1 cannot be retried: it is done\n")
  expect(jobs("retry", "2", "9"), 1, "", "weir: there is no job 9\n")
  expect(jobs("retry", "--state", "failed"), 0, "retried 1 job\n")
  expect(jobs("cancel", "3", "--json"), 0, '{"cancelled":1}\n')
  expect(jobs "purge", 0, "purged 2 jobs\n")
  lu.assertEquals({ q:get(1), q:get(2).state, q:get(3) }, { nil, "waiting", nil })
end

function TestCommand.test_retry_and_purge_as_json()
  local jobs = with_history()
  expect(jobs("retry", "2", "--json"), 0, '{"retried":1}\n')
  expect(jobs("purge", "--json"), 0, '{"purged":1}\n')
end

function TestCommand.test_bad_command_lines()
  local jobs, _, path = with_history()
  for _, words in ipairs {
    {},
    { "stat" },
    { "retry" },
    { "show" },
    { "list", "--all" },
    { "purge", "--state", "waiting" },
    { "list", "--limit" },
  } do
    lu.assertStrContains(expect(jobs(table.unpack(words)), 2, "").stderr, "see weir jobs --help")
  end
  expect(jobs("stats", "other"), 1, "", "weir: there is no queue 'other'; a script creates one with store:queue\n")
  expect(run { "jobs", path .. "x", "stats" }, 1)
  lu.assertNil(fs.stat(path .. "x"))
end

function TestCommand.test_a_damaged_job_fails_alone()
  local q, _, path = new_queue()
  q:push_all({ 1, 2, 3 }, "work")
  command.sql(path, "UPDATE jobs SET plan = x'ff' WHERE id = 1; UPDATE jobs SET arguments = x'' WHERE id = 2")
  q:work({ work = tostring }, { until_empty = true })
  lu.assertEquals(
    { select(2, q:get(1):result()).kind, select(2, q:get(2):result()).kind, q:get(3):await() },
    { "parse", "parse", "3" }
  )
  lu.assertStrContains(expect(run { "jobs", path, "list" }, 0).stdout, "(damaged)")
end

function TestCommand.test_a_changed_byte_is_noticed()
  local q, _, path = new_queue()
  local task = q:push("work", "pay 100")
  local hex =
    weir.capture({ "sqlite3", path, "SELECT replace(hex(arguments), '313030', '393030') FROM jobs" }):match "%x+"
  command.sql(path, ("UPDATE jobs SET arguments = x'%s'"):format(hex))
  q:work({ work = tostring }, { until_empty = true })
  lu.assertEquals(select(2, task:result()).kind, "parse")
end

function TestCommand.test_a_damaged_queue_is_an_error_that_says_so()
  local q, _, path = new_queue()
  command.sql(path, "UPDATE queue_states SET keep = 'x'")
  lu.assertStrContains(suite.raises("parse", q.push, q, "a").message, "jobs.db': it is damaged")
end

function TestCommand.test_the_shop_example_and_its_own_tests()
  lu.assertStrContains(expect(run { "--virtual-time", "examples/shop_test.lua" }, 0).stdout, "2 successes")
  local path = fs.tempdir() .. "/shop.db"
  local function shop(...) return expect(run { "examples/shop.lua", path, ... }, 0).stdout end
  local function await_shown(text)
    return command.eventually(function()
      local shown = run({ "jobs", path, "show", "1" }).stdout
      return shown:find(text, 1, true) and shown
    end)
  end
  lu.assertEquals(shop("order", "42", "1500"), "job 1 of 'orders'\n")
  local _ <close> = command.launch { command.weir, "examples/shop.lua", path, "work" }
  lu.assertStrMatches(
    await_shown "waits_for  the event 'approval', until ",
    '.*\nhistory:\n  step charge#1 +done +%["payment .*'
  )
  lu.assertEquals(shop("send", "42", "approval") .. shop("send", "42", "delivered"), "sent\nsent\n")
  lu.assertStrContains(await_shown "state      done", "children   2, of which 0 unfinished")
end

function TestCommand.test_the_mailer_example()
  local directory = fs.tempdir()
  local function mailer(...) expect(run { "examples/mailer.lua", directory .. "/mail.db", ... }, 0, "", "") end
  mailer("push", "a@example.org", "../b@example.org", "a@example.org")
  mailer("work", directory .. "/out")
  lu.assertEquals(fs.list(directory .. "/out"), { "..%2Fb@example.org.eml", "a@example.org.eml" })
end

suite.run()
