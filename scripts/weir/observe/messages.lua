-- Where weir.log's messages go: to stderr, unless the log file takes them.
local core = require "weir.core"
local present = require "weir.common.present"
local support = require "weir.support"
local weir = require "weir"

local messages = {}

local RESERVED = { event = true, time = true, now = true, level = true, message = true, task = true }

---@type (fun(entry: table): boolean)?
local take

---@param taker fun(entry: table): boolean
function messages.divert(taker) take = taker end

---@param value any
---@return string
local function show(value)
  if type(value) == "table" and not getmetatable(value) then return weir.json.encode(present.value(value)) end
  local text = support.mask(tostring(value))
  return text:find '^[^%s"=]+$' and text or '"' .. text:gsub('["\\]', "\\%0") .. '"'
end

---@param level string
---@param text string
---@param fields table
local function print_line(level, text, fields)
  local words = {}
  for name, value in pairs(fields) do
    table.insert(words, (" %s=%s"):format(name, support.is_secret_name(name) and present.MASK or show(value)))
  end
  table.sort(words)
  io.stderr:write(present.line(("%s: %s%s"):format(level, text, table.concat(words))) .. "\n")
end

---@param level string
---@param message any
---@param fields? table
function messages.write(level, message, fields)
  if message == nil then support.bad(message, "message", "a string") end
  if fields ~= nil and type(fields) ~= "table" then support.bad(fields, "fields", "a table") end
  local text = core.error_text(message)
  if take then
    local in_task, task = pcall(weir.current)
    local entry =
      { event = "log", time = weir.time(), level = level, message = text, task = in_task and task.id or nil }
    for name, value in pairs(fields or {}) do
      local shown = support.is_secret_name(name) and present.MASK or present.value(value)
      entry[RESERVED[name] and "field_" .. name or support.mask(tostring(name))] = shown
    end
    core.flush_events() -- what has happened before comes before it
    if take(entry) then return end
  end
  print_line(level, text, fields or {})
end

return messages
