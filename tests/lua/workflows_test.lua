-- Workflows on SQLite. cli/redis_workflows_test.lua has the same on Redis.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local function new_path() return weir.fs.tempdir() .. "/jobs.db" end

TestWorkflows = require "support.workflow_conformance"(new_path)

TestLimits = {}

function TestLimits.test_the_step_beyond_the_limit_is_refused_and_names_restart()
  local store <close> = weir.jobs.open(new_path())
  local q = store:queue "q"
  local task = q:push { "main", retry = 3 }
  local function main()
    weir.step("first", type, 1)
    -- Taking them all for real would only take time.
    suite.private("weir.jobs.workflow.branch").current().run.counts.steps = 99999
    weir.step("last", type, 1)
    weir.jobs.current():progress "at the limit"
    weir.step("beyond", type, 1)
  end
  q:work({ main = main }, { until_empty = true })
  lu.assertStrMatches(
    select(2, task:result()),
    ".*workflows_test.lua:%d+: a job may have 100000 steps; use job:restart.*"
  )
  lu.assertEquals({ task.progress, task.attempts }, { "at the limit", 1 })
end

suite.run()
