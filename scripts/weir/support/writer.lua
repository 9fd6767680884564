-- support.writer: a file of rows that appears whole or not at all. Each row is also kept with the result of the
-- recorded work that wrote it.
local core = require "weir.core"
local open_sink = require "weir.support.sink"
local support = require "weir.support"
local weir = require "weir"

local getinfo = debug.getinfo

---@class weir.WriterState
---@field path string
---@field format weir.RowFormat
---@field sink weir.RowSink
---@field siblings weir.WriterState[] the open writers of the task that opened it
---@field position integer among those
---@field name string under which its rows are kept
---@field is_open boolean
local Writer = { __name = "weir.writer" }

local WEAK_VALUES = { __mode = "v" }

local by_path = setmetatable({}, WEAK_VALUES) ---@type table<string, weir.WriterState>
local by_opener = setmetatable({}, { __mode = "k" }) ---@type table<string|weir.Task, weir.WriterState[]>

---The bytes under which a row is kept in the resume file.
---@param format weir.RowFormat
---@param row any
---@param text string
---@return string
local function pack(format, row, text)
  if not format.keep then return text end
  return require("weir.driver.codec").store("row", format:keep(row))
end

---The text of a row that has been kept.
---@param format weir.RowFormat
---@param bytes string
---@return string
local function unpack(format, bytes)
  if not format.keep then return bytes end
  return format:text_of(require("weir.driver.codec").decode(bytes))
end

---@param self weir.WriterState
local function withdraw(self)
  self.is_open, self.siblings[self.position] = false, nil
  if by_path[self.path] == self then by_path[self.path] = nil end
end

---@async
---@param row any
function Writer:write(row)
  if not self.is_open then support.raise("closed", ("the writer of '%s' is closed"):format(self.path)) end
  local text = self.format:text_of(row)
  if type(text) ~= "string" then support.bad(text, "result of text_of", "a string") end
  local record_id, reach = core.place_row(self.sink.writes)
  if record_id then require("weir.resume").keep_row(record_id, reach, self.name, pack(self.format, row, text)) end
  self.sink:add(text)
  if record_id then require("weir.resume").pace_rows() end
end

local Dropping = { __close = function(self) self[1]:drop() end }

---@async
function Writer:close()
  if not self.is_open then return end
  withdraw(self)
  local _ <close> = setmetatable({ self.sink }, Dropping)
  core.check_cancelled()
  if self.format.rest then self.sink:add(self.format:rest()) end
  self.sink:publish()
end

---@param self weir.WriterState
---@param reason? string if the run might end with status 0 and nothing said
local function discard(self, reason)
  if not self.is_open then return end
  withdraw(self)
  self.sink:drop()
  if not reason or self.path == "-" then return end
  core.report_loss(("'%s' was not written, because %s"):format(self.path, reason))
end

---@async
---@param err any
function Writer:__close(err)
  -- After `error(nil)` or `coroutine.close` there is no error to go by, but the block's own function is gone.
  local closer = getinfo(3, "S")
  core.wait_for_begun_tasks(err)
  if err == nil and not (closer and closer.what ~= "C") then return discard(self) end
  if err == nil and pcall(core.check_cancelled) then return Writer.close(self) end
  local is_cut_short = core.acts_for_main() and (err == nil or (type(err) == "table" and err.kind == "cancelled"))
  discard(self, is_cut_short and "the run was stopped before its writer was closed" or nil)
end

local STATE = { __gc = function(self) discard(self, "its writer was never closed") end }

local handle = support.facade(Writer, "a writer", { "write", "close" })

---@param format any
local function check_format(format)
  local name = type(format) == "table" and format.name
  if type(name) ~= "string" or not name:find "^%a+$" or not support.is_callable(format.text_of) then
    support.bad(format, "format", "a table with a name of letters and a method text_of")
  end
end

local writer = {}

---@async
---@param path string
---@param format weir.RowFormat
---@return weir.Writer
function writer.open(path, format)
  check_format(format)
  local is_mains = core.acts_for_main()
  local opener = is_mains and "main" or weir.current()
  by_opener[opener] = by_opener[opener] or setmetatable({}, WEAK_VALUES)
  local self = { path = path, format = format, siblings = by_opener[opener], position = 1, is_open = true }
  self.sink = open_sink(support.path(path))
  core.expect_rows(setmetatable(self, STATE).sink.writes)
  while self.siblings[self.position] do
    self.position = self.position + 1
  end
  self.siblings[self.position], by_path[path] = self, self
  self.name = ("%s %s %d %s"):format(format.name, is_mains and "main" or "task", self.position, path)
  return handle(self)
end

---Writes a kept row again. A path may have a date in it, so a writer is also known by its place among those of main, or
---of the running task.
---@async
---@param label string
---@param name string of the writer that the row was written to
---@param bytes string
function writer.write_again(label, name, bytes)
  local format_name, opener, position, path = name:match "^(%a+) (%a+) (%d+) (.*)$"
  local self = by_path[path] or (by_opener[opener == "main" and opener or weir.current()] or {})[tonumber(position)]
  if not self or self.format.name ~= format_name then
    local message = "the result kept as '%s' has rows for '%s', but no %s writer is open in its place"
    return support.misuse(message:format(label, path, format_name))
  end
  core.place_row(self.sink.writes)
  self.sink:add(unpack(self.format, bytes))
end

return writer
