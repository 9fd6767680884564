-- The metatable of responses. It stands alone so that a stored response can come back without libcurl.
local support = require "weir.support"
local weir = require "weir"

---@param self weir.Response
---@return any
local function json(self)
  if type(self) ~= "table" then support.bad(self, "self", "a response (call its methods with ':')") end
  return weir.json.decode(self.body)
end

return { Response = { __name = "weir.http.response", __index = { json = json } } }
