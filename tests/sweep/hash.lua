local weir = require "weir"

local base64, hash = weir.base64, weir.hash
local path, TEXT = weir.fs.tempdir() .. "/file", ("text"):rep(300)
weir.fs.write(path, TEXT)

require "support.sweep"(function()
  assert(hash.file(path) == hash.sha256(TEXT))
  assert(base64.decode(base64.encode(TEXT)) == TEXT)
end)
