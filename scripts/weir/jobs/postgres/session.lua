-- A connection to a job store's PostgreSQL.
local Session = require "weir.sql.postgres.session"

local session = {}

---Returns a session, and whether it leads through a pooler. One of those may lend another server for each transaction,
---so neither prepared statements nor LISTEN can be trusted. It gives itself away by a process id of its own.
---@async
---@param url string
---@return weir.PostgresSession
---@return boolean
function session.open(url)
  local opened = Session.open(url)
  opened.has_small_results = true
  local pid = opened:guard(opened.script, opened, "SELECT pg_backend_pid() AS pid")[1][1].pid
  local is_pooled = pid ~= opened.connection:server_pid()
  if is_pooled then opened:stop_preparing() end
  return opened, is_pooled
end

---Why the server is away, if that is what the error says. A full disk may pass too.
---@param err any
---@return string?
function session.away(err)
  if type(err) ~= "table" then return nil end
  if err.kind == "timeout" then return "it does not answer" end
  if err.kind == "io" and (err.retryable or err.code == "53100") then return err.message:match "^.-': (.*)" end
  return nil
end

return session
