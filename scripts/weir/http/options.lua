-- The names of the methods and options that weir.http and its clients take.
local support = require "weir.support"

local options = {}

options.METHODS = { "get", "post", "put", "patch", "delete", "head" }

-- The options that a client has defaults for.
options.SHARED = { "headers", "query", "max_body", "redirects", "connect_timeout", "idle_timeout", "ca_file", "check" }
options.OF_A_CLIENT = { "base", "auth", "cookies", table.unpack(options.SHARED) }
options.OF_A_METHOD =
  { "body", "json", "form", "multipart", "save", "on_data", "on_event", table.unpack(options.SHARED) }
options.OF_A_REQUEST = { "method", "url", table.unpack(options.OF_A_METHOD) }

---@param given any
---@param names string[]
---@return table
function options.check_names(given, names)
  if given == nil then return {} end
  if type(given) == "table" and (given.timeout ~= nil or given.retry ~= nil) then
    support.misuse "'timeout' and 'retry' are options of a job, not of a request: { weir.http.get, timeout = ... }"
  end
  return support.options(given, names)
end

---@param value any
---@param name string
function options.check_function(value, name)
  if value ~= nil and not support.is_callable(value) then support.bad(value, name, "a function") end
end

return options
