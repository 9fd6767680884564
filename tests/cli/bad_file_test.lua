-- Resume files and job stores that cannot be used.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, sql = command.expect, weir.fs, command.sql

-- Each stores numbered values until it fails, and prints those that are acknowledged, or that it finds.
local KINDS = {
  {
    what = "a resume file",
    open = "weir.resume(...)",
    fill = [[for i = 1, 1e4 do weir.step("fill", { function() return ("x"):rep(5000) end, version = 1 }, i) print(i) end]],
    find = [[for i = 1, 1e4 do if not pcall(weir.step, "fill", { error, version = 1 }, i) then break end print(i) end]],
  },
  {
    what = "a job store",
    open = "local q = weir.jobs.open(...):queue 'q'",
    fill = [[for i = 1, 1e4 do q:push("fill", ("x"):rep(5000)) print(i) end]],
    find = [[for i = 1, #q do print(i) end]],
  },
}

local function use(kind, path, source, wrapper)
  local program = ([[
    local weir = require "weir"
    local ok, err = pcall(function(...) %s %s end, ...)
    io.stderr:write(ok and "ok" or ("%%s %%s %%s"):format(err.kind, err.code, err))
  ]]):format(kind.open, source or "")
  local words = table.move({ command.weir, "-", path }, 1, 3, #(wrapper or {}) + 1, { table.unpack(wrapper or {}) })
  return expect(weir.run(words, { stdin = program, stdout = "capture", stderr = "capture", check = false }), 0)
end

local function contents(directory)
  local files = {}
  for path in fs.walk(directory) do
    files[path] = fs.read(path)
  end
  return files
end

---`spoil` gets a good file with some values in it.
local function assert_refused(expected, spoil, wrapper)
  for position, kind in ipairs(KINDS) do
    local directory = fs.tempdir()
    local path = directory .. "/file.db"
    lu.assertEquals(use(kind, path, (kind.fill:gsub("1e4", "9"))).stderr, "ok")
    spoil(path, KINDS[3 - position])
    local before = contents(directory)
    lu.assertStrMatches(
      use(kind, path, nil, wrapper).stderr,
      (expected:gsub("OPEN", "cannot open '.*file.db':"):gsub("WHAT", kind.what))
    )
    lu.assertTrue(lu.private._is_table_equals(contents(directory), before), "the files have changed")
  end
end

TestBadFiles = {}

function TestBadFiles.test_foreign()
  assert_refused("parse nil OPEN it is not WHAT of weir's", function(path) fs.write(path, "name,age\nAda,36\n") end)
  assert_refused("parse nil OPEN it is not WHAT of weir's", function(path) fs.write(path, "x") end)
  local other_database = "parse nil OPEN it is a database, but not WHAT of weir's"
  assert_refused(other_database, function(path)
    fs.remove(path)
    sql(path, "PRAGMA journal_mode = WAL; CREATE TABLE people (name)")
  end)
  assert_refused(other_database, function(path, other_kind)
    fs.remove(path)
    use(other_kind, path)
  end)
end

function TestBadFiles.test_truncated()
  for _, length in ipairs { 50, 4096, 10000, -2 } do
    assert_refused("parse nil OPEN it is truncated.*", function(path) fs.write(path, fs.read(path):sub(1, length)) end)
  end
end

function TestBadFiles.test_newer()
  assert_refused(
    "parse nil OPEN it is from a newer weir: its format is 99, and this one reads %d",
    function(path) sql(path, "PRAGMA user_version = 99") end
  )
end

function TestBadFiles.test_read_only()
  local is_root = weir.capture { "id", "-u" } == "0\n"
  local mortal = is_root and { "setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override" } or nil
  assert_refused("io EACCES OPEN it is read%-only", function(path) weir.run { "chmod", "a-w", path } end, mortal)
end

function TestBadFiles.test_no_place_for_a_file()
  for _, kind in ipairs(KINDS) do
    lu.assertStrMatches(use(kind, fs.tempdir()).stderr, "io EISDIR .*")
    lu.assertStrMatches(use(kind, fs.tempdir() .. "/missing/file.db").stderr, "io ENOENT .*")
  end
end

function TestBadFiles.test_locked()
  weir.map(KINDS, function(kind)
    local path = fs.tempdir() .. "/file.db"
    use(kind, path)
    local _ <close> = command.lock(path)
    lu.assertStrMatches(use(kind, path).stderr, "io EBUSY cannot open .*: it is locked by another program")
  end)
end

function TestBadFiles.test_a_full_disk_loses_nothing_that_was_acknowledged()
  for _, kind in ipairs(KINDS) do
    local path = fs.tempdir() .. "/file.db"
    local filled = use(kind, path, kind.fill, { "prlimit", "--fsize=500000" })
    lu.assertStrMatches(filled.stderr, "io EFBIG cannot write '.*file.db': File too large")
    lu.assertStrContains(filled.stdout, "\n5\n")
    lu.assertEquals(use(kind, path, kind.find).stdout, filled.stdout)
  end
end

function TestBadFiles.test_no_work_is_paid_for_once_results_cannot_be_kept()
  local source = [[
    local ran = 0
    pcall(weir.map, function() return math.random() end, { function() ran = ran + 1 return ("x"):rep(1e6) end, record = "big" })
    pcall(weir.wait)
    print(ran)
  ]]
  lu.assertStrMatches(
    use(KINDS[1], fs.tempdir() .. "/file.db", source, { "prlimit", "--fsize=500000" }).stdout,
    "[123]\n"
  )
end

suite.run()
