-- Where a writer's text goes: to stdout, or through a draft to a file, compressed if its name ends in .gz.
local Draft = require "weir.fs.draft"
local core = require "weir.core"
local driver = require "weir.driver.fs"
local shortage = require "weir.common.shortage"
local system = require "weir.fs.system"
local weir = require "weir"

local remove, stdout = os.remove, io.stdout

local PIECE_SIZE = 64 << 10

---@class weir.RowSink
---@field writes weir.DraftHandle
---@field add async fun(self: weir.RowSink, text: string)
---@field publish async fun(self: weir.RowSink)
---@field drop fun(self: weir.RowSink) never waits

---@class weir.StdoutSink: weir.RowSink
local Stdout = {}
Stdout.__index = Stdout

---A failure is reported by the runtime.
---@async
---@param text string
function Stdout.add(_, text) stdout:write(text) end

---@async
function Stdout.publish() stdout:flush() end

function Stdout:drop() local _ <close> = self.writes end

---@class weir.FileSink: weir.RowSink
---@field private draft weir.Draft
---@field private file weir.DriverFile
---@field private compress? async fun(text: string, is_last: boolean): string
---@field private texts string[]
---@field private size integer
---@field private turn weir.Semaphore
---@field private failure? any after which the file has a gap
local File = {}
File.__index = File

---@private
---@async
---@param is_last boolean
function File:write_piece(is_last)
  local _ <close> = self.turn:acquire()
  if self.failure then error(self.failure, 0) end
  local data, written = table.concat(self.texts), 0
  self.texts, self.size, self.failure = {}, 0, "a write to it was cut short"
  if self.compress then data = self.compress(data, is_last) end
  local _ <close> = shortage.hold()
  while written < #data do
    local ok, count = pcall(system.must, "write", self.draft.target, system.call(self.file, "write", data, written))
    self.failure = ok and self.failure or count
    written = written + (ok and count or error(count, 0))
  end
  self.failure = nil
end

---A piece has the rows of many tasks, so one task's cancellation must not cut it short. A pipe may stall for good,
---though.
---@private
---@async
---@param is_last boolean
function File:flush(is_last)
  if self.draft.place then return weir.shield(self.write_piece, self, is_last) end
  self:write_piece(is_last)
end

---@async
---@param text string
function File:add(text)
  self.texts[#self.texts + 1], self.size = text, self.size + #text
  if self.size >= PIECE_SIZE then self:flush(false) end
end

---@async
function File:publish()
  local draft = self.draft
  self:flush(true)
  system.must("write", draft.target, self.file:close())
  if draft.present then system.must("write", draft.target, driver.chmod(draft.path, draft.present.mode)) end
  draft:publish()
end

function File:drop()
  local _ <close> = self.writes
  self.file:close()
  if self.draft.place then remove(self.draft.path) end
end

---@async
---@param path string
---@return weir.RowSink
local function open(path)
  if path == "-" then return setmetatable({ writes = core.draft(driver.unique_word(), path) }, Stdout) end
  local draft = Draft.begin(path)
  local self = { draft = draft, writes = draft.writes, file = driver.file(), texts = {}, size = 0 }
  self.turn, self.compress = weir.semaphore(1), path:lower():find "%.gz$" and driver.compressor() or nil
  local unopened <close> = setmetatable({ true }, { __close = function(left) return left[1] and File.drop(self) end })
  if draft.present and draft.present.type == "directory" then
    system.must("write", path, nil, "EISDIR", "Is a directory")
  end
  local _ <close> = shortage.hold()
  local way = draft.place and "create" or "append"
  system.must("write", path, system.call(self.file, "open", draft.path, way, draft.present and draft.present.mode))
  unopened[1] = false
  return setmetatable(self, File)
end

return open
