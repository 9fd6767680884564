-- The use of a connection for one statement, or for a transaction. Whoever begins one finishes it, whatever happens.
local support = require "weir.support"
local weir = require "weir"

---Absent fields are false, not nil: finishing must not allocate.
---@class weir.SqlLease
---@field scope weir.SqlScope
---@field connection weir.SqlConnection|false
---@field has_room boolean in the scope's pool
---@field write_turn weir.Guard|false
---@field private cleanup userdata|false
local Lease = { EFFECT = "SQL that writes" }
Lease.__index = Lease

-- Any other statement may need a table to itself, and would wait for an iterator that is reading it.
local SHARES_TABLES = { select = true, with = true, insert = true, update = true, delete = true, merge = true }

---@param scope weir.SqlScope
---@return weir.SqlLease
function Lease.new(scope)
  return setmetatable(
    { scope = scope, connection = false, has_room = false, write_turn = false, cleanup = false },
    Lease
  )
end

---Waits for a connection. Without memory even a call of `finish` can fail, so the end of the attempt finishes it too.
---@async
---@param statement? weir.SqlStatement
---@param may_write? boolean
function Lease:borrow(statement, may_write)
  self.cleanup = support.defer(self)
  self.scope:lend(self, statement, may_write)
end

---@private
function Lease:note_write()
  support.note_effect(Lease.EFFECT)
  self.scope:note_write()
end

---@async
---@param statement weir.SqlStatement
---@param values weir.SqlValues
---@param is_stream boolean
function Lease:start(statement, values, is_stream)
  support.check_cancelled()
  if statement.writes then self:note_write() end
  if statement.verbs.lock or statement.writes and (statement.count > 1 or not SHARES_TABLES[statement.verb]) then
    self.scope.database.pool:evict()
  end
  self:borrow(statement)
  self.connection:start(statement, values, is_stream)
end

---@async
---@param is_stream boolean
---@return weir.SqlBatch
---@return boolean is_last
---@return integer changed
function Lease:fetch(is_stream)
  local rows, is_last, changed, has_written = self.connection:fetch(is_stream)
  if has_written then self:note_write() end
  return rows, is_last, changed
end

---Ends the statement if it is under way, and gives the connection back. A second call does nothing.
---@async
---@param err? any what has gone wrong
function Lease:finish(err)
  self.scope:take_back(self, err)
  support.undefer(self.cleanup or nil)
end

---@async
function Lease:__close() self:finish "its task has ended" end

---@async
---@param self weir.SqlLease
---@param statement weir.SqlStatement
---@param values weir.SqlValues
---@return weir.SqlBatch
---@return integer changed
local function run(self, statement, values)
  self:start(statement, values, false)
  local rows, _, changed = self:fetch(false)
  return rows, changed
end

---Runs a statement to its end.
---@async
---@param scope weir.SqlScope
---@param statement weir.SqlStatement
---@param values weir.SqlValues
---@return weir.SqlBatch
---@return integer changed
function Lease.run(scope, statement, values)
  local self = Lease.new(scope)
  local ok, rows, changed = pcall(run, self, statement, values)
  self:finish(not ok and rows or nil)
  if not ok then error(rows, 0) end
  return rows, changed
end

---Calls `fn` although the task may be cancelled.
---@async
---@param connection weir.SqlConnection
---@param fn async fun(connection: weir.SqlConnection, ...)
---@param ... any
---@return boolean is_done
function Lease.clean_up(connection, fn, ...)
  return (pcall(weir.shield, weir.timeout, connection.cleanup_timeout, fn, connection, ...))
end

return Lease
