-- Batches of rows in a temporary file that has no name, first in first out.
local support = require "weir.support"

---@class weir.SqlSpool
---@field private file file*
---@field private sizes integer[] of the batches
---@field private taken integer how many have been read
---@field private offset integer of the next one
local Spool = {}
Spool.__index = Spool

---@generic T
---@param result T?
---@param problem? any
---@return T
local function check(result, problem)
  return result or support.raise("io", ("cannot keep rows in a temporary file: %s"):format(problem))
end

---@return weir.SqlSpool
function Spool.new() return setmetatable({ file = check(io.tmpfile()), sizes = {}, taken = 0, offset = 0 }, Spool) end

---@param parts string[]
---@param value table of numbers, strings, booleans and such tables
local function write_table(parts, value)
  parts[#parts + 1] = "{"
  for key, entry in pairs(value) do
    if type(entry) == "table" then
      parts[#parts + 1] = ("[%q]="):format(key)
      write_table(parts, entry)
      parts[#parts + 1] = ","
    else
      parts[#parts + 1] = ("[%q]=%q,"):format(key, entry)
    end
  end
  parts[#parts + 1] = "}"
end

---@param rows weir.SqlBatch
function Spool:put(rows)
  local parts = { "return" }
  write_table(parts, rows)
  local text = table.concat(parts)
  check(self.file:seek "end")
  check(self.file:write(text))
  table.insert(self.sizes, #text)
end

---@return weir.SqlBatch?
function Spool:take()
  local size = self.sizes[self.taken + 1]
  if not size then return nil end
  check(self.file:seek("set", self.offset))
  local rows = check(load(check(self.file:read(size)), "=rows", "t", {}))()
  self.taken, self.offset = self.taken + 1, self.offset + size
  return rows
end

function Spool:close() local _ = self.file:close() end

return Spool
