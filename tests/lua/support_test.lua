-- weir.support, used as a third party's module would. What needs a second run or a signal is in cli/support_test.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local support = require "weir.support"

local fs, raises, refuses = weir.fs, suite.raises, suite.refuses

local modules = fs.tempdir()
package.path = modules .. "/?.lua;" .. package.path

local function library(name, source)
  fs.write(("%s/%s.lua"):format(modules, name), 'local support = require "weir.support"\n' .. source)
  return support.require(name)
end

TestLibraries = {}

function TestLibraries.test_errors_and_tracebacks_name_the_callers_line()
  local check = library("checking", 'return function(value) support.duration(value, "pause") end')
  refuses("bad pause", check, "soon")
  local task = weir.spawn(function() check "soon" end)
  task:result()
  lu.assertStrContains(task.traceback, "support_test.lua")
  lu.assertNotStrContains(task.traceback, "checking")
end

function TestLibraries.test_one_is_loaded_once_and_may_wait()
  local loaded = library("waiting", 'require("weir").sleep(1) return { name = ... }')
  lu.assertEquals(loaded.name, "waiting")
  lu.assertIs(support.require "waiting", loaded)
  lu.assertIs(require "waiting", loaded)
end

function TestLibraries.test_failures_to_load()
  refuses("module 'absent' not found", support.require, "absent")
  refuses("broken.lua", library, "broken", "return return")
  refuses("bad module", support.require, 1)
end

TestArguments = {}

function TestArguments.test_checks_return_the_value()
  lu.assertEquals({ support.duration("2m", "d"), support.size("1K", "s"), support.count(3, "c", 1) }, { 120, 1024, 3 })
  lu.assertEquals({ support.flag(false, "f"), support.path "a", support.options(nil, {}) }, { false, "a", {} })
  refuses("bad c: expected a whole number from 1 on", support.count, 0, "c", 1)
  lu.assertEquals(raises("io", support.raise, "io", "no", { code = "EIO" }).code, "EIO")
  lu.assertEquals(support.error_text "at http://ada:secret@host/", support.mask "at http://ada:secret@host/")
  lu.assertNotStrContains(support.mask "at http://ada:secret@host/", "secret")
end

function TestArguments.test_its_own_are_checked()
  local ended = weir.spawn(type, 1)
  ended:await()
  refuses("bad names", support.options, {}, "name")
  refuses("bad names", support.options, {}, { (" "):rep(32):byte(1, -1) })
  refuses("bad class", support.facade, {}, "a thing", {})
  refuses("bad description", support.facade, { __name = "thing" }, nil, {})
  refuses("bad methods", support.facade, { __name = "thing" }, "a thing")
  refuses("bad cleanup", support.defer, {})
  refuses("bad handle", support.undefer, ended)
  refuses("bad task", support.join, {})
  refuses("one that has failed", support.print_failure, ended)
  refuses("bad metatable", support.storable, {})
  refuses("bad queue", support.group, ended)
  refuses("bad tag", support.group(weir.default).spawn, support.group(weir.default), "one", print)
  refuses("bad draft", support.flush_draft, io.stdout)
  refuses("bad format", support.writer, "-", { name = "two words", text_of = print })
  refuses("bad stream", support.forwarder, "stdin")
  refuses("bad text", support.forwarder "stdout", {})
  refuses("bad function", support.finally, nil, print)
  refuses("bad function", support.retry_on_no_memory)
  refuses("bad label", weir.suspend, print, 1)
end

function TestArguments.test_no_value_in_any_place_ends_the_process()
  local values = { 0, -1, "", {}, true, weir.current(), weir.default, weir.json.null, coroutine.create(type) }
  local skipped = { draft = true, forwarder = true, lend_terminal = true, writer = true, join = true }
  for name, fn in pairs(support) do
    for _, first in ipairs(type(fn) == "function" and not skipped[name] and values or {}) do
      pcall(fn)
      pcall(fn, first)
      for _, second in ipairs(values) do
        pcall(fn, first, second, second)
      end
    end
  end
end

TestObjects = {}

function TestObjects.test_a_facade_shows_only_its_methods()
  local Counter = { __name = "counter", hidden = print }
  function Counter:next() return self.count + 1 end
  local handle = support.facade(Counter, "a counter", { "next" }) { count = 1 }
  lu.assertEquals({ handle:next(), handle.count, handle.hidden }, { 2 })
  refuses("a counter (call its methods with ':')", handle.next)
end

function TestObjects.test_a_cleanup_can_be_dropped()
  local log = suite.timeline()
  weir
    .spawn(function()
      support.defer(suite.on_close(log:job "kept"))
      support.undefer(support.defer(log:job "dropped"))
    end)
    :await()
  log:is "kept@0"
end

