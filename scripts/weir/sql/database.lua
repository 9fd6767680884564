-- A database outside any transaction: the scope whose connections come from a pool.
local Lease = require "weir.sql.lease"
local Pool = require "weir.sql.pool"
local support = require "weir.support"
local weir = require "weir"
local writers = require "weir.sql.writers"

---@class weir.SqlDatabaseState: weir.SqlScope
---@field backend weir.SqlBackend
---@field private write_turn weir.Semaphore|false
local Database = {}
Database.__index = Database

---@async
---@param backend weir.SqlBackend
---@param size number of the pool
---@return weir.SqlDatabaseState
function Database.open(backend, size)
  local self = setmetatable({ backend = backend, write_turn = backend.has_one_writer and weir.semaphore(1) }, Database)
  ---@async
  local function on_locked() self.pool:evict() end
  ---@async
  local function connect() return backend.connect(on_locked) end
  self.database, self.pool = self, Pool.new(size, connect)
  local lease = Lease.new(self)
  local ok, err = pcall(lease.borrow, lease)
  lease:finish()
  if not ok then error(err, 0) end
  return self
end

function Database:note_write()
  if self.backend.path then support.note_write(self.backend.path) end
end

---@async
---@param lease weir.SqlLease
---@param statement? weir.SqlStatement
---@param may_write? boolean
function Database:lend(lease, statement, may_write)
  local takes_turn = self.write_turn and (may_write or statement and (statement.writes or statement.verbs.begin))
  if takes_turn and self.backend.path ~= ":memory:" then writers.check_outside(self.backend.path or "") end
  -- Writers line up without a connection, so that they leave the pool to readers.
  lease.write_turn = takes_turn and self.write_turn:acquire() or false
  self.pool:lend(lease)
  if takes_turn then lease.connection:lock(statement) end
end

---@async
---@param connection weir.SqlConnection
local function roll_back(connection)
  connection:abort()
  local state = connection:state()
  if state == "transaction" or state == "failed" then connection:execute "ROLLBACK" end
end

---@async
---@param lease weir.SqlLease
---@param err? any
function Database:take_back(lease, err)
  local connection, write_turn = lease.connection, lease.write_turn
  local is_left_open = false
  if connection then
    local state = connection:state()
    is_left_open = state == "transaction" and not err and not connection.is_busy
    local is_clean = not connection.is_busy and state == "idle" or Lease.clean_up(connection, roll_back)
    if not is_clean then connection:close() end
    if write_turn then connection:unlock() end
  end
  lease.write_turn = false
  self.pool:give_back(lease, true)
  if write_turn then write_turn:release() end
  if is_left_open then
    support.misuse "bad SQL: it has left a transaction open, which is rolled back; use db:transaction"
  end
end

return Database
