local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs = weir.fs

local function samples(page) return fs.read(page):gmatch "```lua\n(.-)```" end

TestDocs = {}

function TestDocs.test_the_guides_samples_print_what_they_say()
  local count = 0
  for source in (fs.read "docs/guide.md" .. fs.read "docs/observe.md"):gmatch "```lua\n(.-)```" do
    local expected = {}
    for line in source:gmatch "%-%-> ([^\n]*\n)" do
      table.insert(expected, line)
    end
    command.expect(command.run({ "--virtual-time", "-" }, { stdin = source }), 0, table.concat(expected), "")
    count = count + 1
  end
  lu.assertTrue(count > 0)
end

function TestDocs.test_the_readmes_sample_compresses_logs()
  local root = fs.tempdir()
  fs.write(root .. "/a.log", "text")
  fs.write(root .. "/b.txt", "text")
  command.expect(
    command.run({ "-", root }, { stdin = samples "README.md"() }),
    0,
    ("gzip -- %s/a.log\n"):format(root),
    ""
  )
  lu.assertEquals(fs.list(root), { "a.log.gz", "b.txt" })
end

function TestDocs.test_the_durable_samples_run_twice()
  local directory, outputs = fs.tempdir(), {}
  for _ = 1, 2 do
    for source in samples "docs/durable.md" do
      table.insert(outputs, command.expect(command.run({ "-" }, { stdin = source, cwd = directory }), 0).stdout)
    end
  end
  lu.assertEquals(outputs, { "2\n", "12\n", "2\n", "12\n" })
end

suite.run()
