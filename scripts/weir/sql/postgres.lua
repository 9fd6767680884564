-- weir.sql on PostgreSQL. No statement is kept as prepared, so none goes stale, and any pooler will do.
local Session = require "weir.sql.postgres.session"
local Types = require "weir.sql.postgres.types"
local failure = require "weir.sql.postgres.failure"
local url = require "weir.sql.postgres.url"
local values = require "weir.sql.values"

-- A transaction gets its id at its first write. That finds the writes of functions, which the text does not show.
local HAS_WRITTEN = "SELECT pg_catalog.txid_current_if_assigned() IS NOT NULL AS has_written"

-- In a transaction an iterator reads from a cursor, since to cancel its statement would end the transaction.
local DECLARE, FETCH, CLOSE = "DECLARE weir_rows NO SCROLL CURSOR FOR ", "FETCH 1000 weir_rows", "CLOSE weir_rows"
local FETCH_COUNT = 1000

local CHANGES_ROWS = { INSERT = true, UPDATE = true, DELETE = true, MERGE = true }

---@class weir.PostgresSqlConnection: weir.SqlConnection
---@field private session weir.PostgresSession
---@field private types weir.PostgresTypes
---@field private is_reading boolean an answer is under way
---@field private has_cursor boolean
---@field private checks_writes boolean HAS_WRITTEN follows the statement
---@field private has_written boolean in this transaction
local Connection = { cleanup_timeout = 2 }
Connection.__index = Connection

---@async
---@param sql string
function Connection:execute(sql) self.session:script(sql) end

---@async
---@param options weir.TransactionOptions
function Connection:begin(options)
  self.has_written = false
  local isolation = options.isolation and " ISOLATION LEVEL " .. options.isolation or ""
  self:execute("BEGIN" .. isolation .. (options.read_only and " READ ONLY" or ""))
end

---@private
---@async
---@param rows weir.SqlBatch
function Connection:learn_types(rows)
  for _, id in pairs(rows.types or {}) do
    self.types:learn(self.session, id)
  end
end

---Whether the way to send it depends on its parameter's type. Other strings mean the same as text and as bytea.
---@param value any
---@return boolean
local function needs_type(value)
  if type(value) ~= "string" then return values.is_structure(value) end
  return value:find("\\", 1, true) ~= nil or not values.is_text(value)
end

---Encodes the values in place. An iterator learns its columns' types now, since later the connection is busy.
---@private
---@async
---@param text string
---@param list weir.SqlValues
---@param is_stream boolean
function Connection:encode(text, list, is_stream)
  local described
  for position = 1, list.n do
    if needs_type(list[position]) then
      described = described or self.session:describe(text)
      local kind = self.types:learn(self.session, described[position])
      list[position] = Types.encode(list[position], kind, "$" .. position)
    end
  end
  if is_stream then self:learn_types(described or self.session:describe(text)) end
end

---@async
---@param statement weir.SqlStatement
---@param list weir.SqlValues
---@param is_stream boolean
function Connection:start(statement, list, is_stream)
  local session, text = self.session, statement.text
  local connection, is_idle = session.connection, self:state() == "idle"
  self:encode(text, list, is_stream)
  self.has_written = statement.writes or self.has_written and not is_idle
  self.checks_writes = statement.is_query and statement.has_call and not self.has_written
  if is_stream and statement.is_query and not is_idle then
    session:query(DECLARE .. text, table.unpack(list, 1, list.n))
    self.has_cursor, self.is_busy = true, true
    return self:send_fetch()
  end
  -- Only the simple protocol takes several statements, and those that refuse to run in a pipeline.
  if list.n == 0 and not statement.is_query then
    self.is_busy = true
    return session:check(connection:script(text))
  end
  local outcome, found = connection:send(text, table.unpack(list, 1, list.n))
  self.is_busy = true
  session:check(outcome, found)
  self:send_end()
end

---@private
function Connection:send_end()
  local session = self.session
  if self.checks_writes then session:check(session.connection:send(HAS_WRITTEN)) end
  session:check(session.connection:sync())
  self.is_reading = true
end

---@private
function Connection:send_fetch()
  self.session:check(self.session.connection:send(FETCH))
  self:send_end()
end

---Reads up to the end of the exchange, or with `is_stream` until some rows have come.
---@private
---@async
---@param is_stream boolean
---@return weir.SqlBatch rows of the last statement
---@return string? tag nil if the exchange goes on
---@return integer count
---@return weir.PostgresFailure?
function Connection:read(is_stream)
  local session = self.session
  local rows, ended, tag, count, found = {}, nil, "", 0, nil
  while true do
    local outcome, detail, number = session.connection:receive(rows, is_stream and not ended)
    session:check(outcome, detail)
    if outcome == "more" then return rows, nil, 0 end
    if outcome == "synced" then return ended or rows, tag, count, found end
    if outcome == "failed" then
      found = found or detail
    elseif outcome == "done" and ended and self.checks_writes then
      self.has_written = rows[1].has_written
    elseif outcome == "done" then
      rows, ended, tag, count = {}, rows, detail, number
    end
  end
end

---@async
---@param is_stream boolean
---@return weir.SqlBatch
---@return boolean is_last
---@return integer changed
---@return boolean? has_written
function Connection:fetch(is_stream)
  local session = self.session
  if self.has_cursor and not self.is_reading then self:send_fetch() end
  local rows, tag, count, found = session:guard(self.read, self, is_stream)
  if not tag then return rows, false, 0 end
  self.is_reading = false
  local has_written = self.checks_writes and self.has_written
  if self.has_cursor and not found and count == FETCH_COUNT then return rows, false, 0, has_written end
  local closes = self.has_cursor and not found
  self.has_cursor, self.is_busy = false, false
  if found then failure.raise(session.shown, found) end
  if closes then self:execute(CLOSE) end
  self:learn_types(rows)
  return rows, true, CHANGES_ROWS[tag:match "^%u*"] and count or 0, has_written
end

---@async
function Connection:abort()
  if not self.is_busy then return end
  local has_cursor = self.has_cursor
  self.has_cursor, self.is_busy = false, false
  if not has_cursor or not self.session:is_alive() then return self:close() end
  if self.is_reading then self.session:guard(self.read, self, false) end
  self.is_reading = false
  if self:state() == "transaction" then self:execute(CLOSE) end
end

---@return "idle"|"busy"|"transaction"|"failed"|"closed"
function Connection:state() return self.session.connection:state() end

---@return boolean
function Connection:is_alive()
  -- Nothing reads the notifications of a script's LISTEN, so they would pile up.
  while self:state() == "idle" and self.session.connection:notification(false) do
  end
  return self.session:is_alive()
end

function Connection:close() self.session:close() end

---@param address string
---@return weir.SqlBackend
return function(address)
  url.check(address)
  local types = Types.new()
  ---@async
  local function connect()
    local self = { types = types, session = false, is_busy = false, is_reading = false, has_cursor = false }
    self.checks_writes, self.has_written = false, false
    self.session = Session.open(address, { prepare = false })
    return setmetatable(self, Connection)
  end
  return {
    dialect = "postgres",
    has_one_writer = false,
    connect = connect,
    decode = function(rows) types:decode(rows) end,
  }
end
