-- What the LuaUnit suites share.
local exit = os.exit -- LuaUnit replaces it
local lu = require "luaunit"
local weir = require "weir"

local suite = {}

-- tests/CMakeLists.txt has ctest report a suite that ends with this status as skipped.
local SKIPPED_STATUS = 77

---The ids of the tasks that have not ended, in order.
function suite.unfinished_tasks()
  local ids = {}
  for i, task in ipairs(weir.snapshot({ tasks = math.huge }).tasks) do
    ids[i] = task.id
  end
  table.sort(ids)
  return ids
end

---Runs the suites among the globals. Each test is a task of its own, and must leave no other behind. If none fails but
---one is skipped, the whole file counts as skipped; so give a test that may skip a file of its own.
function suite.run()
  local before = suite.unfinished_tasks()
  for name, tests in pairs(_G) do
    for key, test in pairs(name:find "^Test" and tests or {}) do
      tests[key] = function()
        weir.spawn({ test, name = key }):await()
        weir.yield()
        lu.assertEquals(suite.unfinished_tasks(), before, weir.dump())
      end
    end
  end
  os.exit = exit -- luacheck: ignore 122
  math.randomseed(1)
  local runner = lu.LuaUnit.new()
  if runner:runSuite(table.unpack(arg)) > 0 then exit(1) end
  if runner.result.skippedCount > 0 then exit(SKIPPED_STATUS) end
end

---The error of `fn(...)`, which must be of this kind.
function suite.raises(kind, fn, ...)
  local ok, err = pcall(fn, ...)
  lu.assertFalse(ok, "no error")
  lu.assertEquals(type(err) == "table" and err.kind or err, kind, tostring(err))
  return err
end

---`fn(...)` raises a string that has `text` in it, and begins with a line of the tests.
function suite.refuses(text, fn, ...)
  local ok, err = pcall(fn, ...)
  lu.assertFalse(ok, "no error; expected " .. text)
  lu.assertStrContains(err, text)
  lu.assertStrMatches(err, ".*tests/[%w_/]+%.lua:%d+: .*")
end

---A job that raises `err` after `seconds`.
function suite.failing(err, seconds)
  return function()
    if seconds then weir.sleep(seconds) end
    error(err, 0)
  end
end

---One of weir's own modules, which scripts cannot require.
suite.private = debug.getregistry()["weir.require"]

---A value for <close> that calls `fn`.
function suite.on_close(fn) return setmetatable({}, { __close = fn }) end

local Timeline = {}
Timeline.__index = Timeline

---Notes events with their times since its creation: `timeline "a"`.
function suite.timeline() return setmetatable({ began = weir.now() }, Timeline) end

function Timeline:now() return math.floor((weir.now() - self.began) * 1e6 + 0.5) / 1e6 end

function Timeline:__call(event) table.insert(self, ("%s@%g"):format(event, self:now())) end

---A job that notes its start, takes `seconds` and returns `event`.
function Timeline:job(event, seconds)
  return function()
    self(event)
    if seconds then weir.sleep(seconds) end
    return event
  end
end

---As in "a@0 b@1.5".
function Timeline:is(expected) lu.assertEquals(table.concat(self, " "), expected) end

function Timeline:at(seconds) lu.assertEquals(self:now(), seconds) end

return suite
