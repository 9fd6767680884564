-- The metatable of responses. It stands alone so that a stored response can come back without libcurl.
local weir = require "weir"

local Response = { __name = "weir.http.response" }
Response.__index = Response

---@param self weir.Response
---@return any
function Response.json(self) return weir.json.decode(self.body) end

return { Response = Response }
