-- The commands of weir jobs that push, wait, send, filter, pause and drop.
local Api = require "support.api"
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, json, work = command.expect, weir.json, Api.work_on

---Returns the store, its queue "q", a function that runs `weir jobs` on it, and its path.
local function open()
  local path = weir.fs.tempdir() .. "/jobs.db"
  local store = weir.jobs.open(path)
  return store, store:queue "q", function(...) return command.run { "jobs", path, ... } end, path
end

TestPush = {}

function TestPush.test_values_come_back_as_they_are()
  local _ <close>, q, jobs, path = open()
  work(q)
  local values = ('[null,-9223372036854775808,[],{},{"password":"p"},"%s",null]'):format(("x"):rep(3 << 20))
  expect(command.run({ "jobs", path, "push", "q", "echo", "--arguments", "-" }, { stdin = values }), 0, "1\n", "")
  lu.assertTrue(expect(jobs("await", "1", "--json"), 0).stdout == values .. "\n")
  expect(jobs("push", "q", "echo", "--arguments", '["a \\"b\\"", 1.5, {"c": null}]'), 0, "2\n")
  expect(jobs("await", "2"), 0, 'a "b"\n1.5\n{"c":null}\n', "")
  expect(jobs("push", "q", "bytes"), 0, "3\n")
  expect(jobs("await", "q", "3"), 0, "\xff\0\n", "")
  lu.assertStrContains(expect(jobs("await", "3", "--json"), 5, "").stderr, "not UTF-8")
end

function TestPush.test_the_options_of_the_job()
  local store <close>, q, jobs = open()
  local need = store:queue("a:b"):push "echo"
  local words = { "--name=7", "--key=k", "--unique=u", "--delay=3600", "--priority=-2", "--needs=a:b:1", "--cost=2" }
  local pushed = json.decode(expect(jobs("push", "q", "add", "echo", "--json", table.unpack(words)), 0).stdout)
  local job = json.decode(jobs("show", "2", "--json").stdout)
  lu.assertEquals(pushed, { id = 2, queue = "q", token = job.token, new = true })
  lu.assertEquals({ job.name, job.key, job.steps }, { "7", "k", { "add", "echo" } })
  lu.assertEquals(job.waits_for, "1 of the jobs that it needs")
  expect(jobs("push", "q", "add", "--unique=u", "--replace", "--arguments=[1,2]"), 0, "2\n")
  store:queue("a:b"):work(Api.HANDLERS, { until_empty = true })
  work(q)
  expect(jobs("await", "2", "--job-token", job.token), 0, "3\n")
  expect(jobs("push", "q", "hang", "--timeout=1ms", '--retry={"retries":2,"delay":0}'), 0, "3\n")
  expect(jobs("await", "3"), 1, "")
  lu.assertEquals({ need.state, q:get(3).attempts }, { "done", 3 })
end

function TestPush.test_a_full_queue_is_waited_for_unless_told_otherwise()
  local store <close>, q, jobs, path = open()
  store:queue("q", { capacity = 1 }):push "echo"
  expect(jobs("push", "q", "echo", "--wait", "0"), 4, "", "weir: queue 'q' is full\n")
  local function waiting_push()
    local push = command.launch { "/bin/sh", "-c", 'exec "$0" jobs "$1" push q echo 2>&1', command.weir, path }
    push:expect "weir: waiting, since queue 'q' is full"
    return push
  end
  local stopped <close> = waiting_push()
  stopped:signal "TERM"
  expect(stopped:finish(), 143, "")
  local patient <close> = waiting_push()
  work(q)
  expect(patient:finish(), 0, "2\n")
end

