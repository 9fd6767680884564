-- The names of a queue's keys and channels. The server's script has this file too.
local ESCAPES = { ["%"] = "%25", ["{"] = "%7B", ["}"] = "%7D" }

local names = {}

---The braces end the name, so it must have none of its own.
---@param queue string
---@return string prefix
function names.of(queue) return "weir:{" .. queue:gsub("[%%{}]", ESCAPES) .. "}:" end

---Channels know nothing of databases.
---@param queue string
---@param database integer
---@return string prefix
function names.channels(queue, database) return ("%s%d:"):format(names.of(queue), database) end

return names
