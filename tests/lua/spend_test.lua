local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local timeline = suite.timeline

-- Each pair is an estimate and the real cost. The tasks run one at a time, and take a second each.
local function starts(options, ...)
  local log = timeline()
  options.limit = options.limit or 1
  local q <close> = weir.queue(options)
  for number, costs in ipairs { ... } do
    q:push {
      function()
        log(number)
        weir.sleep(1)
        for position = 2, #costs do
          weir.spend(costs[position])
        end
      end,
      cost = costs[1],
    }
  end
  return log
end

local function tokens(count) return { tokens = count } end

TestSpend = {}

function TestSpend.test_down_and_up_as_of_the_start()
  local quota = { quota = { tokens = "100/min" } }
  starts(quota, { tokens(80), tokens(10) }, { tokens(80), tokens(90) }, { tokens(11) }):is "1@0 2@1 3@61"
  starts(quota, { tokens(0), tokens(100) }, { tokens(1) }):is "1@0 2@60"
  starts(quota, { tokens(1), tokens(500) }, { tokens(1) }):is "1@0 2@60"
  starts(quota, { tokens(80), tokens(100), tokens(20) }, { tokens(80) }, { tokens(1) }):is "1@0 2@1 3@60"
end

function TestSpend.test_a_waiting_task_starts_as_soon_as_there_is_room()
  starts({ limit = 9, quota = { tokens = "100/min" } }, { tokens(80), tokens(0) }, { tokens(80) }):is "1@0 2@1"
end

function TestSpend.test_what_it_leaves_out_stays()
  local quota = { quota = { "2/min", tokens = "100/h" } }
  starts(quota, { tokens(50), tokens(0) }, { tokens(50), tokens(0) }, { tokens(50) }):is "1@0 2@1 3@60"
  starts(quota, { tokens(50), 0 }, { tokens(50), { 0 } }, { 1 }, { tokens(1) }):is "1@0 2@1 3@2 4@3600"
end

function TestSpend.test_a_plain_cost_counts_against_the_rate()
  starts({ rate = "1/10s" }, { 1, 0.5 }, { 1, 9, 2 }, { 1 }):is "1@0 2@5 3@25"
end

function TestSpend.test_a_retry_spends_the_estimate_again()
  local log, q = timeline(), weir.queue { quota = { tokens = "100/min" } }
  local function try()
    log "try"
    weir.all { function() weir.spend(tokens(30)) end }
    error "again"
  end
  q:push({ try, cost = tokens(60), retry = { retries = 2, delay = 0 } }):result()
  log:is "try@0 try@0 try@60"
end

function TestSpend.test_it_is_too_late_once_the_window_has_passed()
  starts({ quota = { tokens = "10/0.5s" } }, { tokens(1), tokens(10) }, { tokens(10) }):is "1@0 2@1"
end

function TestSpend.test_misuse()
  weir.spend(tokens(5)) -- in no queue
  suite.refuses("bad cost", weir.spend, "many")
  suite.refuses("bad cost", weir.spend, tokens(-1))
  local q = weir.queue { quota = { tokens = "9/s" } }
  q:push(function() suite.refuses("quota 'token'", weir.spend, { token = 1 }) end):await()
end

TestHolds = {}

function TestHolds.test_resume_ends_them_and_the_pause_that_was_asked_for()
  for _, key in ipairs { false, "a key" } do
    local log, q, tries = timeline(), weir.queue { limit = 1 }, 0
    local function refused()
      tries = tries + 1
      log "try"
      if tries == 1 then error { retry_after = 50 } end
    end
    q:push { refused, retry = 1, key = key or nil }
    q:push { log:job "next", key = key or nil }
    weir.sleep(5)
    q:resume()
    q:wait()
    lu.assertEquals({ log[1], log:now(), #log }, { "try@0", 5, 3 })
  end
end

function TestHolds.test_but_no_other_pause()
  local log, q = timeline(), weir.queue()
  q:push({ suite.failing { retry_after = 1 } }):result()
  local task = q:push {
    function()
      log "try"
      error "no"
    end,
    retry = { retries = 1, delay = 20, jitter = 0 },
  }
  weir.sleep(5)
  q:resume()
  task:result()
  log:is "try@1 try@21"
end

suite.run()