function TestPush.test_bad_command_lines()
  local _ <close>, q, jobs = open()
  for cause, words in pairs {
    ["expected a queue and a handler"] = { "push", "q" },
    ["--arguments: bad JSON at line 1, column 3"] = { "push", "q", "a", "--arguments", "[1," },
    ["bad arguments: expected a list"] = { "push", "q", "a", "--arguments", "{}" },
    ["bad delay"] = { "push", "q", "a", "--delay", "soon" },
    ["bad --wait"] = { "push", "q", "a", "--wait", "soon" },
    ["bad --needs"] = { "push", "q", "a", "--needs", "1,,2" },
    ["there is no job 9 in 'q'"] = { "push", "q", "a", "--needs", "9" },
    ["push takes no --argument;"] = { "push", "q", "a", "--argument", "1" },
    ["unexpected '2'"] = { "await", "1", "2" },
    ["expected an id;"] = { "await" },
    ["expected an id and the name of an event"] = { "send", "1" },
    ["the value: bad JSON"] = { "send", "1", "paid", "yes" },
    ["expected a queue;"] = { "drop" },
    ["bad --key: it is empty"] = { "cancel", "--key", "" },
    ["expected either ids or"] = { "cancel", "1", "--key", "k" },
    ["takes no queue"] = { "serve", "q" },
  } do
    lu.assertStrContains(expect(jobs(table.unpack(words)), 2, "").stderr, cause)
  end
  for _, words in ipairs { { "push", "typo", "a" }, { "pause", "typo" }, { "resume", "typo" }, { "drop", "typo" } } do
    expect(jobs(table.unpack(words)), 1, "", "weir: there is no queue 'typo'; a script creates one with store:queue\n")
  end
  lu.assertEquals({ #q, json.decode(jobs("stats", "--json").stdout).typo }, { 0 })
end

TestAwait = {}

function TestAwait.test_its_status_tells_the_outcome()
  local _ <close>, q, jobs = open()
  work(q)
  expect(jobs("await", q:push("fail", "no luck").id), 1, "", "weir: job 1 has failed: no luck\n")
  local late = q:push { "echo", delay = "1h" }
  expect(jobs("await", late.id, "--wait", "10ms"), 4, "", "weir: job 2 is still waiting\n")
  late:cancel()
  expect(jobs("await", late.id, "--wait", "0"), 3, "", "weir: job 2 is cancelled\n")
  expect(jobs("await", "3"), 5, "", "weir: there is no job 3\n")
  expect(command.run { "jobs", "/no/such/store", "await", "3" }, 5, "")
end

function TestAwait.test_a_drain_ends_it()
  local _ <close>, q, _, path = open()
  local waiter <close> = command.launch { command.weir, "jobs", path, "await", q:push("a").id }
  command.eventually(function() return #weir.fs.list(("/proc/%d/task"):format(waiter.pid)) > 1 end)
  waiter:signal "TERM"
  expect(waiter:finish(), 143, "", "")
end

TestSend = {}

function TestSend.test_an_event_and_its_repeat()
  local _ <close>, q, jobs = open()
  work(q)
  local first, second = q:push("listen", "paid"), q:push("listen", "7")
  expect(jobs("send", "1", "paid", '{"by":"Ada"}', "--unique", "u"), 0, "sent\n", "")
  lu.assertEquals(first:await(), { by = "Ada" })
  expect(jobs("send", "1", "paid", "--unique", "u", "--json"), 0, '{"sent":false}\n')
  expect(jobs("send", "1", "paid"), 1, "", "weir: job 1 of 'q' has ended, so it takes no event\n")
  expect(jobs("send", "q", "2", "7"), 0)
  lu.assertEquals(second:await(), true)
end

TestQueues = {}

function TestQueues.test_pause_and_resume()
  local _ <close>, q, jobs = open()
  expect(jobs("pause", "q"), 0, "paused 'q'\n")
  lu.assertTrue(q:stats().paused)
  expect(jobs("resume", "q", "--json"), 0, '{"paused":false}\n')
  lu.assertFalse(q:stats().paused)
end

function TestQueues.test_drop_is_refused_while_there_is_a_worker()
  local _ <close>, q, jobs = open()
  local worker, items = weir.spawn(q.work, q, Api.HANDLERS), {}
  q:push("echo"):await()
  lu.assertStrContains(expect(jobs("drop", "q"), 1, "").stderr, "queue 'q' has a worker")
  worker:cancel()
  worker:result()
  for i = 1, 2500 do
    items[i] = i
  end
  q:push_all(items, "echo")
  expect(jobs("drop", "q"), 0, "dropped 'q' with 2501 jobs\n")
  expect(jobs("stats", "--json"), 0, "{}\n")
end

TestFilters = {}

function TestFilters.test_list_retry_and_cancel_take_only_the_jobs_that_match()
  local _ <close>, q, jobs = open()
  q:push({ "fail", key = "a" }, "disk is full")
  q:push({ "fail", key = "b" }, "Disk is gone")
  q:push({ "fail", key = "a", name = "other", unique = "u" }, "no route")
  q:work(Api.HANDLERS, { until_empty = true, limit = 1 })
  q:push({ "echo", key = "a" }, { to = "ada@example.org" })
  local function ids(...)
    local found = {}
    for position, job in ipairs(json.decode(expect(jobs("list", "--json", ...), 0).stdout)) do
      found[position] = job.id
    end
    table.sort(found)
    return table.concat(found, " ")
  end
  lu.assertEquals({ ids "--key=a", ids "--name=fail", ids "--unique=u" }, { "1 3 4", "1 2", "3" })
  lu.assertEquals({ ids "--error=disk", ids "--argument=ada@", ids("--error=disk", "--key=b") }, { "1 2", "4", "2" })
  expect(jobs("cancel", "--key", "a"), 0, "cancelled 1 job\n")
  expect(jobs("retry", "--key", "a", "--error", "disk"), 0, "retried 1 job\n")
  expect(jobs("cancel", "--state", "failed", "--name", "other"), 0, "cancelled 1 job\n")
  lu.assertEquals({ ids "--state=waiting", ids "--state=failed", ids "--state=cancelled" }, { "1", "2", "3 4" })
end

suite.run()
