-- weir's I/O modules use only what a third party's module could.
local command = require "support.command"
local front_door = require "support.front_door"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs = weir.fs

local function set_of(list, prefix)
  local set = {}
  for _, name in ipairs(list) do
    set[prefix .. name] = true
  end
  return set
end

local DRIVERS = set_of(front_door.DRIVERS, "weir.driver.")
local PUBLIC = set_of({ "", ".support" }, "weir")

---What in a file of Lua reaches behind the door.
local function private_uses(source)
  local found = {}
  source = source:gsub("%-%-[^\n]*", "")
  local function check(name)
    if not (PUBLIC[name] or DRIVERS[name] or front_door.owns(name)) then table.insert(found, name) end
    return ""
  end
  source = source:gsub('require "([^"]*)"', check):gsub('require%("([^"]*)"%)', check)
  if source:find "%f[%w_]require%f[^%w_]" then table.insert(found, "a require of a computed name") end
  table.insert(found, source:match "getregistry" or source:match "getupvalue")
  return found
end

TestSources = {}

function TestSources.test_the_check_finds_each_way_in()
  lu.assertEquals(private_uses 'local fs = require "weir.fs"\nlocal f = require("weir.support").bad', {})
  lu.assertEquals(private_uses 'local core = require "weir.core"', { "weir.core" })
  lu.assertEquals(private_uses 'return require("weir.support.writer").open', { "weir.support.writer" })
  lu.assertEquals(private_uses 'require "weir.driver.codec"', { "weir.driver.codec" })
  lu.assertEquals(private_uses 'require("weir." .. name)', { "a require of a computed name" })
  lu.assertEquals(private_uses "debug.getregistry()", { "getregistry" })
end

function TestSources.test_their_lua_requires_nothing_private()
  local problems, checked = {}, 0
  for _, path in ipairs(fs.glob "scripts/weir/**/*.lua") do
    if front_door.owns(path:match("^scripts/(.*)%.lua$"):gsub("/", ".")) then
      checked, problems[path] = checked + 1, private_uses(fs.read(path))[1]
    end
  end
  lu.assertEquals(problems, {})
  lu.assertTrue(checked > 60)
end

-- cli/exports_test checks that weir exports no symbol beyond weir.h. That leaves headers, and names in the registry.
function TestSources.test_their_c_includes_and_looks_up_nothing_private()
  local problems = {}
  for _, folder in ipairs { "common", table.unpack(front_door.DRIVERS) } do
    local paths = fs.glob(("bindings/modules/%s/*.[ch]"):format(folder))
    lu.assertNotNil(paths[1], folder)
    for _, path in ipairs(paths) do
      -- The journal is weir.resume's part of that driver, and weir.sql does not use it.
      local source = path:find "/sqlite/journal%.c$" and "" or fs.read(path)
      problems[path] = source:gsub('#include "%.%./common/', ""):match '#include "[^"]*/[^"]*"'
        or source:match "lua_[gs]etfield%(L, LUA_REGISTRYINDEX[^\n]*"
    end
  end
  lu.assertEquals(problems, {})
end

TestCopies = {}

-- Their own tests, run against a copy that a script has loaded from disk.
for _, test in ipairs { "base64", "csv", "fs", "hash" } do
  TestCopies["test_a_copy_of_" .. test .. "_passes_its_tests"] = function()
    local prelude = ([[
      local weir = require "weir"
      require("support.front_door").install_copy(%q, %q)
      weir[%q] = weir.support.require("third." .. %q)]]):format(fs.tempdir(), command.build, test, test)
    local result = command.run { "--virtual-time", "-e", prelude, ("tests/lua/%s_test.lua"):format(test) }
    command.expect(result, 0)
  end
end

function TestCopies.test_a_copy_runs_commands_and_makes_requests()
  local server <close> = command.launch { "python3", "tests/support/server.py" }
  local source = ([[
    require("support.front_door").install_copy(%q, %q)
    local function copy(name) return weir.support.require("third." .. name) end
    copy("process").run({ "echo", "passed on" }, { tag = "> " })
    for line in copy("process").lines "seq 2" do print(line) end
    print(copy("http").get("http://127.0.0.1:%s/echo").status, copy("json").decode("[7]")[1])
    print(type(copy("etcd").connect), type(copy("kafka").consume))]]):format(
    fs.tempdir(),
    command.build,
    server:next_line()
  )
  command.expect(command.script(source), 0, "> passed on\n1\n2\n200\t7\nfunction\tfunction\n", "")
end

suite.run()
