---@meta weir.driver.httpd
-- What bindings/modules/httpd gives to the dashboard.

---A request's look-ups work only until the handler returns.
---@alias weir.HttpLookUp fun(name: string): string?

---Returns the status, the body and the headers. A request with a body is refused before it gets here.
---@alias weir.HttpHandler fun(method: string, path: string, header: weir.HttpLookUp, query: weir.HttpLookUp): ...

---@class weir.HttpServer
---@field run fun(self: weir.HttpServer, handler: weir.HttpHandler) does what can be done without waiting
---@field close fun(self: weir.HttpServer)

---@class weir.driver.httpd
---@field random_hex fun(): string 128 bits
local driver = {}

---@param host string
---@param port string
---@return weir.HttpServer? server
---@return any port or why there is no server
---@return integer descriptor that is readable when it is time to run
function driver.listen(host, port) end

return driver
