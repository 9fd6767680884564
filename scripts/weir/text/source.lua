-- Opens text as blocks of whole lines in UTF-8: from a file, a command, or an iterator of lines.
local blocks = require "weir.text.blocks"
local encoding = require "weir.text.encoding"
local gunzip = require "weir.text.gzip"
local open_file = require "weir.fs.chunks"
local support = require "weir.support"

---Returns the next piece, which may be empty. At the end it returns nil, and what is wrong if the input is broken or
---cut off there. It then returns the same again. A call that is cancelled loses nothing.
---@alias weir.Read async fun(): string?, string?

---@class weir.InputStream
---@field name string for messages
---@field path? string
---@field read weir.Read
---@field close fun()

local source = {}

---@param stream weir.InputStream
---@param line integer
---@param problem string
---@param column? integer
---@return any
function source.refuse(stream, line, problem, column)
  local message = ("%s:%d: %s"):format(stream.name, line, problem)
  return support.raise("parse", message, { path = stream.path, line = line, column = column })
end

---The options are checked before anything is opened.
---@async
---@param options { separator: string?, encoding: string? }
---@param open async fun(...): weir.InputStream gives bytes
---@return weir.InputStream
function source.decoded(options, open, ...)
  local separator = options.separator
  if separator ~= nil and (type(separator) ~= "string" or #separator ~= 1) then
    support.bad(separator, "separator", 'one byte, such as "\\0"')
  end
  local given = options.encoding ~= nil and encoding.open(options.encoding) or nil
  local stream = open(...)
  local read = gunzip(stream.read)
  if given or not separator then read = encoding.decoder(read, given) end
  stream.read = blocks(read, separator)
  return stream
end

---@param lines any
---@return weir.InputStream
local function of_lines(lines)
  local stream, begun, ended = { name = "input" }, false, false

  function stream.close() local _ <close> = getmetatable(lines) == "weir.iterator" and lines or nil end

  ---@async
  function stream.read()
    if ended then return nil end
    local line = lines()
    ended = line == nil
    if ended then return nil end
    if type(line) ~= "string" then support.bad(line, "line", "a string") end
    if not begun then
      begun, line = true, line:gsub("^\u{FEFF}", "")
    end
    return line:sub(-1) == "\n" and line or line .. "\n"
  end

  return stream
end

---What the readers of rows take.
---@async
---@param input any a path, or an iterator of lines
---@param encoding_name? string
---@return weir.InputStream
function source.open(input, encoding_name)
  if support.is_callable(input) then
    if encoding_name ~= nil then support.misuse "'encoding' goes with a path: give it to fs.lines or weir.lines" end
    return of_lines(input)
  end
  if type(input) ~= "string" then support.bad(input, "path", "a file name or an iterator of lines") end
  return source.decoded({ encoding = encoding_name }, open_file, support.path(input))
end

return source
