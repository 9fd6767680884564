-- An iterator that makes its items from the lines of a file, and closes with them.
local weir = require "weir"

---@class weir.Reader
---@field lines weir.Iterator
---@field read async fun(): any
---@field turn weir.Semaphore
local Reader = { __name = "weir.reader" }

---@async
---@return any
function Reader:__call()
  local _ <close> = self.turn:acquire() -- an item may take several lines, and tasks may share the iterator
  return self.read()
end

function Reader:__close() local _ <close> = self.lines end

---@param lines weir.Iterator
---@param read async fun(): any the next item, or nil at the end
---@return weir.Reader
function Reader.new(lines, read) return { lines = lines, read = read, turn = weir.semaphore(1) } end

return Reader
