---@meta weir.driver.fs
-- What bindings/modules/fs gives to weir.fs. A call that fails returns nil, a code such as "ENOENT", and a text.

---@alias weir.OpenMode "read"|"create"|"append"|"list"

---@class weir.DriverFile
---@field read async fun(self: weir.DriverFile, most: integer): string?, string?, string? "" at the end
---@field write async fun(self: weir.DriverFile, data: string, skip: integer): integer?, string?, string? how much
---@field entries async fun(self: weir.DriverFile, types: table): boolean?, string?, string? whether more follow
---@field detach fun(self: weir.DriverFile): boolean? closes the descriptor, if the next read can open it again
---@field close fun(self: weir.DriverFile): true?, string?, string?
local File = {}

---@async
---@param path? string nil for standard input
---@param how weir.OpenMode
---@param permissions? integer
---@return weir.FileStatus?
---@return string? code
---@return string? text
function File:open(path, how, permissions) end

---@class weir.DriverConverter
local Converter = {}

---@param bytes? string nil at the end, for what the encoding still holds back
---@return string text in UTF-8
---@return string rest
---@return boolean invalid the rest is that, and not just too short
function Converter:convert(bytes) end

---@class weir.driver.fs
---@field file fun(): weir.DriverFile
---@field stat async fun(path: string): weir.FileStatus?, string?, string?
---@field lstat async fun(path: string): weir.FileStatus?, string?, string?
---@field compressor fun(): async fun(text: string, is_last: boolean): string gives the next bytes of a gzip stream
---@field sync async fun(path: string): string?, string?, string? gives its type
---@field realpath async fun(path: string): string?, string?, string?
---@field mkdir async fun(path: string, mode: integer): true?, string?, string?
---@field chmod async fun(path: string, mode: integer): true?, string?, string?
---@field rmdir async fun(path: string): true?, string?, string?
---@field unlink async fun(path: string): true?, string?, string?
---@field rename async fun(from: string, to: string): true?, string?, string?
---@field matches fun(pattern: string, name: string): boolean
---@field unique_word fun(): string
---@field decode fun(encoding: string, bytes: string): string, string, boolean UTF-8, the rest, whether that is invalid
---@field converter fun(encoding: string): weir.DriverConverter?, string?, string?
---@field whole_lines fun(text: string, separator?: string): integer how many bytes are lines whose endings are certain
local driver = {}

---The line that follows the first `skip` bytes, and how many to skip for the next; nothing at the end of the text.
---@param text string
---@param skip integer
---@param separator? string one byte, in place of the usual endings
---@return string?
---@return integer
function driver.line(text, skip, separator) end

return driver
