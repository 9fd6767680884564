-- weir.sql.
local Database = require "weir.sql.database"
local Lease = require "weir.sql.lease"
local Stream = require "weir.sql.stream"
local Transaction = require "weir.sql.transaction"
local json = require "weir.json"
local read_statement = require "weir.sql.statement"
local support = require "weir.support"
local values = require "weir.sql.values"

local DEFAULT_POOL = { postgres = 10, sqlite = 4 }
local ISOLATIONS = { ["read committed"] = true, ["repeatable read"] = true, serializable = true }

---What a database and a transaction both have. Each method gets a weir.SqlScope.
local Methods = {}
local DatabaseHandle = { __name = "weir.sql.database" }
local TransactionHandle = { __name = "weir.sql.transaction" }
local wrap_transaction

---@param scope weir.SqlScope
---@param text any
---@return weir.SqlStatement
local function check_text(scope, text)
  if type(text) ~= "string" or text:find("\0", 1, true) then support.bad(text, "SQL", "a string with no zero byte") end
  return read_statement(text, scope.database.backend.dialect)
end

---@async
---@param scope weir.SqlScope
---@param text string
---@param ... any
---@return table[] rows
---@return integer changed
function Methods.query(scope, text, ...)
  local statement = check_text(scope, text)
  local rows, changed = Lease.run(Transaction.innermost(scope), statement, values.check(statement, ...))
  scope.database.backend.decode(rows)
  return json.array(rows), changed
end

---@async
---@param scope weir.SqlScope
---@param text string
---@param ... any
---@return weir.Iterator
function Methods.rows(scope, text, ...)
  local statement = check_text(scope, text)
  if statement.count > 1 then support.misuse "bad SQL: rows takes one statement" end
  return Stream.open(Lease.new(Transaction.innermost(scope)), statement, values.check(statement, ...))
end

---@async
---@param scope weir.SqlScope
---@param fn async fun(tx: weir.SqlTransaction): ...
---@param options? weir.TransactionOptions
---@return any ...
function Methods.transaction(scope, fn, options)
  if not support.is_callable(fn) then support.bad(fn, "transaction", "a function") end
  local given = support.options(options, { "isolation", "read_only" })
  support.flag(given.read_only, "read_only")
  if given.isolation ~= nil and not ISOLATIONS[given.isolation] then
    support.bad(given.isolation, "isolation", '"read committed", "repeatable read" or "serializable"')
  end
  ---@async
  local function run(transaction) return fn(wrap_transaction(transaction)) end
  return Transaction.call(
    Transaction.innermost(scope),
    { isolation = given.isolation, read_only = given.read_only },
    run
  )
end

---@async
---@param database weir.SqlDatabaseState
function DatabaseHandle.close(database) database.pool:close() end

---@async
---@param database weir.SqlDatabaseState
---@param err any
function DatabaseHandle.__close(database, err)
  support.wait_for_begun_tasks(err)
  database.pool:close()
end

for name, method in pairs(Methods) do
  DatabaseHandle[name], TransactionHandle[name] = method, method
end

local wrap_database = support.facade(DatabaseHandle, "a database", { "query", "rows", "transaction", "close" })
wrap_transaction = support.facade(TransactionHandle, "a transaction", { "query", "rows", "transaction" })

---@param address any
---@return weir.SqlBackend
local function choose_backend(address)
  local text = type(address) == "string" and address or ""
  if text:find "^postgres://" or text:find "^postgresql://" then return require "weir.sql.postgres"(text) end
  -- Neither is meant as the name of a file, and either may hold a password.
  if text:find "^[%w+]+://" or text:find "^%l+=.* %l+=" then
    support.misuse "bad database: expected the path of a SQLite file, or a URL that begins with postgres://"
  end
  return require "weir.sql.sqlite"(support.path(address, "database"))
end

local sql = {}

---@async
---@param address string
---@param options? { pool: integer? }
---@return weir.SqlDatabase
function sql.open(address, options)
  local given = support.options(options, { "pool" })
  local backend = choose_backend(address)
  local size = given.pool == nil and DEFAULT_POOL[backend.dialect] or support.count(given.pool, "pool", 1)
  -- Each connection to ":memory:" would be a database of its own.
  return wrap_database(Database.open(backend, address == ":memory:" and 1 or size))
end

---@param bytes string
---@return weir.SqlBlob
function sql.blob(bytes)
  if type(bytes) ~= "string" then support.bad(bytes, "blob", "a string") end
  return setmetatable({ bytes }, values.Blob)
end

return sql
