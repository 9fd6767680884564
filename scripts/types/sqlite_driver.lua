---@meta weir.driver.sqlite
-- What bindings/modules/sqlite gives to weir's own Lua. Failures raise kind `io`, or `parse` for the file's contents.

---@class weir.DatabaseSettings
---@field path string
---@field what string the format in words, such as "a job store"
---@field application_id integer
---@field version integer
---@field schema string
---@field create? boolean
---@field exclusive? boolean one process at a time has it open
---@field read_only? boolean no lock is taken
---@field full_sync? boolean

---Its calls block. Strings are bound as text, so bytes need a CAST.
---@class weir.Connection
---@field change fun(self: weir.Connection, sql: string, ...): integer, integer the rows changed, and the last new id
---@field first fun(self: weir.Connection, sql: string, ...): ... the columns of the first row, if there is one
---@field rows fun(self: weir.Connection, sql: string, ...): table[] by column name
---@field begin fun(self: weir.Connection): boolean, string? false and the reason if the file is locked
---@field commit fun(self: weir.Connection)
---@field roll_back fun(self: weir.Connection)

---Each method takes an identity, or that of the scope, then a label and values.
---@class weir.Journal
---@field identify fun(self: weir.Journal, scope: string?, label: string, ...): string, boolean it may be kept
---@field load async fun(self: weir.Journal, identity: string, label: string): true?, ... nothing if it is not kept
---@field keep async fun(self: weir.Journal, identity: string, label: string, ...): ... returns them once committed

---@class weir.driver.sqlite
---@field connect fun(settings: weir.DatabaseSettings): weir.Connection
---@field journal async fun(settings: weir.DatabaseSettings): weir.Journal
local driver = {}

return driver
