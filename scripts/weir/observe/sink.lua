-- A file that gets whole lines, in pieces of bounded size. Even SIGKILL leaves no line cut off.
local support = require "weir.support"

local PIECE_SIZE = 32 << 10

---@class weir.Sink
---@field private file file*
---@field private path string
---@field private lines string[]
---@field private size integer
local Sink = {}
Sink.__index = Sink

---@param path string
---@param mode "a"|"w"
---@return weir.Sink
function Sink.open(path, mode)
  local file, problem = io.open(path, mode)
  if not file then error("cannot write to " .. problem, 0) end
  file:setvbuf "no"
  return setmetatable({ file = file, path = path, lines = {}, size = 0 }, Sink)
end

function Sink:flush()
  if self.size == 0 then return end
  local piece = table.concat(self.lines)
  self.lines, self.size = {}, 0
  local written, problem = self.file:write(piece)
  if not written then
    support.raise("io", ("cannot write to %s: %s"):format(self.path, problem), { path = self.path })
  end
end

---@param line string with its line break
function Sink:add(line)
  self.lines[#self.lines + 1], self.size = line, self.size + #line
  if self.size >= PIECE_SIZE then self:flush() end
end

return Sink
