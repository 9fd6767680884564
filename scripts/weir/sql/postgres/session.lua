-- A connection to PostgreSQL that has logged in, for one task at a time.
--
--   session:send("insert into t values ($1, $2)", 1, { bytes })
--   session:send("select count(*) as n from t")
--   local results = session:results() -- one round trip, and one transaction
--
-- If a wait is cancelled or the connection is lost, the session closes, and its statement is cancelled on the server.
local driver = require "weir.driver.postgres"
local failure = require "weir.sql.postgres.failure"
local support = require "weir.support"
local url = require "weir.sql.postgres.url"

-- Statements beyond this many are sent without being prepared.
local MAX_PREPARED = 256

---@class weir.PostgresResult: weir.PostgresRows
---@field tag string such as "INSERT 0 1"
---@field count integer of the rows that the statement has changed or returned

---@class weir.PostgresSession
---@field shown string the URL without its secrets
---@field connection weir.PostgresConnection
---@field has_small_results? boolean set by a user whose statements all bound their rows
---@field private names table<string, string> of the prepared statements, by their text
---@field private room integer for more of those
---@field private queued (string|false)[] for each command: the text that it prepares, or false if it has a result
local Session = {}
Session.__index = Session

Session.is_lost = failure.is_lost

---@async
---@param address string a URL
---@param options? { prepare: boolean? } `prepare = false` suits a pooler that lends a server for each transaction
---@return weir.PostgresSession
function Session.open(address, options)
  local room = options and options.prepare == false and 0 or MAX_PREPARED
  local self = { shown = url.check(address), connection = driver.connection(), names = {}, room = room, queued = {} }
  setmetatable(self, Session):guard(function()
    local is_open, problem = self.connection:connect(address)
    if not is_open then failure.raise_refusal(self.shown, problem or "") end
  end)
  return self
end

---For a pooler that lends a server for each transaction. Call it before any statement with parameters.
function Session:stop_preparing() self.room = 0 end

function Session:close() self.connection:close() end

Session.__close = Session.close

---Whether it is open, as far as can be told without asking the server.
---@return boolean
function Session:is_alive() return self.connection:is_alive() end

---@private
---@param ok boolean
---@param ... any
---@return any ...
function Session:close_unless(ok, ...)
  if ok then return ... end
  self:close()
  error((...), 0)
end

---Calls `fn`, and closes the session if it raises, since half an exchange would be left in it.
---@async
---@param fn async fun(...): ...
---@param ... any
---@return any ...
function Session:guard(fn, ...) return self:close_unless(pcall(fn, ...)) end

---Raises if the driver has reported a lost connection.
---@param outcome? string
---@param found? any
function Session:check(outcome, found)
  if outcome == "failed" and found.is_lost then failure.raise(self.shown, found) end
end

---@private
---@param sql string
---@param ... weir.PostgresValue
function Session:queue(sql, ...)
  local connection, name = self.connection, self.names[sql]
  if connection:state() == "closed" then self:check("failed", { is_lost = true, message = "it is closed" }) end
  if not name and self.room > 0 then
    name, self.room = "weir_" .. self.room, self.room - 1
    self:check(connection:prepare(name, sql))
    self.names[sql] = name
    table.insert(self.queued, sql)
  end
  if name then
    self:check(connection:execute(name, ...))
  else
    self:check(connection:send(sql, ...))
  end
  table.insert(self.queued, false)
end

---Queues one statement, and does not wait.
---@param sql string
---@param ... weir.PostgresValue
function Session:send(sql, ...) self:guard(self.queue, self, sql, ...) end

---@private
---@async
---@return weir.PostgresResult[]
---@return weir.PostgresFailure?
function Session:read_results()
  local results, queued, first_failure = {}, self.queued, nil
  self.queued = {}
  for position = 1, math.maxinteger do
    local rows, prepared = {}, queued[position]
    local outcome, detail, count = self.connection:receive(rows, false, self.has_small_results)
    if outcome == "synced" then break end
    self:check(outcome, detail)
    if outcome ~= "done" then
      first_failure = first_failure or detail
      if prepared then self.names[prepared] = nil end
    elseif not prepared then
      rows.tag, rows.count = detail, count
      table.insert(results, rows)
    end
  end
  return results, first_failure
end

---@private
---@async
---@param send fun(connection: weir.PostgresConnection, sql: string?): string?, weir.PostgresFailure?
---@param sql? string
---@return weir.PostgresResult[]
function Session:exchange(send, sql)
  local results, found = self:guard(function()
    support.check_cancelled()
    self:check(send(self.connection, sql))
    return self:read_results()
  end)
  if found then failure.raise(self.shown, found) end
  return results
end

---Runs what is queued, in one round trip. Outside a BEGIN it is one transaction. The first failure is raised, and the
---statements after it have not run.
---@async
---@return weir.PostgresResult[] results one for each `send`
function Session:results() return self:exchange(self.connection.sync) end

---Runs one statement, after any that are queued.
---@async
---@param sql string
---@param ... weir.PostgresValue
---@return weir.PostgresResult
function Session:query(sql, ...)
  self:send(sql, ...)
  return table.remove(self:results())
end

---Runs a text with any number of statements and no parameters. Nothing may be queued.
---@async
---@param sql string
---@return weir.PostgresResult[]
function Session:script(sql) return self:exchange(self.connection.script, sql) end

---@param connection weir.PostgresConnection
---@param sql string
---@return string?
---@return weir.PostgresFailure?
local function send_description(connection, sql)
  local outcome, found = connection:prepare("", sql)
  if outcome then return outcome, found end
  outcome, found = connection:describe ""
  if outcome then return outcome, found end
  return connection:sync()
end

---Asks for the types of a statement's parameters and columns, without running it. Nothing may be queued.
---@async
---@param sql string
---@return { [integer]: integer, types: table<string, integer>? }
function Session:describe(sql) return self:exchange(send_description, sql)[2] end

---The next notification of a channel that the session has run LISTEN for. Cancelling this wait leaves the session open.
---@async
---@return string channel
---@return string payload
function Session:notification()
  support.check_cancelled()
  local outcome, channel, payload = self.connection:notification(true)
  self:guard(self.check, self, outcome, channel)
  return channel, payload
end

return Session
