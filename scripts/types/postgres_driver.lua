---@meta weir.driver.postgres
-- What bindings/modules/postgres gives to weir.sql.postgres.session, which is what other code should use.

---@class weir.PostgresFailure
---@field message string
---@field is_lost boolean the connection is of no more use
---@field code? string the SQLSTATE, if the server has sent one
---@field detail? string
---@field hint? string
---@field position? string in the statement, in characters

---Nil, a boolean, a number, a string with no zero byte, or `{ bytes }` for a bytea.
---@alias weir.PostgresValue nil|boolean|number|string|{ [1]: string? }

---Rows by column name. Booleans, integers, floats and bytea are Lua's, and so is a numeric that is an integer of 64
---bits. NULL is nil, and all else is text.
---@class weir.PostgresRows
---@field [integer] table<string, any>
---@field types? table<string, integer> the object id of each column's type, unless it is one of those above or text

---@alias weir.PostgresOutcome "done"|"more"|"skipped"|"synced"|"failed"

---The calls that queue a command return nothing, or "failed" and a failure. `receive` gives one outcome for each.
---@class weir.PostgresConnection
local Connection = {}

---Connects on a thread, which a cancellation abandons.
---@async
---@param url string
---@return boolean
---@return string? problem in libpq's verbose form
function Connection:connect(url) end

---@param name string
---@param sql string
---@return "failed"?, weir.PostgresFailure?
function Connection:prepare(name, sql) end

---`receive` then puts the object ids of the parameters' types in its list, and sets the list's `types`.
---@param name string
---@return "failed"?, weir.PostgresFailure?
function Connection:describe(name) end

---@param name string of a prepared statement
---@param ... weir.PostgresValue
---@return "failed"?, weir.PostgresFailure?
function Connection:execute(name, ...) end

---@param sql string
---@param ... weir.PostgresValue
---@return "failed"?, weir.PostgresFailure?
function Connection:send(sql, ...) end

---Ends the implicit transaction of what is queued. Its outcome is "synced".
---@return "failed"?, weir.PostgresFailure?
function Connection:sync() end

---Sends any number of statements, while nothing is queued. Their outcomes end with "synced".
---@param sql string
---@return "failed"?, weir.PostgresFailure?
function Connection:script(sql) end

---Appends the next command's rows to the list. After a failure, commands are "skipped" up to the next sync.
---@async
---@param rows weir.PostgresRows
---@param is_stream? boolean it returns "more" in place of waiting, once the list has a row
---@param is_small? boolean libpq may gather all the rows first, outside the memory cap
---@return weir.PostgresOutcome
---@return any detail the command's tag, such as "INSERT 0 1", or a weir.PostgresFailure
---@return integer count of the rows that the tag names
function Connection:receive(rows, is_stream, is_small) end

---What a column of this type and text would be in a row.
---@param text string
---@param type integer
---@return any
function Connection:value(text, type) end

---@async
---@param waits boolean
---@return "notified"|"failed"|nil
---@return any channel or a weir.PostgresFailure
---@return string payload
function Connection:notification(waits) end

---@return "idle"|"busy"|"transaction"|"failed"|"closed"
function Connection:state() end

---False once the server is known to have hung up. It sends nothing.
---@return boolean
function Connection:is_alive() end

---The process id that it was told when it logged in.
---@return integer
function Connection:server_pid() end

---Never waits. A statement that is running is cancelled on the server.
function Connection:close() end

---@class weir.driver.postgres
---@field connection fun(): weir.PostgresConnection
---@field check_url fun(url: string): string? what libpq finds wrong with it, which may quote the password
---@field array fun(list: any[], is_bytes?: boolean, null?: any, delimiter?: string): string its text, to send
local driver = {}

return driver
