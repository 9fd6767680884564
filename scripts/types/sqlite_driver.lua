---@meta weir.driver.sqlite
-- What bindings/modules/sqlite gives to weir's own Lua. Failures raise kind `io`, or `parse` for the file's contents.

---@class weir.DatabaseSettings
---@field path string
---@field what string the format in words, such as "a job store"
---@field application_id integer
---@field version integer
---@field schema string
---@field migrations? string[] the SQL that turns each earlier format into the next
---@field create? boolean
---@field exclusive? boolean one process at a time has it open
---@field read_only? boolean no lock is taken
---@field full_sync? boolean

---A connection's calls block. Strings are bound as text, so bytes need a CAST.
---@class weir.Connection
---@field change fun(self: weir.Connection, sql: string, ...): integer, integer the rows changed, and the last new id
---@field first fun(self: weir.Connection, sql: string, ...): ... the columns of the first row, if there is one
---@field rows fun(self: weir.Connection, sql: string, ...): table[] by column name
---@field begin fun(self: weir.Connection): boolean, string? false and the reason if the file is locked
---@field commit fun(self: weir.Connection)
---@field roll_back fun(self: weir.Connection)

---bindings/record/record.c calls the first four. An `outer` is the id of the record around the work, and `keep` gets
---one only for a result that is held. Before the results, `keep` takes and `load` gives the id of the
---record's rows for writers. `keep` returns its row of the file first.
---@class weir.Journal
---@field identify fun(self: weir.Journal, scope: string?, label: string, has_version: boolean, ...): string, integer
---@field load async fun(self: weir.Journal, identity: string, label: string, outer: integer): integer?, ...
---@field keep async fun(self: weir.Journal, identity: string, label: string, outer: integer?, ...): integer, ...
---@field release fun(self: weir.Journal, rows: lightuserdata, count: integer)
---@field post fun(self: weir.Journal, sql: string, ...: string|number) it runs with the next commit
---@field commit async fun(self: weir.Journal) returns once all that was posted is committed
---@field close fun(self: weir.Journal): integer, integer how many results were reused, and how many were damaged

---A connection to any SQLite file, on a thread of its own. A failure is "failed", a text and SQLite's extended code.
---@class weir.SqliteSession
---@field open async fun(self: weir.SqliteSession, path: string): string, any, integer
---@field start fun(self: weir.SqliteSession, sql: string, values: table, count: integer) `{ bytes }` is a blob
---@field reset async fun(self: weir.SqliteSession) ends the statement, even in a cancelled task
---@field lock fun(self: weir.SqliteSession): "failed"?, string, integer tries once to take FILE-lock
---@field unlock fun(self: weir.SqliteSession)
---@field in_transaction fun(self: weir.SqliteSession): boolean
---@field close async fun(self: weir.SqliteSession)
local Session = {}

---Appends a batch to the list, and sets its `types` to the declared ones. A cancellation interrupts the statement.
---@async
---@param rows weir.SqlBatch
---@return "more"|"done"|"empty"|"failed" outcome "empty" if the rest of the text has no statement
---@return any is_last whether the text is at its end
---@return integer changed by the latest INSERT, UPDATE or DELETE
function Session:step(rows) end

---@class weir.driver.sqlite
---@field session fun(): weir.SqliteSession
---@field connect fun(settings: weir.DatabaseSettings): weir.Connection
---@field journal async fun(db: weir.Connection): weir.Journal it takes the file over
---@field hash fun(text: string): integer
local driver = {}

return driver
