-- weir.sql on a SQLite file.
local driver = require "weir.driver.sqlite"
local json = require "weir.json"
local support = require "weir.support"
local values = require "weir.sql.values"
local weir = require "weir"

-- Seconds to wait for another program's lock, and the longest pause between tries.
local LOCK_TIMEOUT, MAX_PAUSE = 30, 0.02

local BUSY, BUSY_SNAPSHOT = 5, 517

-- The SQLSTATE for each of SQLite's extended or primary codes, so that a script can match on one set.
local STATES = {
  [1] = "42000",
  [BUSY] = "55P03",
  [BUSY_SNAPSHOT] = "40001",
  [8] = "25006",
  [11] = "XX001",
  [13] = "53100",
  [18] = "54000",
  [19] = "23000",
  [20] = "42804",
  [26] = "XX001",
  [275] = "23514",
  [787] = "23503",
  [1299] = "23502",
  [1555] = "23505",
  [2067] = "23505",
}

local CHANGES_ROWS = { insert = true, update = true, delete = true, replace = true, with = true }

---@class weir.SqliteConnection: weir.SqlConnection
---@field private path string
---@field private session weir.SqliteSession
---@field private on_locked async fun()
---@field private is_open boolean
---@field private is_ready boolean
---@field private is_writer boolean it has the lock
---@field private has_written boolean
---@field private statement weir.SqlStatement|false
---@field private commits boolean the statements are in a transaction of their own
local Connection = { cleanup_timeout = math.huge }
Connection.__index = Connection

---@private
---@param problem string
---@param code integer
function Connection:fail(problem, code)
  local fields = { code = STATES[code] or STATES[code & 255] or "58000", retryable = code & 255 == BUSY }
  fields.path = self.path
  support.raise(
    "io",
    (self.is_ready and "SQL failed in '%s': %s" or "cannot open '%s': %s"):format(self.path, problem),
    fields
  )
end

---Calls a method of the session until the file is not locked. The waiting is done here and not by SQLite, since the
---lock may be that of one of this database's own iterators.
---@private
---@async
---@param method async fun(session: weir.SqliteSession, rows: weir.SqlBatch?): string?, any, integer
---@param rows? weir.SqlBatch
---@return string? outcome
---@return boolean is_last
---@return integer changed
function Connection:call(method, rows)
  local pause, waited = 0.0005, 0
  while true do
    local outcome, detail, number = method(self.session, rows)
    if outcome ~= "failed" then return outcome, detail, number end
    if number & 255 ~= BUSY or number == BUSY_SNAPSHOT or waited >= LOCK_TIMEOUT then self:fail(detail, number) end
    if method == self.session.step and self.is_writer then self.on_locked() end
    weir.sleep(pause)
    pause, waited = math.min(2 * pause, MAX_PAUSE), waited + pause
  end
end

---The rows of the last statement, or with `is_stream` the next of them.
---@private
---@async
---@param is_stream? boolean
---@return weir.SqlBatch
---@return boolean is_last
---@return integer changed
function Connection:read(is_stream)
  local rows, ended, changed = {}, nil, 0
  while true do
    local outcome, is_last, count = self:call(self.session.step, rows)
    if outcome == "more" and is_stream then return rows, false, 0 end
    if outcome == "done" then
      rows, ended, changed = {}, rows, count
    end
    if outcome ~= "more" and is_last then return ended or rows, true, changed end
  end
end

---@async
---@param sql string
---@return weir.SqlBatch
function Connection:execute(sql)
  self.is_busy = true
  self.session:start(sql, {}, 0)
  local rows = self:read()
  self.is_busy = false
  return rows
end

---@async
---@param options weir.TransactionOptions
function Connection:begin(options) self:execute(options.read_only and "BEGIN" or "BEGIN IMMEDIATE") end

---@async
---@param statement? weir.SqlStatement
function Connection:lock(statement)
  self:call(self.session.lock)
  self.is_writer = true
  if self.has_written or statement and statement.verbs.pragma then return end
  -- In WAL mode readers and the writer do not wait for each other. The mode of a file with contents is its owner's.
  if self:execute("PRAGMA page_count")[1].page_count == 0 then self:execute "PRAGMA journal_mode = WAL" end
  self.has_written = true
