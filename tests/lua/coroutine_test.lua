local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local raises, refuses, timeline = suite.raises, suite.refuses, suite.timeline

TestCoroutines = {}

function TestCoroutines.test_waits_pass_through_nested_coroutines()
  local log = timeline()
  local inner = coroutine.wrap(function()
    for i = 1, 2 do
      weir.sleep(1)
      coroutine.yield(i)
    end
  end)
  local outer = coroutine.create(function(prefix)
    for i in inner do
      prefix = coroutine.yield(prefix .. i)
    end
  end)
  log(select(2, coroutine.resume(outer, "a")))
  log(weir.spawn(function() return (select(2, coroutine.resume(outer, "b"))) end):await())
  log:is "a1@1 b2@2"
end

function TestCoroutines.test_one_that_waits_cannot_be_disturbed()
  local co, own = coroutine.create(weir.sleep), coroutine.running()
  local meddler = weir.spawn(function()
    for _, busy in ipairs { co, own } do
      lu.assertEquals(
        { coroutine.status(busy), coroutine.resume(busy) },
        { "normal", false, "cannot resume non-suspended coroutine" }
      )
      lu.assertErrorMsgContains("cannot close a normal coroutine", coroutine.close, busy)
    end
  end)
  lu.assertEquals({ coroutine.resume(co, 1), coroutine.status(co) }, { true, "dead" })
  meddler:await()
end

function TestCoroutines.test_a_task_looks_like_the_main_thread()
  lu.assertEquals({ select(2, coroutine.running()), coroutine.isyieldable() }, { true, false })
  lu.assertTrue(coroutine.wrap(coroutine.isyieldable)())
  refuses("attempt to yield from outside a coroutine", coroutine.yield)
end

function TestCoroutines.test_where_it_cannot_wait_or_yield()
  refuses("cannot wait here", table.sort, { 1, 2 }, weir.yield)
  refuses("cannot wait here", string.gsub, "x", ".", coroutine.wrap(weir.yield))
  refuses("cannot yield out of an open timeout", coroutine.wrap(function() weir.timeout(1, coroutine.yield) end))
  refuses("cannot yield out of an open timeout, shield", coroutine.wrap(function() weir.shield(coroutine.yield) end))
  lu.assertEquals(weir.timeout(1, coroutine.wrap(coroutine.yield), "inside"), "inside")
end

function TestCoroutines.test_a_failing_wrap_lets_its_closers_wait()
  local log = timeline()
  raises(
    "timeout",
    weir.timeout,
    1,
    coroutine.wrap(function()
      local q <close> = weir.queue()
      q:push(weir.shield, weir.sleep, 2)
      weir.sleep(9)
    end)
  )
  log:at(2)
end

function TestCoroutines.test_what_a_dead_coroutine_began_is_joined_when_the_attempt_ends()
  local log = timeline()
  local function shielded() weir.shield(weir.sleep, 2) end
  local co = coroutine.create(weir.all)
  weir.spawn({ coroutine.resume, timeout = 1 }, co, { shielded }):result()
  log:at(2)
  lu.assertFalse(coroutine.close(co))
end

TestRequire = {}

function TestRequire.test_a_module_may_wait_and_is_loaded_once()
  local log = timeline()
  package.preload.slow = log:job("loaded", 1)
  local function load() return (require "slow") end
  lu.assertEquals(weir.all { load, load }, { "loaded", "loaded" })
  log:is "loaded@0"
end

function TestRequire.test_errors_are_luas()
  package.preload.selfish = function() require "selfish" end
  refuses("module 'selfish' requires itself", require, "selfish")
  refuses("module 'absent' not found:\n\tno field package.preload['absent']", require, "absent")
  refuses("module 'weir.core' not found", require, "weir.core")
end

function TestRequire.test_weirs_modules_are_its_fields()
  for name in ("fs json csv http threads jobs log etcd kafka sql hash base64"):gmatch "%S+" do
    lu.assertIs(require("weir." .. name), weir[name])
  end
end

suite.run()
