local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

TestHash = {}

function TestHash.test_a_file_larger_than_the_memory_cap_agrees_with_sha256sum()
  local path = weir.fs.tempdir() .. "/large"
  weir.run { "sh", "-c", 'seq 1000000 >"$0"', path }
  local expected = weir.capture({ "sha256sum", path }):match "%x+"
  command.expect(command.script(("print(weir.hash.file(%q))"):format(path), "--memory", "2M"), 0, expected .. "\n")
end

function TestHash.test_a_timeout_ends_the_hash_of_an_endless_file()
  lu.assertEquals(select(2, pcall(weir.timeout, "20ms", weir.hash.file, "/dev/zero")).kind, "timeout")
end

suite.run()
