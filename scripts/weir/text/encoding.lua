-- Turns bytes into UTF-8, by the name of their encoding or by their byte order mark.
local driver = require "weir.driver.fs"
local finder = require "weir.text.marks"
local shortage = require "weir.common.shortage"
local support = require "weir.support"

local encoding = {}

local UTF_8_MARK = "\u{FEFF}"
local MARKS = { [UTF_8_MARK] = "UTF-8", ["\xFF\xFE"] = "UTF-16LE", ["\xFE\xFF"] = "UTF-16BE" }

---@class weir.Encoding
---@field name string
---@field converter weir.DriverConverter

---@async
---@param name any
---@return weir.Encoding
function encoding.open(name)
  local expected = 'a name that `iconv -l` lists, such as "windows-1252"'
  -- A slash would begin one of iconv's own options, which drop what is invalid.
  if type(name) ~= "string" or not name:find "^%w[%w_.:-]*$" then support.bad(name, "encoding", expected) end
  -- The C library loads most encodings from files.
  local _ <close> = shortage.hold()
  local converter, code, text = shortage.retry(shortage.DESCRIPTORS, shortage.with_spare, driver.converter, name)
  if code == "EINVAL" then support.bad(name, "encoding", expected) end
  if not converter then support.raise("io", ("cannot load the encoding %s: %s"):format(name, text), { code = code }) end
  return { name = name, converter = converter }
end

---@param read weir.Read
---@param from weir.Encoding
---@param head string
---@return weir.Read
local function converting(read, from, head)
  local rest, begun, ended, problem = "", false, false, nil
  ---@async
  return function()
    if ended then return nil, problem end
    local chunk = head ---@type string?
    if head == "" then
      chunk, problem = read()
    end
    local text, left, invalid = from.converter:convert(chunk and rest .. chunk)
    if invalid or not chunk and rest ~= "" then problem = problem or ("this is not valid " .. from.name) end
    head, rest, ended = "", left, invalid or not chunk
    if not begun and text ~= "" then
      begun, text = true, text:gsub("^" .. UTF_8_MARK, "")
    end
    return text
  end
end

---With neither an encoding nor a mark, the bytes are passed on as they are. The mark of UTF-8 overrules the encoding.
---@param read weir.Read
---@param given? weir.Encoding
---@return weir.Read
function encoding.decoder(read, given)
  local find_mark = finder(read, MARKS) ---@type function?
  ---@async
  return function()
    if not find_mark then return read() end
    local head, mark = find_mark()
    if mark == UTF_8_MARK then
      head = head:sub(#mark + 1)
    elseif given or mark then
      read, head = converting(read, given or encoding.open(MARKS[mark]), head), ""
    end
    find_mark = nil
    return head
  end
end

return encoding