end

function Connection:unlock()
  self.is_writer = false
  self.session:unlock()
end

---@async
---@param statement weir.SqlStatement
---@param list weir.SqlValues
function Connection:start(statement, list)
  for position = 1, list.n do
    local value = list[position]
    if value ~= value then support.bad(value, "$" .. position, "a number that SQLite can store") end
    if values.is_structure(value) then
      list[position] = json.encode(value)
    elseif type(value) == "string" and not values.is_text(value) then
      list[position] = { value }
    end
  end
  local verbs = statement.verbs
  local needs_autocommit = verbs.begin or verbs.pragma or verbs.vacuum or verbs.attach or verbs.detach
  self.statement = statement
  self.commits = statement.count > 1 and statement.writes and not needs_autocommit and self:state() == "idle"
  if self.commits then self:execute "BEGIN IMMEDIATE" end
  self.is_busy = true
  self.session:start(statement.text, list, list.n)
end

---@async
---@param is_stream boolean
---@return weir.SqlBatch
---@return boolean is_last
---@return integer changed
function Connection:fetch(is_stream)
  local rows, is_last, changed = self:read(is_stream)
  local statement = self.statement --[[@as weir.SqlStatement]]
  self.is_busy = not is_last
  if is_last and self.commits then self:execute "COMMIT" end
  return rows, is_last, statement.writes and CHANGES_ROWS[statement.verb] and changed or 0
end

---@async
function Connection:abort()
  if self.is_busy and self.is_open then self.session:reset() end
  self.is_busy = false
end

---@return "idle"|"transaction"|"closed"
function Connection:state()
  if not self.is_open then return "closed" end
  return self.session:in_transaction() and "transaction" or "idle"
end

---@return boolean
function Connection:is_alive() return self.is_open end

---@async
function Connection:close()
  self.is_open = false
  self.session:close()
end

---@package
---@async
function Connection:open()
  -- SQLite would take "file:..." for a URI.
  local name = (self.path == ":memory:" or self.path:find "^/") and self.path or "./" .. self.path
  local outcome, problem, code = self.session:open(name)
  if outcome == "failed" then self:fail(problem, code) end
  self:execute "PRAGMA foreign_keys = ON; SELECT 1 FROM sqlite_master LIMIT 1"
  self.is_ready = true
end

---@param value any
---@return any
local function to_boolean(value)
  if value == 0 or value == 1 then return value == 1 end
  return value
end

---@param value any
---@return any
local function from_json(value)
  if type(value) ~= "string" then return value end
  local ok, decoded = pcall(json.decode, value)
  if ok then return decoded end
  if type(decoded) ~= "table" or decoded.kind ~= "parse" then error(decoded, 0) end
  return value -- SQLite lets a column hold anything
end

local DECODERS = { bool = to_boolean, boolean = to_boolean, json = from_json, jsonb = from_json }

---@param rows weir.SqlBatch
local function decode(rows)
  for name, declared in pairs(rows.types or {}) do
    local convert = DECODERS[declared:lower()]
    for position = 1, convert and #rows or 0 do
      rows[position][name] = convert(rows[position][name])
    end
  end
  rows.types = nil
end

---@param path string
---@return weir.SqlBackend
return function(path)
  local has_connected = false
  ---@async
  local function connect(on_locked)
    -- A connection is closed if it cannot roll back, and another would be an empty database.
    if has_connected and path == ":memory:" then support.raise("closed", "the database in memory has been lost") end
    has_connected = true
    local self = { path = path, session = driver.session(), on_locked = on_locked, is_open = true, is_ready = false }
    self.is_busy, self.is_writer, self.has_written, self.statement, self.commits = false, false, false, false, false
    local ok, err = pcall(setmetatable(self, Connection).open, self)
    if ok then return self end
    self:close()
    error(err, 0)
  end
  return { dialect = "sqlite", path = path, has_one_writer = true, connect = connect, decode = decode }
end
