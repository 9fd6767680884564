-- The metatable of responses. It stands alone so that a stored response can come back without libcurl.
local support = require "weir.support"
local weir = require "weir"

---@param self weir.Response
---@return any
local function json(self)
  if type(self) ~= "table" then support.bad(self, "self", "a response (call its methods with ':')") end
  if self.body == nil then support.misuse "the response has no body to decode, since that was streamed" end
  local ok, result = pcall(weir.json.decode, self.body)
  if ok then return result end
  if type(result) ~= "table" or result.kind ~= "parse" then error(result, 0) end
  local message = ("%s: status %d: %s"):format(support.mask(self.url), self.status, result.message)
  return support.raise("parse", message, { line = result.line, column = result.column, status = self.status })
end

return { Response = support.storable { __name = "weir.http.response", __index = { json = json } } }
