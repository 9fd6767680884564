-- Holds what a command has written until its turn to be printed: in memory, and beyond that in a temporary file.
local support = require "weir.support"
local weir = require "weir"

-- For all spools together. A spool of up to MIN_SPILLED bytes stays in memory anyway, and so takes no descriptor.
local MAX_HELD, MIN_SPILLED = math.min(16 << 20, select(2, weir.memory()) // 8), 4 << 10
local READ_SIZE = 64 << 10

local held = 0

---@class weir.Spool
---@field private size integer of the chunks
---@field private file? file* has what came before the chunks
---@field [integer] string
local Spool = {}
Spool.__index = Spool

---@return weir.Spool
function Spool.new() return setmetatable({ size = 0 }, Spool) end

---@generic T
---@param result T?
---@param problem? string
---@return T
local function must(result, problem)
  return result or support.raise("io", "cannot hold the output in a temporary file: " .. tostring(problem))
end

---The file loses its name at once, so that it outlasts its directory. `io.tmpfile` would ignore TMPDIR.
---@async
---@return file*
local function open_temporary()
  local path = weir.fs.tempdir() .. "/output"
  local file = must(io.open(path, "a+"))
  os.remove(path)
  return file
end

---@private
function Spool:drop_chunks()
  for i = #self, 1, -1 do
    self[i] = nil
  end
  held, self.size = held - self.size, 0
end

---@async
---@param chunk string
function Spool:add(chunk)
  self[#self + 1], self.size, held = chunk, self.size + #chunk, held + #chunk
  if held <= MAX_HELD or self.size <= MIN_SPILLED then return end
  self.file = self.file or open_temporary()
  must(self.file:write(table.concat(self)))
  must(self.file:flush())
  self:drop_chunks()
end

function Spool:clear()
  if self.file then self.file:close() end
  self.file = nil
  self:drop_chunks()
end

---Gives all of it to `write`, and is then empty.
---@async
---@param write async fun(chunk: string)
function Spool:drain(write)
  if self.file then
    must(self.file:seek "set")
    for chunk in self.file:lines(READ_SIZE) do
      write(chunk)
    end
  end
  for _, chunk in ipairs(self) do
    write(chunk)
  end
  self:clear()
end

return Spool
