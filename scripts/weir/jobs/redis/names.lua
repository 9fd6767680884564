-- The names of a queue's keys and channels.
local names = {}

---The braces are a hash tag, so the name must have none of its own.
---@param queue string
---@return string prefix
function names.of(queue)
  return ("weir:{%s}:"):format((queue:gsub("[%%{}]", function(byte) return ("%%%02X"):format(byte:byte()) end)))
end

---Channels know nothing of databases.
---@param queue string
---@param database integer
---@return string prefix
function names.channels(queue, database) return ("%s%d:"):format(names.of(queue), database) end

return names
