-- weir.log.
local messages = require "weir.observe.messages"

local log = {}

for _, level in ipairs { "debug", "info", "warn", "error" } do
  ---@param message any
  ---@param fields? table
  log[level] = function(message, fields) messages.write(level, message, fields) end
end

return log
