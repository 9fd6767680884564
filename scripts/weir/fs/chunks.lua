-- The bytes of a file or of stdin, for an iterator.
local driver = require "weir.driver.fs"
local guard = require "weir.text.guard"
local readers = require "weir.fs.readers"
local shortage = require "weir.common.shortage"
local system = require "weir.fs.system"

local CHUNK_SIZE = 64 << 10

---@async
---@param path string "-" for stdin
---@return weir.InputStream
local function open(path)
  local name, file, at_end = path == "-" and "stdin" or path, driver.file(), false
  local stream = { name = name, path = name, close = function() readers.close(file) end }

  ---@async
  function stream.read()
    if at_end then return nil end
    local _ <close> = shortage.hold()
    local chunk = system.must("read", name, system.call(file, "read", CHUNK_SIZE))
    readers.add(file)
    at_end = chunk == ""
    return not at_end and chunk or nil
  end

  local opening <close> = guard(stream)
  local _ <close> = shortage.hold()
  system.must("read", path, system.call(file, "open", path ~= "-" and path or nil, "read"))
  readers.add(file)
  opening.stream = nil
  return stream
end

return open
