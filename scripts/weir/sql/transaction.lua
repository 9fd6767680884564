-- A transaction, or a savepoint in one. Its function runs as a task tree, so that each statement can tell which
-- transaction it is in, whichever task makes it.
local Lease = require "weir.sql.lease"
local Pool = require "weir.sql.pool"
local support = require "weir.support"
local weir = require "weir"
local writers = require "weir.sql.writers"

---@class weir.SqlTransactionState: weir.SqlScope
---@field parent weir.SqlTransactionState|false
---@field private root weir.SqlTransactionState
---@field private lease weir.SqlLease of the scope around it
---@field package connection weir.SqlConnection|false
---@field private savepoint string|false
---@field private failure any false, or why it can only be rolled back
---@field private has_written? true
---@field private is_read_only boolean
---@field private draft_path string|false
---@field private draft any
local Transaction = {}
Transaction.__index = Transaction

---By task tree.
---@type table<weir.TaskTree, weir.SqlTransactionState>
local running = setmetatable({}, { __mode = "k" })

local savepoints = 0

---The innermost transaction that the running task is in, if that is within `scope`; else `scope`.
---@param scope weir.SqlScope
---@return weir.SqlScope
function Transaction.innermost(scope)
  if not next(running) then return scope end
  for _, tree in ipairs(support.enclosing_trees()) do
    local found = running[tree]
    local level = found
    while level and level ~= scope and level.database ~= scope do
      level = level.parent
    end
    if level then return found end
  end
  return scope
end

-- A transaction is a draft to weir.resume: work that has written to one from outside it is not kept, since a rollback
-- would undo that write.
function Transaction:note_write()
  self.root.has_written = true
  self.database:note_write()
  if self.draft_path then support.note_write(self.draft_path) end
end

---@private
function Transaction:check_sound()
  local cause = self.root.failure or self.failure
  if not cause then return end
  local fields = { cause = cause, code = "25P02", retryable = type(cause) == "table" and cause.retryable ~= false }
  support.raise("io", "the transaction has failed, and is rolled back: " .. support.error_text(cause), fields)
end

---@async
---@param lease weir.SqlLease
---@param statement? weir.SqlStatement
function Transaction:lend(lease, statement)
  if statement and statement.writes and self.is_read_only then
    support.raise("io", "cannot write in a read-only transaction", { code = "25006", retryable = false })
  end
  self.pool:lend(lease)
  self:check_sound()
end

local ENDED_BY_SQL = "bad SQL: it has ended the transaction; return from the function to commit, or raise to roll back"

---@async
---@param lease weir.SqlLease
---@param err? any
function Transaction:take_back(lease, err)
  local connection, root = lease.connection, self.root
  local state = "transaction"
  if connection then
    if connection.is_busy and not Lease.clean_up(connection, connection.abort) then connection:close() end
    state = connection:state()
    if state == "failed" then
      self.failure = self.failure or err or "a statement has failed"
    elseif state ~= "transaction" then
      root.failure = root.failure or err or state == "idle" and ENDED_BY_SQL or "its connection has been closed"
    end
  end
  self.pool:give_back(lease, false)
  if state == "idle" and not err then support.misuse(ENDED_BY_SQL) end
end

---@private
---@async
---@param options weir.TransactionOptions
function Transaction:begin(options)
  local lease = self.lease
  self.draft_path, self.draft = support.draft "transaction"
  lease:borrow(nil, not self.is_read_only)
  self.connection = lease.connection
  if self.savepoint then return self.connection:execute("SAVEPOINT " .. self.savepoint) end
  self.connection:begin(options)
end

---@private
---@async
---@param last weir.SqlLease which keeps out tasks from outside that have been given the transaction
function Transaction:commit(last)
  self.pool:close_streams(true)
  self:lend(last)
  self.connection:execute(self.savepoint and "RELEASE SAVEPOINT " .. self.savepoint or "COMMIT")
end

---@private
---@async
---@param last weir.SqlLease
---@param options weir.TransactionOptions
---@param fn async fun(self: weir.SqlTransactionState): ...
---@return table results
function Transaction:run(last, options, fn)
  self:begin(options)
  local tree = support.task_tree()
  running[tree], writers.paths[tree] = self, self.lease.write_turn and self.database.backend.path or nil
  local ok, err = pcall(tree.run, tree, { fn, name = "a transaction" }, self)
  running[tree], writers.paths[tree] = nil, nil
  -- A workflow follows only the task that has called, and not those of the tree.
  if self.root.has_written then support.note_effect(Lease.EFFECT) end
  if not ok then error(err, 0) end
  local results = table.pack(tree:status():await())
  self:commit(last)
  return results
end

---@async
---@param connection weir.SqlConnection
---@param savepoint string
local function roll_back_to(connection, savepoint)
  connection:abort()
  local state = connection:state()
  if state ~= "transaction" and state ~= "failed" then return end
  connection:execute(("ROLLBACK TO SAVEPOINT %s; RELEASE SAVEPOINT %s"):format(savepoint, savepoint))
end

---Runs `fn` in a transaction, which is a savepoint if `scope` is one itself.
---@async
---@param scope weir.SqlScope
---@param options weir.TransactionOptions
---@param fn async fun(self: weir.SqlTransactionState): ...
---@return any ...
function Transaction.call(scope, options, fn)
  local parent = scope ~= scope.database and scope --[[@as weir.SqlTransactionState]]
  if parent and next(options) then support.misuse "bad options: a nested transaction has those of the outer one" end
  savepoints = savepoints + 1
  local self = setmetatable({ database = scope.database, parent = parent, lease = Lease.new(scope) }, Transaction)
  self.root, self.savepoint = parent and parent.root or self, parent and "weir_" .. savepoints
  self.is_read_only = parent and parent.is_read_only or options.read_only or false
  self.connection, self.failure, self.draft_path, self.draft = false, false, false, false
  self.pool = Pool.new(1, function()
    return self.connection --[[@as weir.SqlConnection]]
  end)
  local last = Lease.new(self)
  local ok, results = pcall(self.run, self, last, options, fn)
  local _ <close> = self.draft
  pcall(weir.shield, self.pool.close, self.pool)
  -- A task from outside that has been given the transaction may be in the middle of a statement.
  if not last.has_room then pcall(weir.shield, self.pool.await_return, self.pool) end
  local is_undone = ok
    or not (self.connection and self.savepoint)
    or Lease.clean_up(self.connection, roll_back_to, self.savepoint)
  if not is_undone then self.root.failure = self.root.failure or results or "a savepoint cannot be undone" end
  self.lease:finish(not ok and (results or "an error") or nil)
  if not ok then error(results, 0) end
  return table.unpack(results, 1, results.n)
end

return Transaction
