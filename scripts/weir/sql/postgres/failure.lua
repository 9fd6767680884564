-- PostgreSQL's failures as weir's errors: of kind `io`, with the SQLSTATE as `code`.
local support = require "weir.support"

local failure = {}

local CANNOT_CONNECT, CONNECTION_LOST = "08001", "08006"

-- What a later try may not meet: a serialization failure, a deadlock, a lock that is taken, a server that is out of
-- connections or memory, and one that has become a standby.
local PASSING = { "^40001", "^40P01", "^55P03", "^53300", "^53200", "^25006" }

-- How libpq itself says that the settings are at fault.
local LASTING = { "no password supplied", "certificate", "does not support SSL", "^invalid ", "authentication" }

---@param text string
---@param patterns string[]
---@return boolean
local function matches(text, patterns)
  for _, pattern in ipairs(patterns) do
    if text:find(pattern) then return true end
  end
  return false
end

---@param text string
---@return string
local function first_line(text) return text:match "[^\n]+" or "the server has hung up" end

---Whether the error says that a connection could not be made just now, or was lost. A later one may work.
---@param err any
---@return boolean
function failure.is_lost(err)
  return type(err) == "table" and err.retryable == true and matches(tostring(err.code), { "^08", "^57P", "^53300" })
end

---@param shown string the database
---@param text string from libpq, with a paragraph for each address that it has tried
function failure.raise_refusal(shown, text)
  local code, problem = text:match ".*:  (%w%w%w%w%w): ([^\n]*)"
  local retryable
  if code then
    retryable = matches(code, { "^08", "^57P", "^53" })
  else
    problem = first_line(text):gsub("^connection to server .- failed: ", "")
    code, retryable = CANNOT_CONNECT, not matches(problem, LASTING)
  end
  support.raise("io", ("cannot connect to '%s': %s"):format(shown, problem), { code = code, retryable = retryable })
end

---@param shown string the database
---@param found weir.PostgresFailure
function failure.raise(shown, found)
  local code = found.code
  if found.is_lost and code ~= "0A000" then
    local message = ("lost the connection to '%s': %s"):format(shown, first_line(found.message))
    support.raise("io", message, { code = code and code:match "^57P.*" or CONNECTION_LOST, retryable = true })
  end
  local message = found.message .. (found.position and (" (at character %s)"):format(found.position) or "")
  for _, more in ipairs { found.detail or "", found.hint or "" } do
    if more ~= "" then message = ("%s. %s"):format(message:gsub("%.$", ""), support.mask(more, 500)) end
  end
  local fields = { code = code, retryable = matches(code or "", PASSING) }
  support.raise("io", ("SQL failed in '%s': %s"):format(shown, message), fields)
end

return failure