function TestObjects.test_finally_cleans_up_in_a_coroutine_that_dies_and_keeps_the_traceback()
  local log = suite.timeline()
  lu.assertFalse(coroutine.resume(coroutine.create(support.finally), error, log, "cleaned"))
  log:is "cleaned@0"
  local function deep() error "no" end
  local task = weir.spawn(support.finally, function() deep() end, type, 1)
  task:result()
  lu.assertStrContains(task.traceback, "deep")
end

TestWaiting = {}

function TestWaiting.test_a_wait_has_its_label_in_dumps()
  local task = weir.spawn(weir.suspend, function() end, "the kettle")
  weir.yield()
  lu.assertStrContains(weir.dump(), "waits for the kettle")
  task:cancel()
  support.join(task)
end

function TestWaiting.test_check_cancelled_tells_whose_timeout_it_was()
  weir.timeout(2, function()
    pcall(weir.timeout, 1, weir.sleep, 5)
    support.check_cancelled()
  end)
  local is_checked = false
  raises("timeout", weir.timeout, 1, function()
    pcall(weir.sleep, 5)
    support.check_cancelled()
    is_checked = true
  end)
  lu.assertFalse(is_checked)
end

function TestWaiting.test_a_timeout_moves()
  local log = suite.timeline()
  raises("timeout", support.movable_timeout, 2, function(set_time_left)
    weir.sleep(1)
    set_time_left(4)
    weir.sleep(9)
  end)
  log:at(5)
end

function TestWaiting.test_only_a_lack_of_memory_is_retried()
  local log = suite.timeline()
  support.retry_on_no_memory(function()
    log "try"
    if #log < 3 then error("not enough memory", 0) end
  end)
  log:is "try@0 try@0.1 try@0.2"
  raises("other", support.retry_on_no_memory, suite.failing "other")
end

TestTasks = {}

function TestTasks.test_a_group_hands_out_tasks_as_they_end_and_cancels_the_rest()
  local log = suite.timeline()
  local slow
  do
    local group <close> = support.group(weir.queue { limit = 2 })
    group:push(1, weir.sleep, 3)
    group:push(2, weir.sleep, 1)
    slow = group:spawn(3, weir.sleep, 9)
    log(select(2, group:next()))
    log(select(2, group:next()))
  end
  log:is "2@1 1@3"
  lu.assertEquals(slow.state, "cancelled")
end

function TestTasks.test_a_group_returns_the_refusal_of_its_queue()
  local group <close> = support.group(weir.queue { on_error = "stop" })
  lu.assertNil(group:stop_error())
  group:push(1, error, "broken", 0)
  group:next():result()
  local task, refusal = group:push(2, print)
  lu.assertEquals({ task, refusal.kind, group:stop_error().cause }, { nil, "closed", "broken" })
  lu.assertNil(group:next())
end

function TestTasks.test_a_tree_waits_for_descendants_but_not_for_services()
  local log, outer, inner, service = suite.timeline(), support.task_tree(), support.task_tree(), nil
  outer:run(function()
    inner:run(weir.spawn, function()
      local trees = support.enclosing_trees()
      log(tostring(#trees == 2 and trees[1] == inner and trees[2] == outer))
      weir.spawn(weir.sleep, 2)
      service = support.spawn_service(weir.sleep, 9)
    end)
  end)
  log:is "true@0"
  log:at(2)
  lu.assertEquals({ outer:status().state, select(2, outer:status()), support.enclosing_trees() }, { "done", true, {} })
  refuses("runs one job", outer.run, outer, print)
  service:cancel()
  support.join(service)
end

function TestTasks.test_a_tree_is_cancelled_with_its_caller()
  local tree, child = support.task_tree(), nil
  raises("timeout", weir.timeout, 1, tree.run, tree, function() child = weir.spawn(weir.sleep, 9) end)
  lu.assertEquals({ child.state, select(2, tree:status()) }, { "cancelled", false })
end

TestFiles = {}

function TestFiles.test_a_draft_is_flushed_before_it_is_renamed()
  local path = fs.tempdir() .. "/out.txt"
  local temporary, draft = support.draft(path)
  local _ <close> = draft
  local file <close> = assert(io.open(temporary, "w"))
  file:write "buffered"
  lu.assertNil(support.flush_draft(draft))
  fs.rename(temporary, path)
  lu.assertEquals(fs.read(path), "buffered")
end

function TestFiles.test_a_writer_of_another_format_appears_when_it_is_closed()
  local path = fs.tempdir() .. "/out.xml"
  local format = { name = "xml", text_of = function(_, row) return row and ("<%s/>"):format(row) end }
  function format.rest() return "\n" end
  local out = support.writer(path, format)
  out:write "a"
  refuses("bad result of text_of", out.write, out, nil)
  lu.assertNil(fs.stat(path))
  out:close()
  lu.assertEquals(fs.read(path), "<a/>\n")
end

suite.run()
