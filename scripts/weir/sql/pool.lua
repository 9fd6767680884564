-- Connections that tasks borrow, first come first served.
--
-- An iterator holds its connection while its loop does other things, which may be to ask for another. So an iterator
-- that is in the way is made to give its connection back.
local support = require "weir.support"
local weir = require "weir"

-- Seconds that other tasks' iterators get to end by themselves.
local PATIENCE = 0.1

---@class weir.SqlPool
---@field is_closed boolean
---@field private free number how many more may be borrowed
---@field private connect async fun(): weir.SqlConnection
---@field private idle weir.SqlConnection[]
---@field private streams weir.SqlStream[] that hold a connection, oldest first
---@field private line weir.Semaphore its holder is the next to borrow
---@field private wake function|false that task
local Pool = {}
Pool.__index = Pool

---@param size number
---@param connect async fun(): weir.SqlConnection
---@return weir.SqlPool
function Pool.new(size, connect)
  local self = { free = size, connect = connect, idle = {}, streams = {}, wake = false, is_closed = false }
  self.line = weir.semaphore(1)
  return setmetatable(self, Pool)
end

---@private
function Pool:nudge()
  if self.wake then self.wake() end
end

---@param stream weir.SqlStream
function Pool:add_stream(stream)
  table.insert(self.streams, stream)
  self:nudge()
end

---@param stream weir.SqlStream
function Pool:remove_stream(stream)
  for position, each in ipairs(self.streams) do
    if each == stream then table.remove(self.streams, position) end
  end
end

---Closes the iterators that have been collected, or all.
---@async
---@param all? boolean
function Pool:close_streams(all)
  for position = #self.streams, 1, -1 do
    local stream = self.streams[position]
    if stream and (all or stream:is_abandoned()) then stream:close() end
  end
end

---Has iterators give their connections back, until `is_enough` or none is left.
---@async
---@param is_enough? fun(): boolean
function Pool:evict(is_enough)
  if not self.streams[1] then return end
  -- Only the collector knows whether a loop has been left, and so whether anyone wants the rest of its rows.
  collectgarbage()
  self:close_streams()
  while self.streams[1] and not (is_enough and is_enough()) do
    self.streams[1]:spill_in_background()
  end
end

---@private
---@async
function Pool:await_change()
  weir.suspend(function(wake) self.wake = wake end, "a connection to the database")
end

---@private
---@async
function Pool:await_room()
  local function has_room() return self.free > 0 or self.is_closed end
  local _ <close> = self.line:acquire()
  while not has_room() do
    local oldest = self.streams[1]
    if not oldest then
      self:await_change()
    elseif oldest.task == weir.current() or not pcall(weir.timeout, PATIENCE, self.await_change, self) then
      support.check_cancelled()
      self:evict(has_room)
    end
  end
end

---Takes room for the lease, and gives it a connection. Call `give_back` even if this raises.
---@async
---@param lease weir.SqlLease
function Pool:lend(lease)
  self:close_streams()
  self:await_room()
  if self.is_closed then support.raise("closed", "the database or its transaction has been closed") end
  self.free, lease.has_room = self.free - 1, true
  -- The latest goes first, so that a script with one task keeps to one connection.
  while self.idle[1] and not lease.connection do
    local connection = table.remove(self.idle)
    if connection:is_alive() then
      lease.connection = connection
    else
      connection:close()
    end
  end
  lease.connection = lease.connection or self.connect()
end

---@async
---@param lease weir.SqlLease
---@param keeps boolean the connection is fit for the next borrower
function Pool:give_back(lease, keeps)
  if not lease.has_room then return end
  local connection = lease.connection
  lease.has_room, lease.connection = false, false
  if connection and keeps and (self.is_closed or not pcall(table.insert, self.idle, connection)) then
    pcall(connection.close, connection)
  end
  self.free = self.free + 1
  self:nudge()
end

---Connections that are lent are closed when they come back.
---@async
function Pool:close()
  self.is_closed = true
  self:nudge()
  self:close_streams(true)
  while self.idle[1] do
    table.remove(self.idle):close()
  end
end

---Waits until a closed pool of one has its connection back.
---@async
function Pool:await_return()
  if self.free > 0 then return end
  local _ <close> = self.line:acquire()
  while self.free == 0 do
    self:await_change()
    self:close_streams(true)
  end
end

return Pool
