local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

TestSqliteStore = require "support.store_conformance"(function() return weir.fs.tempdir() .. "/jobs.db" end)

TestDefaults = {}

function TestDefaults.test_a_queue_has_no_bounds_and_keeps_ended_jobs_for_a_week()
  local store <close> = weir.jobs.open(weir.fs.tempdir() .. "/jobs.db")
  local q, log, items = store:queue "q", suite.timeline(), {}
  for i = 1, 1100 do
    items[i] = 1
  end
  local first = q:push({ "nap", key = "k" }, 1)
  q:push_all(items, { "nap", key = "k" })
  q:work({ nap = weir.sleep }, { until_empty = true, limit = math.huge })
  log:at(1)
  weir.sleep "6d23h59m"
  lu.assertEquals(first.state, "done")
  weir.sleep "2m"
  lu.assertNil(first.state)
end

function TestDefaults.test_a_worker_has_three_slots_and_stays_when_the_queue_is_empty()
  local store <close> = weir.jobs.open(weir.fs.tempdir() .. "/jobs.db")
  local q, log = store:queue "q", suite.timeline()
  q:push_all({ 1, 2, 3, 4 }, "nap")
  suite.raises("timeout", weir.timeout, 5, q.work, q, { nap = log:job("nap", 1) })
  log:is "nap@0 nap@0 nap@0 nap@1"
end

suite.run()
