-- Calls a client's `auth` for all the tasks that need its value.
local support = require "weir.support"
local weir = require "weir"

-- Masking a shorter word would hide innocent text.
local MIN_MASKED_TOKEN = 4

---One result of `auth`. It is a table, so that the same text from a later call counts as new.
---@alias weir.Credential { value: string }

---@class weir.Login
---@field private auth async fun(): any
---@field private turn weir.Semaphore
---@field private current? weir.Credential
---@field private caller? weir.Task the one that is inside `auth`
---@field private failure? { error: any } the last
local Login = {}
Login.__index = Login

---@param auth async fun(): any
---@return weir.Login
function Login.new(auth) return setmetatable({ auth = auth, turn = weir.semaphore(1) }, Login) end

---@async
---@param auth async fun(): any
---@return weir.Credential
local function call(auth)
  local result = support.without_effects(auth)
  local value = type(result) == "string" and result:match "^.*%S" -- a file or a command ends it with a line break
  if not value or value:find "[\0\r\n]" then
    return support.misuse 'bad result of auth: expected one line of text, such as "Bearer ..."'
  end
  -- A server that refuses a token may quote it without its scheme.
  local token = value:match "^%S+ +(.*)"
  if not token or #token < MIN_MASKED_TOKEN then token = value end
  weir.secret(token)
  return { value = value }
end

---The credential to send. Tasks that wait for one call of `auth` share its result or its error, but if its task is
---cancelled the next one calls it. Nil for a request that `auth` makes itself.
---@async
---@param refused? weir.Credential one that has met a 401
---@return weir.Credential?
function Login:credential(refused)
  if self.current == refused then self.current = nil end
  if self.current then return self.current end
  if self.caller == weir.current() then return nil end
  local earlier_failure = self.failure
  local _ <close> = self.turn:acquire()
  if self.current then return self.current end
  if self.failure ~= earlier_failure then error(self.failure.error, 0) end
  self.caller = weir.current()
  local ok, result = pcall(call, self.auth)
  self.caller = nil
  if not ok then
    support.check_cancelled()
    self.failure = { error = result }
    error(result, 0)
  end
  self.current = result
  return result
end

return Login
