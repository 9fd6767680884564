-- Which edits of a script stop a resumed run, and which do not.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

local function run_in(directory, ...) return command.run({ ... }, { cwd = directory }) end

-- A source has <<before|after>> at each edit, and a module m.lua after a line of dashes.
local function write(directory, source, is_edited)
  source = source:gsub("<<(.-)|(.-)>>", is_edited and "%2" or "%1")
  local main, module = source:match "^(.-)%-%-%-%-\n(.*)$"
  fs.write(directory .. "/s.lua", 'local weir = require "weir" weir.resume "r.db"\n' .. (main or source))
  fs.write(directory .. "/m.lua", module or "")
end

local function after_an_edit(source)
  local directory = fs.tempdir()
  if not source:find "record =" and not source:find "weir.step" then
    local main, module = source:match "^(.-)(%-%-%-%-\n.*)$"
    source = (main or source) .. '\nweir.push({ job, record = "work" }, "a"):await()\n' .. (module or "")
  end
  write(directory, source, false)
  expect(command.run({ "s.lua", "one" }, { cwd = directory, env = { SETTING = "first" } }), 0, nil, "")
  write(directory, source, true)
  return command.run({ "s.lua", "two" }, { cwd = directory, env = { SETTING = "second", OTHER = "set" } }), directory
end

TestEdits = {}

local CHANGES = {
  -- One wrapper reaches different functions under one label.
  [[local function wrap(t) return function(x) return t.fn(x) end end
    local function f(x) return x end
    local function g(x) return x .. <<1|2>> end
    weir.step("work", wrap { fn = f }, "a")
    weir.step("work", wrap { fn = g }, "b")]],
  [[local function wrap(fn) return function(x) return fn(x) end end
    local function f(x) return x end
    local function g(x) return x .. <<1|2>> end
    weir.step("work", wrap(wrap(f)), "a")
    weir.step("work", wrap(wrap(g)), "b")]],
  "local function job(x) return x .. <<1|2>> end",
  "local function job(x) return x <<==|~=>> 'a' end",
  "local function job(x) return (function() return x .. '<<a|b>>' end)() end",
  "local P = '<<a|b>>' local function job() return P end",
  "local P <const> = '<<a|b>>' local function job() return P end",
  "local P = <<0.5|0.7>> local function job() return P end",
  "local P = <<true|false>> local function job() return P end",
  "local P = 60 * <<2|3>> local Q = P + 1 local function job() return Q end",
  "P = '<<a|b>>' function job() return P end",
  "local A = '<<a|b>>' local P = 'x' .. A local function job() return P end",
  "local P = ('%s!'):format '<<a|b>>' local function job() return P end",
  "local P = table.concat({ 'x', '<<a|b>>' }, ' ') local function job() return P end",
  "local P = os.getenv 'UNSET' or '<<a|b>>' local function job() return P end",
  "local P = arg[9] and '<<a|b>>' or 'c' local function job() return P end",
  "local P = [[" .. ("long "):rep(20) .. "<<a|b>>]] local function job() return P end",
  "local C = { p = '<<a|b>>' } local function job() return C.p end",
  "local C = { p = { '<<a|b>>' } } local function job() return #weir.json.encode(C) end",
  "local C = {} C.p = '<<a|b>>' local D = C local function job() return D.p end",
  "local C = { a = '<<a|b>>' } local function job(x) return C[x] end",
  "local P local function init() P = '<<a|b>>' end init() local function job() return P end",
  "local function trim(s) return s end local P = trim '<<a|b>>' local function job() return P end",
  "local function make() return '<<a|b>>' end local P = make() local function job() return P end",
  "local function asker(p) return function() return p end end local job = asker '<<a|b>>'",
  "local function asker(o) return function() return o.p end end local job = asker { p = '<<a|b>>' }",
  "local function f() return <<1|2>> end local function g() return f() end local function job() return g() end",
  "local P = '<<a|b>>' local function f() return P end local function job() return f() end",
  "function f() return <<1|2>> end local function job() return f() end",
  "local g local function job(n) return g(n) end function g(n) return n == 0 and job(n) or <<1|2>> end",
  "local H = { a = function() return <<1|2>> end } local function job(x) return H[x]() end",
  "local function wrap(f) return function() return f() end end local job = wrap(function() return <<1|2>> end)",
  "local job = { tostring, function() return <<1|2>> end }",
  "local inner = weir.chain { function() return <<1|2>> end, retry = 1 } local function job() return inner() end",
  "local job = setmetatable({}, { __call = function() return <<1|2>> end })",
  [[local C = {} C.__index = C
    function C.new() return setmetatable({}, C) end
    function C:ask() return self:inner() end
    function C:inner() return <<1|2>> end
    local client = C.new()
    local function job() return client:ask() end]],
  "weir.push({ weir.<<run|capture>>, record = 'work' }, { 'true' })",
  "local m = require 'm' local function job() return m.f() end\n----\nreturn { f = function() return <<1|2>> end }",
  "local m = require 'm' local function job() return m.p end\n----\nreturn { p = '<<a|b>>' }",
  "local job = require('m').f\n----\nlocal P, M = '<<a|b>>', {} function M.f() return P end return M",
  "local function job() return require('m').f() end\n----\nreturn { f = function() return <<1|2>> end }",
  "local m = dofile 'm.lua' local function job() return m.p end\n----\nreturn { p = '<<a|b>>' }",
  "local t = weir.threads 'm' local function job() t:call 'f' end\n----\nreturn { f = function() return <<1|2>> end }",
  "local b = weir.batch(function() return { <<1|2>> } end, { size = 1 }) local function job(x) return b(x) end",
  "local P = weir.json.encode { model = '<<a|b>>' } local function job() return P end",
  "local P = math.max(<<1|2>>, 0) local function job() return P end",
  "local P = <<1|1.0>> local function job() return P end",
  "local P = {} table.insert(P, '<<a|b>>') local function job() return table.concat(P) end",
  "local P = {} P[#P + 1] = '<<a|b>>' local function job() return table.concat(P) end",
  "local S = {} for _, word in ipairs { '<<a|b>>' } do S[word] = true end local function job(x) return S[x] end",
  "local K = '<<a|b>>' local P = ({ a = 'x', b = 'y' })[K] local function job() return P end",
  "local K = <<true|false>> local P = K and 'x' or 'y' local function job() return P end",
  "local K, P = '<<a|b>>' if K == 'a' then P = 'x' else P = 'y' end local function job() return P end",
  "local P local function init() P = <<0.5|0.7>> end init() local function job() return P end",
  "local H = {} local function on(k, f) H[k] = f end on('a', function() return <<1|2>> end) function job(x) H[x]() end",
  "local f = string.<<upper|lower>> local function job(x) return f(x) end",
  "local job = { tostring, string.<<upper|lower>> }",
  "for _, s in ipairs { { p = 'a' }, { p = '<<b|c>>' } } do weir.step('work', function() return s.p end, _) end",
  "local function asker(p) return function() return p end end local A = '<<a|b>>' local job = asker(A .. '!')",
  "local function asker(p) local q = ('%s!'):format(p) return function() return q end end local job = asker '<<a|b>>'",
  "local function asker(o) return function() return next(o) end end local job = asker { p = '<<a|b>>' }",
  "local function ask(p, n) weir.step('work', function() return p end, n) end ask('a', 1) ask('<<b|c>>', 2)",
  "weir.step('other', function() return 1 end) weir.step('work', function() return <<1|2>> end)",
  "weir.step('work', function() return 1 end, 1)\nweir.step('work', function() return <<2|3>> end, 2)",
}

