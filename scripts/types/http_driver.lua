---@meta weir.driver.http
-- What bindings/modules/http gives to weir.http.

---@class weir.DriverRequest
---@field method string
---@field url string
---@field header_lines string[] as libcurl takes them
---@field body? string
---@field body_file? string
---@field streams boolean
---@field max_body number if it does not stream
---@field connect_timeout number
---@field idle_timeout number
---@field ca_file? string

---@class weir.DriverTransfer
---@field head fun(self: weir.DriverTransfer): integer, table<string, string> once `next` has returned
---@field close fun(self: weir.DriverTransfer)
local Transfer = {}

---Some of the body, or all if it does not stream, and whether that is its end. Or nil, the cause and a text. The causes
---are "network", "timeout", "refused" (for good), "too long", "no memory" and "EMFILE" (with nothing sent).
---@async
---@return string? chunk
---@return boolean|string
---@return string? text
function Transfer:next() end

---@class weir.driver.http
---@field start fun(request: weir.DriverRequest): weir.DriverTransfer, string?, string? with the body file's failure
---@field close_idle fun(): boolean the connections that are kept for reuse; whether there may have been any
---@field parse_url fun(text: string, base?: string): table?
---@field parse_date fun(text: string): integer?
local driver = {}

return driver
