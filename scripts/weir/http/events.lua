-- Parses server-sent events, by section 9.2.6 of the HTML standard, from pieces that may be cut anywhere.
local BYTE_ORDER_MARK, CR, LF = "\xEF\xBB\xBF", 13, 10

---@class weir.EventParser
---@field count integer of the events so far
---@field private emit async fun(event: weir.HttpEvent)
---@field private most number
---@field private pieces string[] of a line whose end has not come
---@field private line_size integer
---@field private data string[]
---@field private data_size integer
---@field private name? string
---@field private id? string
---@field private has_begun boolean
---@field private after_cr boolean the last piece has ended with CR, so an LF may still belong to it
local Parser = {}
Parser.__index = Parser

---@param emit async fun(event: weir.HttpEvent)
---@param most number bytes that the data lines of one event may have, with the line that is being read
---@return weir.EventParser
function Parser.new(emit, most)
  local self = { emit = emit, most = most, count = 0, pieces = {}, line_size = 0, data = {}, data_size = 0 }
  self.has_begun, self.after_cr = false, false
  return setmetatable(self, Parser)
end

---@private
---@async
function Parser:dispatch()
  local data, name = self.data, self.name
  self.name = nil
  if not data[1] then return end
  self.data, self.data_size, self.count = {}, 0, self.count + 1
  self.emit { event = name or "message", data = table.concat(data, "\n"), id = self.id }
end

---@private
---@async
---@param line string
function Parser:take_line(line)
  if not self.has_begun and line:sub(1, #BYTE_ORDER_MARK) == BYTE_ORDER_MARK then
    line = line:sub(#BYTE_ORDER_MARK + 1)
  end
  self.has_begun = true
  if line == "" then return self:dispatch() end
  local field, value = line:match "^([^:]*):? ?(.*)"
  if field == "data" then
    self.data[#self.data + 1], self.data_size = value, self.data_size + #line
  elseif field == "event" then
    self.name = value ~= "" and value or nil
  elseif field == "id" and not value:find("\0", 1, true) then
    self.id = value ~= "" and value or nil
  end
end

---Emits the events that `chunk` completes. False if an event is too long.
---@async
---@param chunk string not empty
---@return boolean
function Parser:feed(chunk)
  local at = 1
  if self.after_cr and chunk:byte() == LF then at = 2 end
  self.after_cr = chunk:byte(-1) == CR
  while at <= #chunk do
    local text, stop = chunk:match("^([^\r\n]*)()", at)
    self.line_size = self.line_size + #text
    if self.data_size + self.line_size > self.most then return false end
    if stop > #chunk then
      table.insert(self.pieces, text)
      break
    end
    if self.pieces[1] then
      text, self.pieces = table.concat(self.pieces) .. text, {}
    end
    self.line_size = 0
    self:take_line(text)
    at = stop + 1
    if chunk:byte(stop) == CR and chunk:byte(at) == LF then at = at + 1 end
  end
  return true
end

---Whether a stream that ends here has cut off no line and no event's data.
---@return boolean
function Parser:is_whole() return not self.pieces[1] and not self.data[1] end

return Parser
