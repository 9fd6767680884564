-- Keys of every type, and a key's places while tasks step aside and come back.
local suite = require "support.suite"
local weir = require "weir"

TestKeys = {}

function TestKeys.test_they_are_compared_as_table_keys_are()
  local q <close> = weir.queue { limit = 10, key_limit = 1 }
  local timeline, one, other = suite.timeline(), {}, {}
  for i, key in ipairs { true, false, one, other, io.stdin, 1, true, one, io.stdin } do
    q:push { timeline:job(i, 1), key = key }
  end
  q:wait()
  timeline:is "1@0 2@0 3@0 4@0 5@0 6@0 7@1 8@1 9@1"
end

function TestKeys.test_a_new_burst_applies_to_a_key_that_is_waiting()
  local q <close> = weir.queue { limit = 10, key_rate = "1/10s" }
  local timeline = suite.timeline()
  for i = 1, 4 do
    q:push { timeline:job(i), key = "k" }
  end
  weir.sleep(1)
  q:rate(math.huge, 3)
  q:wait()
  timeline:is "1@0 2@1 3@1 4@10"
end

TestComingBack = {}

---A task of key "k" that steps aside for a child, which ends at 1, and gives up waiting for its slot at 2.
local function push_parent(q, timeline)
  return q:push {
    function()
      local child = q:push(weir.sleep, 1)
      pcall(weir.timeout, 2, child.await, child)
      timeline "parent"
    end,
    key = "k",
  }
end

function TestComingBack.test_a_timeout_while_the_key_is_full()
  local q <close> = weir.queue { limit = 3, key_limit = 1 }
  local timeline = suite.timeline()
  push_parent(q, timeline)
  q:push { timeline:job("holder", 5), key = "k" }
  q:push { timeline:job("next", 1), key = "k" }
  q:push { timeline:job "last", key = "k" }
  q:wait()
  timeline:is "holder@0 parent@2 next@5 last@6"
end

function TestComingBack.test_a_timeout_while_the_key_is_had_and_the_queue_is_full()
  local q <close> = weir.queue { limit = 2, key_limit = 1 }
  local timeline = suite.timeline()
  push_parent(q, timeline)
  q:push { timeline:job("holder", 5), delay = 0.5 }
  q:push { timeline:job("next", 1), key = "k", delay = 0.75 }
  q:push { timeline:job "last", key = "k", delay = 0.75 }
  weir.sleep(0.6)
  q:limit(1)
  weir.sleep(2.4)
  q:limit(3)
  q:wait()
  timeline:is "holder@0.5 parent@2 next@3 last@4"
end

suite.run()
