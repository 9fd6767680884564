-- Programs that are hard to find or cannot be run.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

TestLaunch = {}

function TestLaunch.test_a_script_with_no_interpreter_line()
  local path = weir.fs.tempdir() .. "/script"
  weir.fs.write(path, "echo ran\n")
  weir.run { "chmod", "+x", path }
  local err = suite.raises("io", weir.run, { path })
  lu.assertEquals({ err.code, err.message }, { "ENOEXEC", ("cannot start '%s': Exec format error"):format(path) })
end

function TestLaunch.test_the_usual_places_are_searched_without_a_path()
  lu.assertEquals(weir.capture({ "echo", "found" }, { env = { PATH = false } }), "found\n")
end

suite.run()