function TestEdits.test_a_change_of_the_code_stops_the_run()
  weir.map(CHANGES, function(source)
    local result = after_an_edit(source)
    lu.assertEquals(result.code, 1, source .. "\n" .. result.stderr)
    lu.assertStrContains(result.stderr, "the code recorded as 'work' has changed", false, source)
  end)
end

local NO_CHANGES = {
  "<<|-- A comment.\n\nlocal unrelated = 1>> local P = 'a' local function job(<<x|y>>) <<|\n>>return P .. <<x|y>> end",
  "local function other() return <<1|2>> end local function job() return 1 end other()",
  "local <<P, Q|Q, P>> = <<'p', 'q'|'q', 'p'>> local function job() return P .. Q end",
  "local P = os.getenv 'SETTING' local function job() return P end print('first')",
  "local P = os.getenv 'OTHER' local function job() return P end",
  "local P = os.getenv 'OTHER' or 'default' local function job() return P end",
  "local C = { key = os.getenv 'SETTING' } local function job() return C.key end",
  "local P, Q = arg[1], ... local function job() return P .. Q .. arg[1] end",
  "local now = os.time() + math.random() local function job() return now end",
  "local calls = 0 local function job() calls = calls + 1 end for _ = 1, #arg[1] + #os.getenv 'SETTING' do job() end",
  "local C = { p = 'a', other = <<1|2>> } local function job() return C.p end",
  "local C = { p = 'a' } local D = C local function job() return #D end <<|print(D.p)>>",
  "local q = weir.queue { limit = <<1|2>> } local function job() q:push(type, 1) end",
  "local rows = { 1, <<|2>> } local total = #rows local function job() return total end",
  "weir.push({ type, record = 'work', retry = <<1|2>>, name = function() return '<<a|b>>' end }, 1)",
  "for _, n in ipairs { <<1, 2|3, 2, 1>> } do weir.step('work', function() return n end, n) end",
  "local function asker(p) return function() return p end end local job, _ = asker 'a', asker '<<b|c>>'",
  "if <<arg[1]|arg[2]>> then print() end local P = 'a' local function job() return P end",
  "<<|local _ = weir.fs, weir.json>> local function job() return weir.json.encode(1) end",
  "local m = require 'm' local function job() return m.f() end\n----\nreturn { f = function() end, g = <<1|2>> }",
  "local b = weir.batch(function() end, { wait = <<0|0.01>> }) local function job(x) return b(x) end",
  "local function ask(n) weir.step('work', function() return n end, n) end <<|ask(0)>> ask(1) ask(2)",
  "local V = arg[1] == 'two' local function job() return V end",
  "local rows = {} for row in arg[1]:gmatch '.' do rows[#rows + 1] = row end local function job() return rows end",
  -- What has happened before the first push differs with the order of tasks.
  "local f local function job() return f and 1 end function set() f = function() end end <<|set()>>",
  "local function job() return G or require 'm' end <<|require 'm'>>\n----\nG = 'a'",
  "local stat = require('weir.fs').stat <<|local _ = weir.fs>> weir.step('work', stat, '/')",
  "weir.step('work', { function() return <<1|2>> end, version = 1 })",
  "weir.step('work', function() return 1 end, 1)\n<<|weir.step('work', function() return 2 end, 2)>>",
}

