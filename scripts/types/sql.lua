---@meta
-- weir.sql.

---@class weir.SqlBlob

---@class weir.TransactionOptions
---@field isolation? "read committed"|"repeatable read"|"serializable"
---@field read_only? boolean

---@class weir.SqlTransaction
local Transaction = {}

---Runs SQL, with the values for `$1`, `$2` and so on.
---@async
---@param sql string
---@param ... any
---@return table<string, any>[] rows by column name
---@return integer changed how many rows it has inserted, updated or deleted
function Transaction:query(sql, ...) end

---The rows of one statement, in flat memory.
---@async
---@param sql string
---@param ... any
---@return weir.Iterator
function Transaction:rows(sql, ...) end

---Commits if `fn` returns, and rolls back if it raises or is cancelled.
---@async
---@param fn async fun(tx: weir.SqlTransaction): ...
---@param options? weir.TransactionOptions
---@return any ...
function Transaction:transaction(fn, options) end

---@class weir.SqlDatabase: weir.SqlTransaction
---@field close async fun(self: weir.SqlDatabase)

---@class weir.Sql
---@field open async fun(path_or_url: string, options?: { pool: integer? }): weir.SqlDatabase
---@field blob fun(bytes: string): weir.SqlBlob
