---@meta weir.driver.httpd
-- What bindings/modules/httpd gives to the dashboard and the JSON API.

---A request's look-ups work only until the handler returns.
---@alias weir.HttpLookUp fun(name: string): string?

---Returns the status, the body and the headers; or a weir.HttpExchange, to read the request's body or to answer later.
---The `target` is the path and the query as they were sent. A body that is not read closes the connection.
---@alias weir.HttpHandler fun(method: string, path: string, header: weir.HttpLookUp,
---  query: weir.HttpLookUp, target: string, has_body: boolean): ...

---Its methods are called during `run`. If one of the first two raises, the connection is closed.
---@class weir.HttpExchange
---@field on_data fun(self: weir.HttpExchange, bytes: string) a piece of the body
---@field on_end fun(self: weir.HttpExchange) the request is whole, and must be answered, now or later
---@field on_hang_up fun(self: weir.HttpExchange) the client has closed its side; the answer is still owed
---@field on_close fun(self: weir.HttpExchange) the answer has been sent, or the connection is gone

---@class weir.HttpServer
---@field run fun(self: weir.HttpServer, handler: weir.HttpHandler) does what can be done without waiting
---@field answer fun(self: weir.HttpServer, exchange: weir.HttpExchange, status: integer, body: string, headers: table)
---@field close fun(self: weir.HttpServer)

---@class weir.driver.httpd
---@field random_hex fun(): string 128 bits
local driver = {}

---@param host string
---@param port string
---@param connections integer at once; the longest idle gives way to a new one
---@return weir.HttpServer? server
---@return any port or why there is no server
---@return integer descriptor that is readable when it is time to run
function driver.listen(host, port, connections) end

return driver
