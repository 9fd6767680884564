-- The stores that this run has open, for the dashboard.

---@type table<weir.StoreClient, integer> with the order of their opening
local open_clients = setmetatable({}, { __mode = "k" })

return open_clients
