-- Writes a child's lines to weir's own stdout or stderr. A slow reader there slows this child, and no other task.
local driver = require "weir.driver.process"
local support = require "weir.support"

local OWN = { stdout = io.stdout, stderr = io.stderr }
local DESCRIPTORS = { stdout = 1, stderr = 2 }

-- What a pipe that has room is sure to take.
local PIECE_SIZE = 4096

local EPIPE = 32

---@async
---@param name "stdout"|"stderr"
---@param text string
local function write(name, text)
  driver.await_room(DESCRIPTORS[name])
  local ok, problem, number = OWN[name]:write(text)
  if ok then
    ok, problem, number = OWN[name]:flush()
  end
  -- A reader that has gone is no error: that ends the whole run, quietly.
  if not ok and number ~= EPIPE then support.raise("io", ("cannot write to %s: %s"):format(name, problem)) end
end

---@async
---@param name "stdout"|"stderr"
---@param lines string
local function write_in_pieces(name, lines)
  local from = 1
  while from <= #lines do
    local piece = lines:sub(from, from + PIECE_SIZE - 1):match "^.*\n" or lines:match("[^\n]*\n", from)
    write(name, piece)
    from = from + #piece
  end
end

---@param name "stdout"|"stderr"
---@param tag? string put before each line
---@param in_one_block? boolean
---@return async fun(lines: string)
local function passing_on(name, tag, in_one_block)
  local prefixed = tag and tag:gsub("%%", "%%%%") .. "%0"
  local send = in_one_block and write or write_in_pieces
  ---@async
  return function(lines) send(name, prefixed and lines:gsub("[^\n]*\n", prefixed) or lines) end
end

return passing_on
