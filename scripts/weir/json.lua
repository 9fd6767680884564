-- weir.json.
local Reader = require "weir.common.reader"
local driver = require "weir.driver.json"
local support = require "weir.support"
local weir = require "weir"

local json = { null = driver.null, encode = driver.encode }

local UTF_16_MARKS = { ["\xFF\xFE"] = "UTF-16LE", ["\xFE\xFF"] = "UTF-16BE" }

---@param list? table
---@return table
function json.array(list)
  if list ~= nil and type(list) ~= "table" then support.bad(list, "array", "a list") end
  return setmetatable(list or {}, driver.array_metatable)
end

---@param text string
---@return string
local function as_utf8(text)
  local encoding = UTF_16_MARKS[text:sub(1, 2)]
  if not encoding then return text:sub(1, 3) == "\xEF\xBB\xBF" and text:sub(4) or text end
  local decoded, rest = require("weir.driver.fs").decode(encoding, text:sub(3))
  if rest == "" then return decoded end
  return support.raise(
    "parse",
    "bad JSON: this is not valid " .. encoding,
    { line = select(2, decoded:gsub("\n", "")) + 1 }
  )
end

---@param text string
---@return any
function json.decode(text)
  if type(text) ~= "string" then support.bad(text, "JSON text", "a string") end
  local value, cause, line, column = driver.decode(text)
  -- A byte order mark fails at once, so other texts need not pay for the search for one.
  if line == 1 and column == 1 then
    value, cause, line, column = driver.decode(as_utf8(text))
  end
  if value ~= nil then return value end
  local message = ("bad JSON at line %d, column %d: %s"):format(line, column, cause)
  return support.raise("parse", message, { line = line, column = column })
end

local handle = support.facade(Reader, "an iterator", {})

---@async
---@param path string
---@return fun(): any
function json.lines(path)
  local lines, number = weir.fs.lines(path), 0
  ---@async
  return handle(Reader.new(lines, function()
    for line in lines do
      number = number + 1
      if line:find "%S" then
        local value, cause, _, column = driver.decode(line)
        if value ~= nil then return value end
        local hint = number == 1 and cause:find "end of file$" and " (each line must be a whole value)" or ""
        local message = ("%s:%d: bad JSON at column %d: %s%s"):format(path, number, column, cause, hint)
        support.raise("parse", message, { path = path, line = number, column = column })
      end
    end
    return nil
  end))
end

---@async
---@param path string
---@return weir.Writer
function json.writer(path) return require "weir.writer.json"(path) end

return json
