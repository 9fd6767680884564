---@meta
-- What the parts of weir.sql ask of each other.

---@class weir.SqlValues
---@field n integer
---@field [integer] any

---Rows as a driver gives them, with only booleans, numbers and strings in them.
---@class weir.SqlBatch
---@field [integer] table<string, any>
---@field types? table<string, any> by column name, for the backend's `decode`

---@class weir.SqlBackend
---@field dialect "postgres"|"sqlite"
---@field path? string
---@field has_one_writer boolean so its connections have `lock` and `unlock`
---@field connect async fun(on_locked: async fun()): weir.SqlConnection a write calls `on_locked` before it waits
---@field decode fun(rows: weir.SqlBatch) turns its values into those that the script gets

---Failures raise. After any error, `abort` comes before the next statement.
---@class weir.SqlConnection
---@field cleanup_timeout number seconds, after which closing it is the quicker way to roll back
---@field is_busy boolean a statement has been started, and has not ended or been aborted
---@field start async fun(self: weir.SqlConnection, sql: weir.SqlStatement, list: weir.SqlValues, is_stream: boolean)
---@field execute async fun(self: weir.SqlConnection, sql: string) runs weir's own SQL to its end
---@field begin async fun(self: weir.SqlConnection, options: weir.TransactionOptions)
---@field abort async fun(self: weir.SqlConnection) it may have to close the connection
---@field state fun(self: weir.SqlConnection): "idle"|"busy"|"transaction"|"failed"|"closed"
---@field is_alive fun(self: weir.SqlConnection): boolean
---@field lock async fun(self: weir.SqlConnection, statement: weir.SqlStatement?)
---@field unlock fun(self: weir.SqlConnection)
---@field close async fun(self: weir.SqlConnection)
local Connection = {}

---All rows of the last statement, or with `is_stream` the next of them.
---@async
---@param is_stream boolean
---@return weir.SqlBatch
---@return boolean is_last
---@return integer changed
---@return boolean? has_written although its text did not say so
function Connection:fetch(is_stream) end

---Where statements run: a database, or a transaction.
---@class weir.SqlScope
---@field database weir.SqlDatabaseState
---@field pool weir.SqlPool
---@field lend async fun(self: weir.SqlScope, lease: weir.SqlLease, statement: weir.SqlStatement?, may_write: boolean?)
---@field take_back async fun(self: weir.SqlScope, lease: weir.SqlLease, err: any)
---@field note_write fun(self: weir.SqlScope)
