-- Makes a script's values fit to be shown: as text on a terminal, or as JSON. All functions but `unicode`
-- mask secrets.
local support = require "weir.support"
local weir = require "weir"

local present = {}

local MAX_NESTING = 20

present.MASK = "***"

---@param bytes string
---@return string
local function escape(bytes)
  return (bytes:gsub(".", function(byte) return ("\\x%02x"):format(byte:byte()) end))
end

---Escapes the bytes that are not UTF-8, as in `\xff`.
---@param text string
---@return string
function present.unicode(text)
  local pieces, from = {}, 1
  while true do
    local _, bad = utf8.len(text, from)
    if not bad then return from == 1 and text or table.concat(pieces) .. text:sub(from) end
    pieces[#pieces + 1], from = text:sub(from, bad - 1) .. escape(text:sub(bad, bad)), bad + 1
  end
end

---Masks the text, and escapes bytes that are not UTF-8 and control characters other than line breaks and tabs.
---@param text string
---@return string
function present.lines(text)
  return (present.unicode(support.mask(text)):gsub("[\0-\8\11-\31\127]", escape):gsub("\xC2[\x80-\x9F]", escape))
end

---As `present.lines`, but line breaks and tabs are escaped too.
---@param text string
---@return string
function present.line(text) return (present.lines(text):gsub("[\t\n]", escape)) end

---The masked text, cut to about `max_size` bytes with no character cut in two.
---@param text string
---@param max_size integer
---@return string
function present.abridged(text, max_size)
  text = support.mask(text, max_size + 1)
  if #text <= max_size then return text end
  return text:sub(1, max_size):gsub("[\xC0-\xFF][\x80-\xBF]*$", "") .. "..."
end

---@param list table
---@return boolean
local function is_list(list)
  local count = 0
  for _ in next, list do
    count = count + 1
    if rawget(list, count) == nil then return false end
  end
  return count > 0 or getmetatable(list) == getmetatable(weir.json.array())
end

---Whether an entry of a script's table is a secret: by its name, or in a command by the word before it.
---@param container table
---@param key any
---@return boolean
function present.is_secret_entry(container, key)
  if math.type(key) == "integer" then return support.is_secret_option(rawget(container, key - 1)) end
  return support.is_secret_name(key)
end

---@param value any
---@return string
local function plain_text(value) return present.unicode(support.mask(tostring(value))) end

---@param value any
---@param masks_entries boolean
---@param outer table<table, true>
---@param depth integer
---@return any
local function plain(value, masks_entries, outer, depth)
  local kind = type(value)
  if value == nil or value == weir.json.null then return weir.json.null end
  if kind == "boolean" or kind == "number" and value - value == 0 then return value end
  if kind ~= "table" or rawget(debug.getmetatable(value) or {}, "__tostring") then return plain_text(value) end
  if outer[value] or depth > MAX_NESTING then return "..." end
  local listed = is_list(value)
  local copy = listed and weir.json.array() or {}
  outer[value] = true
  for key, entry in next, value do
    local is_secret = masks_entries and present.is_secret_entry(value, key)
    copy[listed and key or plain_text(key)] = is_secret and present.MASK
      or plain(entry, masks_entries, outer, depth + 1)
  end
  outer[value] = nil
  return copy
end

---A copy of a script's value that weir.json can encode. What JSON has no form for becomes a string.
---@param value any
---@return any
function present.value(value) return plain(value, true, {}, 1) end

---As `present.value`, for a table of weir's own, in which a field called `key` is a job's key and no secret.
---@param value any
---@return any
function present.plain(value) return plain(value, false, {}, 1) end

---As `present.value`, for several values of which some may be nil.
---@return any[]
function present.values(...)
  local values, list = table.pack(...), weir.json.array()
  for i = 1, values.n do
    list[i] = present.is_secret_entry(values, i) and present.MASK or present.value(values[i])
  end
  return list
end

---Rows as lines of aligned columns. Numbers go to the right.
---@param rows (string|number)[][]
---@return string
function present.columns(rows)
  local widths, numeric, lines = {}, {}, {}
  for _, row in ipairs(rows) do
    for column, cell in ipairs(row) do
      widths[column] = math.max(widths[column] or 0, utf8.len(present.line(tostring(cell))))
      numeric[column] = numeric[column] or type(cell) == "number"
    end
  end
  for i, row in ipairs(rows) do
    local cells = {}
    for column, cell in ipairs(row) do
      local text = present.line(tostring(cell))
      local padding = (" "):rep(widths[column] - utf8.len(text))
      if numeric[column] then
        text = padding .. text
      elseif column < #row then
        text = text .. padding
      end
      cells[column] = text
    end
    lines[i] = table.concat(cells, "  ") .. "\n"
  end
  return table.concat(lines)
end

return present
