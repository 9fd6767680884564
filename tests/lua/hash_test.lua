local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local hash, raises, refuses = weir.hash, suite.raises, suite.refuses

local function hex(bytes)
  return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

local function file_of(text)
  local path = weir.fs.tempdir() .. "/file"
  weir.fs.write(path, text)
  return path
end

TestHash = {}

function TestHash.test_sha256_of_texts_and_files_has_the_values_of_fips_180()
  for text, digest in pairs {
    [""] = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855",
    abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad",
    [("a"):rep(1000000)] = "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0",
  } do
    local path = file_of(text)
    lu.assertEquals({ hash.sha256(text), hex(hash.sha256(text, { raw = true })) }, { digest, digest })
    lu.assertEquals({ hash.file(path, { raw = false }), hex(hash.file(path, { raw = true })) }, { digest, digest })
  end
end

function TestHash.test_hmac_has_the_values_of_rfc_4231()
  lu.assertEquals(
    hash.hmac("Jefe", "what do ya want for nothing?"),
    "5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"
  )
  lu.assertEquals(
    hex(hash.hmac(("\xAA"):rep(131), "Test Using Larger Than Block-Size Key - Hash Key First", { raw = true })),
    "60e431591ee0b67f0d8a26aacbf5b77f8e0bc6213728c5140546040f0ee37f54"
  )
  lu.assertEquals(hash.hmac("", ""), "b613679a0814d9ec772f95d778c35fc5ff1697c493715653c6c712144292c5ad")
end

function TestHash.test_bad_input()
  refuses("bad text: expected a string", hash.sha256, 1)
  refuses("bad key: expected a string, got nil", hash.hmac, nil, "text")
  refuses("bad text: expected a string", hash.hmac, "key")
  refuses("bad raw", hash.sha256, "", { raw = "yes" })
  refuses("a file name", hash.file)
  lu.assertEquals(raises("io", hash.file, "/absent").code, "ENOENT")
  lu.assertEquals(raises("io", hash.file, "/").code, "EISDIR")
end

suite.run()