function TestEdits.test_other_edits_and_the_environment_do_not()
  weir.map(NO_CHANGES, function(source)
    local result = after_an_edit(source)
    lu.assertEquals(result.code, 0, source .. "\n" .. result.stderr)
    lu.assertStrContains(result.stderr, "weir: reused", false, source)
  end)
end

local ASK = [[
  local function ask(n) print("asked", n) return n .. "<<a|b>>" end
  print(table.unpack(weir.map({ <<1|2, 1>> }, { ask, record = "the ask" })))
]]

TestWaysOn = {}

function TestWaysOn.test_no_work_is_done_and_both_commands_are_named()
  local result = after_an_edit(ASK)
  expect(result, 1, "")
  lu.assertStrContains(result.stderr, "weir state r.db keep 'the ask' ")
  lu.assertStrContains(result.stderr, "weir state r.db forget 'the ask' ")
end

function TestWaysOn.test_keep_accepts_one_change()
  local _, directory = after_an_edit(ASK)
  expect(run_in(directory, "state", "r.db", "keep", "the ask"), 0, "the next run reuses 1 result\n")
  expect(run_in(directory, "s.lua"), 0, "asked\t2\n2b\t1a\n")
  write(directory, ASK, false)
  expect(run_in(directory, "s.lua"), 1, "")
end

function TestWaysOn.test_forget_does_the_work_again()
  local _, directory = after_an_edit(ASK)
  expect(run_in(directory, "state", "r.db", "forget", "the ask"), 0)
  expect(run_in(directory, "-j1", "s.lua"), 0, "asked\t2\nasked\t1\n2b\t1b\n")
end

function TestWaysOn.test_each_version_has_results_of_its_own()
  local source = "print(weir.step('work', { function() io.write 'ran ' return <<1|2>> end, version = <<1|'two'>> }))"
  local result, directory = after_an_edit(source)
  expect(result, 0, "ran 2\n")
  write(directory, source, false)
  expect(run_in(directory, "s.lua"), 0, "1\n")
  suite.refuses("bad version", weir.push, { type, version = {} })
end

function TestWaysOn.test_pcall_cannot_hide_the_stop()
  local result = after_an_edit "pcall(weir.step, 'work', function() return <<1|2>> end) weir.yield() print 'on'"
  expect(result, 1, "")
end

function TestWaysOn.test_code_that_has_only_failed_may_be_fixed()
  expect(after_an_edit "print(pcall(weir.step, 'work', function() <<error()|>> end))", 0, "true\n", "")
end

function TestWaysOn.test_an_edit_during_the_run_is_not_taken_for_its_code()
  local directory = fs.tempdir()
  local source = [[
    local P = "a"
    weir.fs.write("s.lua", (weir.fs.read("s.lua"):gsub('P = "a"', 'P = "b"', 1)))
    weir.step("work", function() return P end)]]
  write(directory, source, false)
  expect(run_in(directory, "s.lua"), 0)
  expect(run_in(directory, "s.lua"), 1)
end

-- The reader of bytecode must cope with whatever Lua compiles, and weir's own Lua is a large sample of that.
function TestEdits.test_all_of_weirs_lua_can_be_followed()
  local core, fingerprint = suite.private "weir.core", suite.private("weir.code.fingerprint").of
  local seen, count = {}, 0
  for _, pattern in ipairs { "scripts/weir/**/*.lua", "examples/*.lua" } do
    for _, path in ipairs(fs.glob(pattern)) do
      table.insert(core.chunks, assert(loadfile(path)))
      local hash = fingerprint { core.chunks[#core.chunks] }
      lu.assertNil(seen[hash], path)
      seen[hash], count = true, count + 1
    end
  end
  lu.assertTrue(count > 100)
end

suite.run()
