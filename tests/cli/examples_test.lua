local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs, run = command.expect, weir.fs, command.run

local function odd_tree()
  local root = fs.tempdir() .. "/in"
  fs.mkdir(root .. "/sub dir")
  for i, name in ipairs {
    "plain",
    "two words",
    'it\'s "quoted"',
    "-rf",
    "-",
    "crème",
    "back\\slash",
    "new\nline",
    "sub dir/$x",
  } do
    fs.write(root .. "/" .. name, ("line\n"):rep(i))
  end
  return root
end

TestExamples = {}

function TestExamples.test_checksum_gives_the_lines_of_sha256sum()
  local root = odd_tree()
  local expected = weir.capture(
    { { "find", root, "-type", "f", "-print0" }, { "sort", "-z" }, { "xargs", "-0", "sha256sum" } },
    { env = { LC_ALL = "C" } }
  )
  expect(run { "examples/checksum.lua", root }, 0, expected, "")
  lu.assertStrContains(expect(run { "examples/checksum.lua", root .. "/absent" }, 1, "").stderr, "cannot list")
end

function TestExamples.test_four_tasks()
  local lines = "task 1 ended at 2 s\ntask 3 ended at 4 s\ntask 4 ended at 5 s\ntask 2 ended at 7 s\n"
  expect(run { "--virtual-time", "examples/four_tasks.lua" }, 0, lines, "")
end

function TestExamples.test_flaky_keeps_to_its_rate()
  local output = expect(run { "--virtual-time", "--seed", "3", "examples/flaky.lua" }, 0, nil, "").stdout
  local attempts, results = 0, 0
  for n, value, count in output:gmatch "call (%d+) %a+ (.-) after (%d) attempts" do
    lu.assertTrue(tonumber(value) == n * n or count == "4")
    attempts, results = attempts + count, results + 1
  end
  local calls, seconds = output:match "(%d+) calls in ([%d.]+) s"
  lu.assertEquals({ results, attempts }, { 20, tonumber(calls) })
  lu.assertTrue(attempts > 20 and tonumber(seconds) >= (attempts - 1) / 5)
end

function TestExamples.test_read_then_write_holds_few_buffers()
  local from, to = fs.tempdir(), fs.tempdir()
  for i = 1, 100 do
    fs.write(from .. "/" .. i, "text " .. i)
  end
  local held = expect(run { "examples/read_then_write.lua", from, to }, 0).stdout:match "^100 files, at most (%d+) in"
  lu.assertTrue(tonumber(held) <= 4)
  lu.assertEquals(fs.read(to .. "/77"), "TEXT 77")
end

function TestExamples.test_pipeline()
  local root, report = fs.tempdir(), fs.tempdir() .. "/report"
  for i = 1, 120 do
    fs.write(root .. "/" .. i, ("\n"):rep(i))
  end
  expect(run { "--virtual-time", "examples/pipeline.lua", root, report }, 0, "120 files in 3 writes\n", "")
  lu.assertEquals(select(2, fs.read(report):gsub("(%d+)\t[^\n]*/%1\n", "")), 120)
end

function TestExamples.test_nightly_stops_cleanly_on_sigterm()
  local root, archives = odd_tree(), fs.tempdir()
  local source = ([[
    local write, runs = print, 0
    function print(line)
      runs = runs + 1
      if runs == 9 then write "send TERM" repeat weir.yield() until weir.stopping() end
      write(line)
    end
    loadfile "examples/nightly.lua"(%q, %q)]]):format(root, archives)
  local result = expect(command.signalled(source, "--virtual-time=2026-03-23"), 0, nil, "")
  lu.assertStrMatches(result.stdout, ".*03%-28T0130Z.*03%-29T0100Z.*03%-30T0030Z.*03%-31T0030Z.tar.gz\nstopped\n")
  lu.assertEquals(#fs.list(archives), 7)
  lu.assertStrContains(weir.capture { "tar", "-tf", archives .. "/2026-03-31T0030Z.tar.gz" }, "./two words\n")
end

function TestExamples.test_week_test()
  lu.assertStrContains(
    expect(run { "--virtual-time=2026-03-23T00:00:00Z", "examples/week_test.lua" }, 0).stdout,
    "1 success"
  )
end

suite.run()
