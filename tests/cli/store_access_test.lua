-- Resume files and job stores that open as SQLite's, but are damaged inside or hard to get at.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs, sql = weir.fs, command.sql

local RESUME = "weir.resume(path) return weir.step('step', function() return ('x'):rep(20000) end):len()"
local JOBS = "local store <close> = weir.jobs.open(path) local q = store:queue 'q' q:push 'job' return #q"

---The result of `source`, or its error. Root runs it without the right to write anywhere.
local function outcome(source, path)
  local program = ([[local weir, path = require "weir", ...
    local ok, result = pcall(function() %s end)
    io.write(ok and result or ("%%s %%s %%s"):format(result.kind, result.code, result))]]):format(source)
  local words = { "setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", command.weir, "-", path }
  local first = weir.capture { "id", "-u" } == "0\n" and 1 or 4
  return (weir.capture({ table.unpack(words, first) }, { stdin = program }):gsub(path:gsub("%p", "%%%0"), "PATH"))
end

local function after_a_run(source)
  local path = fs.tempdir() .. "/file.db"
  lu.assertStrMatches(outcome(source, path), "%d+")
  return path
end

TestDamage = {}

function TestDamage.test_a_record_whose_identity_is_cut_short()
  local path = after_a_run(RESUME)
  sql(path, "UPDATE records SET identity = x'00'")
  lu.assertEquals(outcome(RESUME, path), "parse nil cannot open 'PATH': it is damaged, at record 1")
end

function TestDamage.test_a_missing_table()
  for source, name in pairs { [RESUME] = "records", [JOBS] = "jobs" } do
    local path = after_a_run(source)
    sql(path, "DROP TABLE " .. name)
    lu.assertEquals(
      outcome(source, path),
      ("parse nil cannot use 'PATH': it is damaged or truncated (no such table: %s)"):format(name)
    )
  end
end

function TestDamage.test_a_page_of_zeros_inside_a_result()
  local path = after_a_run(RESUME)
  local bytes, page = fs.read(path), 4096
  local start = bytes:find(("x"):rep(page - 4), 1, true) // page * page
  fs.write(path, bytes:sub(1, start) .. ("\0"):rep(page) .. bytes:sub(start + page + 1))
  lu.assertEquals(
    outcome(RESUME, path),
    "parse nil cannot read 'PATH': it is damaged or truncated (database disk image is malformed)"
  )
end

TestRights = {}

function TestRights.test_a_directory_that_is_read_only()
  for _, source in ipairs { RESUME, JOBS } do
    local path = after_a_run(source)
    weir.run { "chmod", "a-w", path:match "^(.*)/" }
    local result = outcome(source, path)
    weir.run { "chmod", "u+w", path:match "^(.*)/" }
    lu.assertStrMatches(result, "io EACCES cannot open 'PATH': .*")
  end
end

function TestRights.test_a_lock_file_that_another_user_left_is_no_obstacle()
  for source, expected in pairs { [RESUME] = "20000", [JOBS] = "2" } do
    local path = after_a_run(source)
    fs.write(path .. "-lock", "")
    weir.run { "chmod", "a-w", path .. "-lock" }
    lu.assertEquals(outcome(source, path), expected)
  end
end

suite.run()
