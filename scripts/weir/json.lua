-- weir.json.
local driver = require "weir.driver.json"
local support = require "weir.support"

local json = { null = driver.null, encode = driver.encode }

support.storable(driver.array_metatable)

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

---@async
---@param input weir.Lines
---@param options? { encoding: string? }
---@return fun(): any
function json.lines(input, options)
  local source, decode = require "weir.text.source", driver.decode
  local stream = source.open(input, support.options(options, { "encoding" }).encoding)
  return require "weir.text.lines"(stream, nil, function(line, number)
    local value, cause, _, column = decode(line)
    if value ~= nil or not line:find "%S" then return value end
    local hint = ""
    if not utf8.len(line) then
      hint = " (this is not UTF-8; give its `encoding`)"
    elseif number == 1 and cause:find "end of file$" then
      hint = " (each line must be a whole value)"
    end
    return source.refuse(stream, number, ("bad JSON at column %d: %s%s"):format(column, cause, hint), column)
  end) --[[@as function]]
end

---@async
---@param path string
---@return weir.Writer
function json.writer(path) return require "weir.json.writer"(path) end

return json
