-- weir.http.
local options = require "weir.http.options"
local perform = require "weir.http.perform"
local url = require "weir.http.url"

local http = { url = url.parse, client = require "weir.http.client" }

---@async
---@param given weir.HttpOptions
---@return weir.Response
function http.request(given)
  given = options.check_names(given, options.OF_A_REQUEST)
  return perform(given.method == nil and "GET" or given.method, given.url, given)
end

for _, name in ipairs(options.METHODS) do
  local method = name:upper()
  ---@async
  http[name] = function(address, given)
    given = options.check_names(given, options.OF_A_METHOD)
    return perform(method, address, given)
  end
end

return http
