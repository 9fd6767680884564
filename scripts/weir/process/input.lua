-- Where a child's stdin comes from.
local command = require "weir.process.command"
local support = require "weir.support"
local weir = require "weir"

---@class weir.Input
---@field target boolean|string for the driver: true is a pipe, a string is a path
---@field private next? async fun(): string?
---@field private by_line? boolean its pieces are lines without their newline
---@field private beside? boolean it is read beside the calling task
---@field private reader? weir.Task the latest to do so
---@field private failure? { err: any }
local Input = {}
Input.__index = Input

local EMPTY = setmetatable({ target = "/dev/null" }, Input)

---@param option any
---@return weir.Input
function Input.new(option)
  if option == nil then return EMPTY end
  local self = setmetatable({ target = command.file_of(option, "stdin") or true }, Input)
  if type(option) == "string" then
    local pieces = { option }
    self.next = function() return table.remove(pieces) end
  elseif support.is_callable(option) then
    -- A script's function runs in its own task. A channel need not, so the child is heard while that is empty.
    self.next, self.beside = option, type(option) ~= "function"
    self.by_line = getmetatable(option) == "weir.iterator"
  elseif self.target == true then
    support.bad(option, "stdin", "a string, an iterator of strings or { file = path }")
  end
  return self
end

---@private
---@async
---@param child weir.DriverCommand
function Input:feed(child)
  local piece = self.next()
  if piece ~= nil and type(piece) ~= "string" then support.bad(piece, "piece of stdin", "a string") end
  if piece and self.by_line then piece = piece .. "\n" end
  child:feed(piece)
end

---Gives the child its next piece, now or when that has come.
---@async
---@param child weir.DriverCommand
function Input:give(child)
  if not self.beside then return self:feed(child) end
  ---@async
  local function read()
    local ok, err = pcall(self.feed, self, child)
    if ok or self.reader ~= weir.current() then return end
    self.failure = { err = err }
    child:stop()
  end
  self.reader = weir.spawn { read, name = "the stdin of a command" }
end

---Raises the error that cut the input short, if one did.
function Input:finish()
  if self.failure then error(self.failure.err, 0) end
end

function Input:__close()
  local reader = self.reader
  if not reader then return end
  self.reader = nil
  reader:cancel()
end

return Input
