-- examples/build.lua, on a copy of weir's sources.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

TestBuild = {}

function TestBuild.test_it_builds_a_weir_that_works_and_then_only_what_has_changed()
  local root = fs.tempdir()
  weir.run { "cp", "-r", "CMakeLists.txt", "bindings", "engine", "examples", "scripts", root }
  local function build(program)
    local words = { program, "-j", weir.cores, "examples/build.lua", "--out", "out dir", "--cflags", "-O0" }
    local made = {}
    for name in weir.capture(words, { cwd = root, stderr = "capture" }):gmatch "made out dir/([^\n]*)" do
      table.insert(made, name)
    end
    return made
  end
  build(command.weir)
  lu.assertEquals(fs.list(root .. "/out dir/drivers"), fs.list(command.build .. "/drivers"))
  local built = root .. "/built/weir"
  weir.run { "cp", "-r", root .. "/out dir", root .. "/built" }
  lu.assertEquals(build(built), {})
  fs.append(root .. "/engine/heap.c", "/* A comment leaves the object as it was. */\n")
  lu.assertEquals(build(built), { "objects/engine/heap.o" })
  fs.append(root .. "/engine/heap.c", "int added;\n")
  lu.assertEquals(build(built), { "objects/engine/heap.o", "weir" })
  local words = { root .. "/out dir/weir", "-e", "print(weir.json.encode { 1 })" }
  expect(weir.run(words, { stdout = "capture" }), 0, "[1]\n")
end

suite.run()
