-- What cpack makes of this build, unpacked and run far from it.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs = command.expect, weir.fs

local IS_DEBIAN = fs.stat "/etc/debian_version" ~= nil
local IS_SANITIZED = (os.getenv "WEIR_CFLAGS" or ""):find "-fsanitize" ~= nil
local CLEAN = { LUA_PATH_5_4 = false, LUA_CPATH_5_4 = false }

local root = fs.tempdir()

---@param generator string
---@param extension string
---@return string path
local function pack(generator, extension)
  lu.skipIf(IS_SANITIZED, "only the plain build is packaged")
  local config = command.build .. "/CPackConfig.cmake"
  local words = { "cpack", "--config", config, "-G", generator, "-B", root .. "/made" }
  expect(weir.run(words, { stdout = "capture", stderr = "capture", check = false }), 0)
  return fs.glob(root .. "/made/*" .. extension)[1]
end

---@param words string[]
---@return table
local function run(words)
  return weir.run(words, { cwd = root, env = CLEAN, stdout = "capture", stderr = "capture", check = false })
end

local LOAD_DRIVERS = [[
  for _, name in ipairs(arg) do debug.getregistry()["weir.require"]("weir.driver." .. name) end
  io.write(io.open("/proc/self/maps"):read "a")]]

---@param manual string
local function assert_links_resolve(manual)
  local broken = {}
  for _, page in ipairs { manual .. "/README.md", table.unpack(fs.glob(manual .. "/docs/*.md")) } do
    for path in fs.read(page):gmatch "%]%(([^):#]+)[^):]*%)" do
      if not fs.stat(page:match "^.*/" .. path) then table.insert(broken, page .. ": " .. path) end
    end
  end
  lu.assertEquals(broken, {})
end

---@param prefix string
local function assert_works(prefix)
  local program, manual = prefix .. "/bin/weir", prefix .. "/share/doc/weir"
  local line = weir.capture { "sha256sum", manual .. "/docs/guide.md" }
  lu.assertStrContains(expect(run { program, manual .. "/examples/checksum.lua", manual }, 0, nil, "").stdout, line)

  assert_links_resolve(manual)

  local drivers = {}
  for _, file in ipairs(fs.list(command.build .. "/drivers")) do
    table.insert(drivers, file:match "^weir_(.*)%.so$")
  end
  fs.write(root .. "/drivers.lua", LOAD_DRIVERS)
  local mapped = expect(run { program, "drivers.lua", table.unpack(drivers) }, 0).stdout
  lu.assertTrue(#drivers >= 10)
  for _, driver in ipairs(drivers) do
    lu.assertStrContains(mapped:match(("[^\n]*/weir_%s.so"):format(driver)), prefix)
  end

  lu.assertNotStrContains(weir.capture { "readelf", "--sections", program }, ".symtab")
  lu.assertEquals(weir.capture { "gzip", "-dc", prefix .. "/share/man/man1/weir.1.gz" }, fs.read "docs/weir.1")
  lu.assertEquals(fs.read(prefix .. "/share/bash-completion/completions/weir"), fs.read "scripts/completion.bash")
end

TestPackages = {}

function TestPackages.test_the_tarball_runs_from_any_directory()
  expect(run { "tar", "-xzf", pack("TGZ", ".tar.gz") }, 0)
  fs.rename(fs.glob(root .. "/weir-*")[1], root .. "/any name")
  assert_works(root .. "/any name")
end

function TestPackages.test_the_deb_runs_and_asks_for_what_it_needs()
  lu.skipIf(not IS_DEBIAN, "no .deb is made here")
  local deb = pack("DEB", ".deb")
  expect(run { "dpkg-deb", "--extract", deb, "deb" }, 0)
  assert_works(root .. "/deb/usr")
  for field, names in pairs {
    Depends = "libc6 libcsv zlib1g libcurl libsqlite3 libsodium libmicrohttpd libhiredis libmsgpackc librdkafka "
      .. "libpq libssl",
    Recommends = "ca-certificates libjs-dygraphs tzdata",
    Suggests = "liblua5.4-dev libuv1-dev",
  } do
    local value = weir.capture { "dpkg-deb", "--field", deb, field }
    for name in names:gmatch "%S+" do
      lu.assertStrContains(value, name)
    end
  end
end

suite.run()
