-- The errors of a store on Redis. Scripts see them, so what the store needs to know about each is kept beside it.
local support = require "weir.support"

local failure = {}

-- How Redis says that it cannot serve just now.
-- stylua: ignore
local PASSING = {
  "^LOADING", "^BUSY", "^MISCONF", "^READONLY", "^MASTERDOWN", "^NOREPLICAS", "^NOSCRIPT", "^OOM", "^ERR max number",
}

---@type table<any, { problem: string, may_pass: boolean, is_reply: boolean }>
local facts = setmetatable({}, { __mode = "k" })

---@param address weir.RedisAddress
---@param problem string
---@param may_pass boolean
---@param is_reply boolean a server has said so, as opposed to a connection having failed
---@return any
function failure.raise(address, problem, may_pass, is_reply)
  local _, err = pcall(support.raise, "io", ("cannot use '%s': %s"):format(address.shown, problem))
  if type(err) == "table" then facts[err] = { problem = problem, may_pass = may_pass, is_reply = is_reply } end
  error(err, 0)
end

---Raises what the driver has returned.
---@param address weir.RedisAddress
---@param problem string
---@param is_refusal? boolean
---@return any
function failure.raise_from_driver(address, problem, is_refusal)
  -- Before version 7, Redis wraps the error of a command in a script.
  problem = problem:match "^ERR Error running script.- %-(%u%u+ .*)" or problem
  local may_pass = not is_refusal
  for _, pattern in ipairs(PASSING) do
    may_pass = may_pass or problem:find(pattern) ~= nil
  end
  if problem:find "^MOVED" then problem = "it is a Redis Cluster, and weir needs a single server" end
  if problem:find "^NOAUTH" then problem = "it needs a password in its URL" end
  if problem:find "certificate required" then problem = "it needs a client certificate, as cert_file in its URL" end
  return failure.raise(address, problem, may_pass, is_refusal or false)
end

---The cause alone, if the error is one of these or a timeout.
---@param err any
---@return string?
function failure.problem(err)
  if facts[err] then return facts[err].problem end
  if type(err) == "table" and err.kind == "timeout" then return "it does not answer" end
  return nil
end

---Why the server is away, if that is what the error says.
---@param err any
---@return string?
function failure.away(err)
  if facts[err] and not facts[err].may_pass then return nil end
  return failure.problem(err)
end

---@param err any
---@return boolean
function failure.is_reply(err) return facts[err] ~= nil and facts[err].is_reply end

return failure
