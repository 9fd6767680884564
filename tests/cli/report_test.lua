-- --summary, --log, weir.log and --trace.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, script = command.expect, weir.fs, command.script

local function entries(path)
  local list = {}
  for entry in weir.json.lines(path) do
    table.insert(list, entry)
  end
  return list
end

TestSummary = {}

function TestSummary.test_counts_times_and_holds()
  local source = [[
    local q = weir.queue { name = "api\27[2J", limit = 2, retry = { retries = 1, delay = 0 } }
    pcall(q.map, q, { 1, 1, 1, 1, 90, "never" }, weir.sleep)
  ]]
  local text = expect(script(source, "--summary", "--virtual-time"), 0, "").stderr
  lu.assertEquals(
    text:match("weir: took.*"):gsub("memory %d+%.%d MiB", "memory M"),
    [[
weir: took 1m32s, peak memory M
api\x1B[2J: 5 done, 1 failed, 0 cancelled, 1 retried
  wait          p50 1.0s, p90 2.0s, p99 2.0s, max 2.0s
  run           p50 1.0s, p90 1m30s, p99 1m30s, max 1m30s
  held back by  producer 1m30s (98%), limit 2.0s (2%)
]]
  )
end

function TestSummary.test_it_comes_after_an_interrupt_too()
  local result = command.signalled("weir.push(weir.sleep, 60) print 'send INT'", "--summary")
  lu.assertStrContains(expect(result, 130).stderr, "default: 0 done, 0 failed, 1 cancelled")
end

-- Events share readings of the clock, which must never give a task the time of other code. No bound here depends on
-- the machine's speed: the two times are parts of a third.
function TestSummary.test_the_time_of_a_listener_is_not_counted_as_the_next_tasks()
  local source = [[
    weir.observe(print, { events = {} })
    local q, listening = weir.queue { name = "q", limit = 1 }, 0
    q:on("done", function()
      local began = weir.now()
      repeat until weir.now() > began + 0.001
      listening = listening + weir.now() - began
    end)
    local began = weir.now()
    for _ = 1, 20 do q:push(os.clock) end
    q:wait()
    local elapsed = weir.now() - began
    for _, total in ipairs(weir.snapshot().totals) do
      if total.name == "q" then print(total.run.count, total.run.sum + listening <= elapsed) end
    end
  ]]
  expect(script(source), 0, "20\ttrue\n", "")
end

TestLog = {}

function TestLog.test_messages_go_to_stderr_as_text()
  local source =
    [[weir.log.warn("two\nlines\27[0m", { n = 1, path = 'a "b"', list = { 1 } }) require("weir.log").debug "d"]]
  expect(script(source), 0, "", 'warn: two\\x0alines\\x1b[0m list=[1] n=1 path="a \\"b\\""\ndebug: d\n')
end

function TestLog.test_events_and_messages_in_order()
  local path = fs.tempdir() .. "/log"
  local source = [[
    weir.push({ function() weir.log.info("hi", { level = 3, bytes = "\255", f = 0 / 0, ran = 2.5e-7 }) error("no\255", 0) end, name = "a" }):result()
  ]]
  for _ = 1, 2 do
    expect(script(source, "--log", path, "--virtual-time=2026-01-01T00:00:00Z"), 0, "", "")
  end
  local list, story = entries(path), {}
  for i, entry in ipairs(list) do
    story[i] = entry.event
  end
  lu.assertEquals(table.concat(story, " "), ("push start push start log failed done"):rep(2, " "))
  list[5].f = nil
  lu.assertEquals(list[5], {
    event = "log",
    level = "info",
    message = "hi",
    field_level = 3,
    ran = 2.5e-7,
    bytes = "\\xff",
    task = 2,
    time = 1767225600,
  })
  lu.assertEquals({ list[6].error, list[6].name, list[6].queue }, { "no\\xff", "a", "default" })
end

function TestLog.test_the_exact_lines_of_a_retry_with_awkward_text()
  local path = fs.tempdir() .. "/log"
  local source = [[
    local tries = 0
    local function flaky()
      tries = tries + 1
      weir.sleep(0.25)
      if tries == 1 then error { kind = "odd", message = '\1\t"\\ é\xC3 \u{D800}' } end
    end
    local first = weir.push { os.clock, name = "first" }
    weir.push({ flaky, name = "b", key = 7, needs = { first }, retry = { retries = 1, delay = 2, jitter = 0 } }, -12)
  ]]
  expect(script(source, "--log", path, "--virtual-time=2026-01-01T00:00:00Z"), 0, "", "")
  local lines = {}
  for line in fs.lines(path) do
    lines[#lines + 1] = line:find '"id":3' and line:gsub(',"traceback":".*"', "") or nil
  end
  local task = '"id":3,"key":"7",'
  lu.assertEquals({ lines[1], lines[2], lines[3], lines[5] }, {
    '{"argument":"-12","event":"push",' .. task .. '"name":"b","needs":[2],"queue":"default","time":1767225600.0}',
    '{"argument":"-12","attempt":1,"event":"start",'
      .. task
      .. '"name":"b","queue":"default","time":1767225600.0,"waited":0.0}',
    [[{"argument":"-12","attempt":1,"error":"\u0001\t\"\\ é\\xc3 \\xed\\xa0\\x80","event":"retry",]]
      .. task
      .. '"kind":"odd","name":"b","pause":2.0,"queue":"default","ran":0.25,"time":1767225600.25}',
    '{"attempt":2,"event":"done",' .. task .. '"name":"b","queue":"default","ran":0.25,"time":1767225602.5}',
  })
end

function TestLog.test_a_line_that_is_longer_than_a_piece_is_whole()
  local directory = fs.tempdir()
  local source = "weir.push(error, ('\\1'):rep(9000), 0):result()"
  expect(script(source, "--log", directory .. "/log", "--trace", directory .. "/trace"), 0, "", "")
  lu.assertEquals(entries(directory .. "/log")[5].error, ("\1"):rep(8192))
  lu.assertStrContains(fs.read(directory .. "/trace"), ("\\u0001"):rep(8192) .. '"}}\n')
end

function TestLog.test_each_level_reaches_the_file()
  local path, levels = fs.tempdir() .. "/log", {}
  expect(
    script("for level in ('debug info warn error'):gmatch '%l+' do weir.log[level] 'hi' end", "--log", path),
    0,
    "",
    ""
  )
  for _, entry in ipairs(entries(path)) do
    levels[#levels + 1] = entry.level
  end
  lu.assertEquals(levels, { "debug", "info", "warn", "error" })
end

function TestLog.test_a_file_that_cannot_be_written()
  expect(
    script("print 'ran'", "--log", "/no/such/log"),
    1,
    "",
    "weir: cannot write to /no/such/log: No such file or directory\n"
  )
  local result = script("weir.log.info 'kept' print 'ran'", "--log", "/dev/full")
  expect(
    result,
    1,
    "ran\n",
    "weir: the log has failed, and is off: cannot write to /dev/full: No space left on device\ninfo: kept\n"
  )
end

function TestLog.test_an_observer_that_raises_is_reported_once()
  local result = script "weir.observe(function() error 'broken' end) weir.map({ 1, 2 }, print)"
  expect(result, 1, "1\n2\n", "weir: an observer has failed, and is off: stdin:1: broken\n")
end

function TestLog.test_an_error_is_printed_as_text()
  lu.assertStrContains(script("error('a\\27[2J\\u{9b}b\\n\\tc', 0)").stderr, "weir: a\\x1B[2J\\xC2\\x9Bb\n\tc\n")
end

function TestLog.test_reports_and_events_hide_passwords()
  local path = fs.tempdir() .. "/log"
  local source = [[
    local function fail() error "no" end
    weir.push(fail, "redis://ada:s3@cret@host/0 http://:s3cret@other")
    weir.push(fail, { ["sasl.Password"] = "s3cret" })
    weir.push(weir.run, { "false", "https://ada:s3cret@host" }, { check = false })
  ]]
  local report = expect(script(source, "--log", path), 1).stderr
  lu.assertStrContains(report, '("redis://***@host/0 http://***@other")')
  lu.assertNotStrContains(report .. fs.read(path), "cret")
end

function TestLog.test_streams_take_flat_memory_and_survive_a_kill()
  local directory = fs.tempdir()
  local source =
    "for i = 1, 6000 do weir.push(weir.yield, ('x'):rep(70)) end weir.wait() print 'pushed' io.flush() while true do weir.push(os.clock) end"
  local child <close> =
    command.start(source, "--memory", "6M", "--log", directory .. "/log", "--trace", directory .. "/trace")
  child:expect "pushed"
  lu.assertEquals(child:kill().stderr, "")
  lu.assertTrue(#entries(directory .. "/log") > 15000)
  lu.assertTrue(#weir.json.decode(fs.read(directory .. "/trace") .. "]") > 10000)
end

TestTrace = {}

---The slices by name, and the arrows as "from>to". It checks that no two slices share a lane.
local function read_trace(path)
  local open, slices, sources, arrows = {}, {}, {}, {}
  local function slice_at(event)
    for _, slice in pairs(slices) do
      if slice.tid == event.tid and slice.ts <= event.ts and event.ts < (slice.ends or math.huge) then
        return slice.name
      end
    end
  end
  for _, event in ipairs(weir.json.decode(fs.read(path))) do
    if event.ph == "B" then
      lu.assertNil(open[event.tid])
      open[event.tid], slices[event.name] = event, event
    elseif event.ph == "E" then
      open[event.tid].ends, open[event.tid].outcome = event.ts, event.args.outcome
      open[event.tid] = nil
    elseif event.ph == "s" then
      sources[event.id] = slice_at(event)
    elseif event.ph == "f" then
      table.insert(arrows, sources[event.id] .. ">" .. slice_at(event))
    end
  end
  lu.assertEquals(open, {})
  table.sort(arrows)
  return slices, table.concat(arrows, " ")
end

function TestTrace.test_lanes_and_arrows()
  local path = fs.tempdir() .. "/trace.json"
  local source = [[
    local function nap() weir.sleep(1) end
    weir.limit(2)
    weir.graph { a = nap, b = nap, c = nap, d = { nap, needs = { "a", "c" } } }
    weir.push { nap, name = 'e"\255', needs = { weir.push { nap, name = "f" } } }
  ]]
  expect(script(source, "--virtual-time", "--trace", path), 0, "", "")
  local slices, arrows = read_trace(path)
  lu.assertEquals(arrows, 'a>d c>d f>e"\\xff')
  lu.assertEquals({ slices.d.ts, slices.d.ends, slices.d.outcome }, { 2e6, 3e6, "done" })
  lu.assertNotEquals(slices.a.tid, slices.b.tid)
  lu.assertTrue(slices.c.tid == slices.a.tid or slices.c.tid == slices.b.tid)
end

function TestTrace.test_late_queues_share_a_process_and_an_arrow_reaches_back_over_many_tasks()
  local path, processes = fs.tempdir() .. "/trace.json", {}
  local source = [[
    local function nap() weir.sleep(1) end
    for i = 1, 9000 do weir.push { os.clock, name = "filler" } end
    local last = weir.push { nap, name = "last", delay = 9, needs = { weir.push { nap, name = "first" } } }
    weir.sleep(2)
    for i = 1, 300 do weir.queue({ name = "q" .. i }):push { os.clock, name = "filler" } end
    for i = 1, 9000 do weir.push { os.clock, name = "filler" } end
  ]]
  expect(script(source, "--virtual-time", "--trace", path), 0, "", "")
  lu.assertEquals(select(2, read_trace(path)), "first>last")
  for name in fs.read(path):gmatch '"process_name","args":{"name":"(.-)"' do
    table.insert(processes, name)
  end
  lu.assertEquals({ #processes, processes[201] }, { 201, "(other)" })
end

function TestTrace.test_a_file_that_cannot_be_written()
  local problem = "weir: the trace has failed, and is off: cannot write to /dev/full: No space left on device\n"
  expect(script("for _ = 1, 2000 do weir.push(os.clock) end print 'ran'", "--trace", "/dev/full"), 1, "ran\n", problem)
end

function TestTrace.test_it_is_whole_after_an_interrupt()
  local path = fs.tempdir() .. "/trace.json"
  expect(
    command.signalled("weir.push { function() print 'send INT' weir.sleep(60) end, name = 'a' }", "--trace", path),
    130
  )
  lu.assertEquals(read_trace(path).a.outcome, "cancelled")
end

TestHolds = {}

function TestHolds.test_one_of_over_a_minute_is_announced_once()
  local source =
    [[local function refuse(seconds) weir.sleep(1) error { message = "slow down", retry_after = seconds } end
    local q = weir.queue { name = "api", limit = 9 }
    q:on("failed", function() return true end)
    pcall(q.map, q, { 60 }, refuse)
    pcall(q.map, q, { 7200, 7200, 7201 }, refuse)
    pcall(q.map, q, { 90 }, { refuse, key = "host" })
    pcall(weir.chain { refuse, retry = 1 }, 300)]]
  local said = command.script(source, "--virtual-time").stderr:gsub(" by: [^\n]*slow down[^\n]*", "")
  lu.assertEquals(
    said,
    "weir: queue 'api' is held back for 2h00m\nweir: key host of queue 'api' is held back for 1m30s\n"
      .. "weir: a retry is held back for 5m00s\n"
  )
end

suite.run()
