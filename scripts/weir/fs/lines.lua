-- fs.lines: the lines of a text file as editors and spreadsheets save it.
local driver = require "weir.driver.fs"
local iterator = require "weir.common.iterator"
local readers = require "weir.fs.readers"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local system = require "weir.fs.system"

local CHUNK_SIZE = 64 << 10
local LONGEST_LINE = 64 << 20

local BYTE_ORDER_MARKS = { ["\xEF\xBB\xBF"] = "UTF-8", ["\xFF\xFE"] = "UTF-16LE", ["\xFE\xFF"] = "UTF-16BE" }

---@class weir.LineReader
---@field path string
---@field file weir.DriverFile
---@field separator? string of raw items, which are then no text
---@field encoding? string nil until the first bytes have told it
---@field undecoded string
---@field pieces string[] of the line that has not ended yet
---@field length integer of those
---@field count integer lines so far
---@field problem? string found further on, and raised once the lines before it have been given
---@field at_end? boolean

---@param self weir.LineReader
---@param problem string
local function refuse(self, problem)
  local line = self.count + 1
  self.problem = problem
  support.raise("parse", ("%s:%d: %s"):format(self.path, line, problem), { path = self.path, line = line })
end

---Sets the encoding, unless the bytes are too few to tell. Returns them without a byte order mark.
---@param self weir.LineReader
---@param bytes string
---@return string
local function take_mark(self, bytes)
  for mark, encoding in pairs(BYTE_ORDER_MARKS) do
    if bytes:sub(1, #mark) == mark then
      self.encoding = encoding
      return bytes:sub(#mark + 1)
    end
    if not self.at_end and mark:sub(1, #bytes) == bytes then return bytes end
  end
  self.encoding = "UTF-8"
  return bytes
end

---@param self weir.LineReader
---@param chunk string
---@return string
local function decode(self, chunk)
  local bytes = self.undecoded .. chunk
  if not self.encoding then bytes = take_mark(self, bytes) end
  self.undecoded = self.encoding and "" or bytes
  if not self.encoding then return "" end
  if self.encoding == "UTF-8" then return bytes end
  local text, rest, invalid = driver.decode(self.encoding, bytes)
  self.undecoded = rest
  if invalid or self.at_end and rest ~= "" then self.problem = ("this is not valid %s"):format(self.encoding) end
  return text
end

---@param self weir.LineReader
---@param piece string
local function hold(self, piece)
  if self.count == 0 and not self.separator and piece:find("\0", 1, true) then
    refuse(self, "a NUL byte: this is no text, or unmarked UTF-16; save it as UTF-8, or give a `separator`")
  end
  if self.length + #piece > LONGEST_LINE then refuse(self, "the line is longer than 64 MiB") end
  self.pieces[#self.pieces + 1], self.length = piece, self.length + #piece
end

---@param self weir.LineReader
---@return string
local function release(self)
  local line = table.concat(self.pieces)
  self.pieces, self.length = {}, 0
  return line
end

---@param self weir.LineReader
---@param line string
---@return string
local function without_return(self, line)
  if self.separator or line:byte(-1) ~= 13 then return line end
  return line:sub(1, -2)
end

---@param self weir.LineReader
---@param text string
---@return string[]
local function split(self, text)
  local lines, count, from, ending = {}, 0, 1, self.separator or "\n"
  local line_end = text:find(ending, from, true)
  while line_end do
    local line = text:sub(from, line_end - 1)
    if count == 0 then
      hold(self, line)
      line = release(self)
    end
    count, from = count + 1, line_end + 1
    lines[count] = without_return(self, line)
    line_end = text:find(ending, from, true)
  end
  self.count = self.count + count
  if from <= #text then hold(self, text:sub(from)) end
  return lines
end

---@async
---@param self weir.LineReader
---@return string[]?
local function fetch(self)
  if self.problem then refuse(self, self.problem) end
  if not self.at_end then
    local _ <close> = shortage.hold()
    local chunk = system.must("read", self.path, system.call(self.file, "read", CHUNK_SIZE))
    readers.add(self.file)
    self.at_end = chunk == ""
    return split(self, decode(self, chunk))
  end
  if self.length == 0 then return nil end
  local last = without_return(self, release(self))
  if self.count == 0 and not self.separator and last:find("\r", 1, true) then
    refuse(self, "the lines end in CR alone; save the file with LF or CRLF")
  end
  return { last }
end

---@async
---@param path string
---@param options? { separator: string? }
---@return weir.Iterator
local function lines(path, options)
  local separator = support.options(options, { "separator" }).separator
  if separator ~= nil and (type(separator) ~= "string" or #separator ~= 1) then
    support.bad(separator, "separator", 'one byte, such as "\\0"')
  end
  local from_stdin = support.path(path) == "-"
  local file = driver.file()
  local reader =
    { path = from_stdin and "stdin" or path, file = file, undecoded = "", pieces = {}, length = 0, count = 0 }
  reader.separator, reader.encoding = separator, separator and "UTF-8"
  ---@async
  local result = iterator.new(function() return fetch(reader) end, function() readers.close(file) end)
  local _ <close> = shortage.hold()
  local status, code, text = system.call(file, "open", not from_stdin and path or nil, "read")
  if not status then
    local _ <close> = result
    system.must("read", path, nil, code, text)
  end
  readers.add(file)
  return result
end

return lines
