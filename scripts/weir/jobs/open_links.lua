-- The stores that this run has open, for the dashboard.

---@type table<weir.Link, integer> with the order of their opening
local open_links = setmetatable({}, { __mode = "k" })

return open_links
