---@meta weir.driver.http
-- What bindings/modules/http gives to weir.http.

---A part of a multipart form. It has `text` or `file`.
---@class weir.DriverPart
---@field name string
---@field text? string
---@field file? string
---@field filename? string
---@field type? string

---@alias weir.DriverBody string|{ file: string }|weir.DriverPart[]

---@class weir.DriverRequest
---@field method string
---@field url string
---@field headers table<string, string> by lower-case name
---@field cookie_jar weir.DriverCookieJar|false
---@field body? weir.DriverBody
---@field is_idempotent boolean it may be sent again if a kept connection dies before an answer
---@field streams boolean
---@field max_received number bytes of the body, if it does not stream
---@field connect_timeout number
---@field idle_timeout number
---@field ca_file? string

---@class weir.DriverTransfer
---@field head fun(self: weir.DriverTransfer): integer, table<string, string> once `next` has returned
---@field close fun(self: weir.DriverTransfer)
local Transfer = {}

---Some of the body, or all if it does not stream, and whether that is its end. Or nil, the cause and a text. The causes
---are "network", "timeout", "refused" (for good), "unanswered" (and not sent again), "too long", "no memory",
---"EMFILE" (with nothing sent) and "stale" (a kept connection was closed already, so start again). The body
---is as it was sent, compressed or not.
---@async
---@return string? chunk
---@return boolean|string
---@return string? text
function Transfer:next() end

---@class weir.DriverInflater
---@field is_whole fun(self: weir.DriverInflater): boolean whether the bytes so far end where a stream does
local Inflater = {}

---The next piece, and the `skip` to call it with again unless the bytes are used up. Or nil and what is wrong.
---@param bytes string not empty
---@param skip integer
---@return string? piece
---@return integer|string?
function Inflater:inflate(bytes, skip) end

---@class weir.DriverCookieJar
---@field values fun(self: weir.DriverCookieJar): string[]
---@field close fun(self: weir.DriverCookieJar)

---@class weir.driver.http
---@field start fun(request: weir.DriverRequest): weir.DriverTransfer, string?, string?, string? a bad file, its path
---@field inflater fun(allows_raw: boolean): weir.DriverInflater of gzip, zlib's format and, if allowed, raw deflate
---@field cookie_jar fun(): weir.DriverCookieJar
---@field close_idle fun(): boolean the connections that are kept for reuse; whether there may have been any
---@field parse_url fun(text: string, base?: string): table?
---@field parse_date fun(text: string): integer?
local driver = {}

return driver
