local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs = command.expect, weir.fs

-- One installed copy for all tests. It is moved, so that no path of the build or the install can be in use.
local root = fs.tempdir()
weir.run({ "cmake", "--install", command.build, "--prefix", root .. "/first" }, { stdout = "discard" })
fs.rename(root .. "/first", root .. "/prefix")
weir.run { "cp", "-r", "examples/c", root .. "/source" }

local library_directory = fs.glob(root .. "/prefix/**/libweir.a")[1]:match "^(.*)/"
local ENVIRONMENT =
  { PKG_CONFIG_PATH = library_directory .. "/pkgconfig", LUA_CPATH_5_4 = false, CFLAGS = os.getenv "WEIR_CFLAGS" }

local function shell(line)
  return weir.run(
    line,
    { cwd = root .. "/source", env = ENVIRONMENT, stdout = "capture", stderr = "capture", check = false }
  )
end

local function installed(source, directory)
  fs.write(("%s/source/%s/script.lua"):format(root, directory or "."), 'local weir = require "weir" ' .. source)
  return shell(("../prefix/bin/weir %s/script.lua"):format(directory or "."))
end

local USE_MODULES = [[
  local primes, watch, directory = require "primes", require "watch", weir.fs.tempdir()
  print(primes.count(1000), select(2, pcall(weir.timeout, "20ms", primes.count, 1 << 50)).kind)
  print(select(2, pcall(weir.timeout, "1ms", watch.change, directory)).kind, select(2, pcall(watch.change, "/absent")).kind)
  print(weir.all { function() return watch.change(directory) end, function() weir.fs.append(directory .. "/new", "x") end }[1])]]
local MODULES_SAY, HOST_SAYS = "168\ttimeout\ntimeout\tio\nnew\n", "2 commands had something to say\n"

TestInstalled = {}

function TestInstalled.test_it_runs_through_a_link_with_its_drivers()
  expect(
    shell [[ln -s ../prefix/bin/weir link && ./link -e 'local w = require "weir" print(w.json.encode(w.capture "echo"))']],
    0,
    '"\\n"\n'
  )
  lu.assertNotNil(fs.stat(root .. "/prefix/share/weir/types/weir.lua"))
end

function TestInstalled.test_the_examples_build_with_the_commands_in_their_comments()
  for _, name in ipairs { "watch", "primes", "host" } do
    expect(
      shell(fs.read(("examples/c/%s.c"):format(name)):match "%*   (cc .-) %*/" .. " -Wall -Werror $CFLAGS"),
      0,
      "",
      ""
    )
  end
  expect(installed(USE_MODULES), 0, MODULES_SAY, "")
  expect(shell "./host", 0, HOST_SAYS, "")
end

function TestInstalled.test_the_examples_build_with_cmake()
  expect(shell 'cmake -B built -DCMAKE_PREFIX_PATH="$PWD/../prefix" && cmake --build built', 0)
  expect(installed(USE_MODULES, "built"), 0, MODULES_SAY, "")
  expect(shell "built/host", 0, HOST_SAYS, "")
end

function TestInstalled.test_a_module_for_a_newer_version_is_refused()
  fs.mkdir(root .. "/source/newer")
  fs.write(
    root .. "/source/newer/weir.h",
    (fs.read(root .. "/prefix/include/weir.h"):gsub("weir_api_version_%d+", "weir_api_version_999"))
  )
  expect(shell "cc -shared -fPIC -O2 -Inewer $(pkg-config --cflags weir) primes.c -o newer/primes.so", 0)
  local stderr = expect(installed("require 'primes'", "newer"), 1).stderr
  lu.assertStrContains(stderr, "script.lua:1: module 'primes' was built for a newer weir")
end

function TestInstalled.test_only_the_headers_names_are_exported()
  local header = fs.read(root .. "/prefix/include/weir.h")
  local symbols = expect(
    shell(("nm -g --defined-only %s/libweir.a; nm -D ../prefix/bin/weir | grep weir"):format(library_directory)),
    0
  )
  local count = 0
  for name in symbols.stdout:gmatch "%x+ %u (%a[%w_]*)\n" do
    lu.assertStrMatches(header, ".*WEIR_API [^;]*%f[%w]" .. name .. "[(;].*")
    count = count + 1
  end
  lu.assertTrue(count > 30)
end

function TestInstalled.test_a_missing_driver_disables_one_module_and_names_the_package()
  local driver = library_directory .. "/weir/weir_sodium.so"
  fs.rename(driver, driver .. ".away")
  local result = installed "print(weir.fs.stat('/').type, select(2, pcall(require, 'weir.hash')))"
  fs.rename(driver .. ".away", driver)
  lu.assertStrMatches(expect(result, 0).stdout, "directory\t.*cannot load weir's sodium module.*libsodium.*")
end

function TestInstalled.test_the_distributions_modules_load_unchanged()
  expect(installed [[print(require("lpeg").P "ab":match "abc", require("cjson").encode { 1 })]], 0, "3\t[1]\n", "")
end

suite.run()
