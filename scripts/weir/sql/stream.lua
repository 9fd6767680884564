-- The rows of `db:rows`. They come from the connection as they are wanted, unless that is needed for something else:
-- then the rest are spilled to a file.
local Spool = require "weir.sql.spool"
local iterator = require "weir.common.iterator"
local support = require "weir.support"
local weir = require "weir"

---@class weir.SqlStream
---@field task weir.Task that has opened it
---@field private lease weir.SqlLease
---@field private decode fun(rows: weir.SqlBatch)
---@field private reader table its first entry is weak, and lives as long as the iterator
---@field private turn weir.Semaphore for the connection and the spool
---@field private first weir.SqlBatch|false
---@field private spool weir.SqlSpool|false
---@field private spiller weir.Task|false
---@field private cleanup userdata|false
---@field private failure any false, or what to raise after the rows before it
---@field private is_closed boolean
---@field private has_raised boolean
local Stream = {}
Stream.__index = Stream

local WEAK = { __mode = "v" }

---@return boolean
function Stream:is_abandoned() return self.reader[1] == nil end

---@private
---@async
---@param err? any
function Stream:release(err)
  self.lease.scope.pool:remove_stream(self)
  support.undefer(self.cleanup or nil)
  self.lease:finish(err)
end

---@private
---@async
---@param spills boolean
---@return weir.SqlBatch?
function Stream:fetch_batch(spills)
  local rows, is_last = self.lease:fetch(true)
  if spills then
    self.spool = self.spool or Spool.new()
    self.spool:put(rows)
  end
  if is_last then self:release() end
  return rows
end

---Gives nothing if it fails.
---@private
---@async
---@param spills boolean
---@return weir.SqlBatch?
function Stream:fetch(spills)
  local ok, result = pcall(self.fetch_batch, self, spills)
  if ok then return result end
  self.failure = result
  self:release(result)
  return nil
end

---@private
---@async
function Stream:spill()
  local _ <close> = self.turn:acquire()
  if self.lease.connection then self:fetch(true) end
end

---Spills one batch. A task of its own does it, so that the caller's timeout does not break another task's iterator.
---@async
function Stream:spill_in_background()
  if not self.spiller or self.spiller.state ~= "running" and self.spiller.state ~= "waiting" then
    self.spiller = support.spawn_service({ self.spill, name = "setting rows aside" }, self)
  end
  support.join(self.spiller)
end

---@private
---@async
---@return weir.SqlBatch?
function Stream:next_batch()
  local _ <close> = self.turn:acquire()
  if self.is_closed or self.has_raised then support.raise("closed", "the iterator has been closed") end
  -- After any error some rows are missing, so there is no going on.
  self.has_raised = true
  local rows = self.first or self.spool and self.spool:take() or self.lease.connection and self:fetch(false)
  self.first = false
  if not rows and self.failure then error(self.failure, 0) end
  if rows then self.decode(rows) end
  self.has_raised = false
  return rows or nil
end

---@private
---@async
function Stream:end_statement()
  if self.spiller then self.spiller:cancel() end
  local _ <close> = self.turn:acquire()
  self:release()
  if self.spool then self.spool:close() end
  self.spool = false
end

---@async
function Stream:close()
  self.is_closed = true
  weir.shield(self.end_statement, self)
end

Stream.__close = Stream.close

---@private
---@async
---@param statement weir.SqlStatement
---@param values weir.SqlValues
function Stream:start(statement, values)
  local lease = self.lease
  lease:start(statement, values, true)
  self.first = self:fetch_batch(false) or false
  -- A write is done in full, however many of its rows are read.
  while lease.connection and not statement.is_query do
    self:fetch_batch(true)
  end
  if not lease.connection then return end
  self.cleanup = support.defer(self)
  lease.scope.pool:add_stream(self)
end

---@async
---@param lease weir.SqlLease that has not begun
---@param statement weir.SqlStatement
---@param values weir.SqlValues
---@return weir.Iterator
function Stream.open(lease, statement, values)
  local self = { task = weir.current(), lease = lease, turn = weir.semaphore(1), is_closed = false, has_raised = false }
  self.first, self.spool, self.spiller, self.cleanup, self.failure = false, false, false, false, false
  self.decode = lease.scope.database.backend.decode
  ---@async
  local function next_batch() return self:next_batch() end
  ---@async
  local function close() self:close() end
  self.reader = setmetatable({ next_batch }, WEAK)
  local handle = iterator.new(next_batch, close)
  local ok, err = pcall(setmetatable(self, Stream).start, self, statement, values)
  if ok then return handle end
  self:release(err)
  error(err, 0)
end

return Stream
