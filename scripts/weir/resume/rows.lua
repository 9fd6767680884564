-- The rows that recorded work has given to writers, so that they can be written again when its result is reused.
--
-- Reused work runs none of the work inside it, whose rows may have come after its own end. So the entries of a record
-- are its own rows, and links to the records inside it.
local file = require "weir.resume.file"
local sqlite = require "weir.driver.sqlite"
local support = require "weir.support"

-- Rows that are not committed yet lie outside the memory cap.
local MAX_UNCOMMITTED = 1 << 20

local ADD_ROW = [[INSERT INTO written VALUES
  (?1, ?2, NULL, ?3, ?4, CAST(?5 AS BLOB), checksum(zeroblob(16), CAST(?5 AS BLOB)))]]
local ADD_LINK = "INSERT INTO written (record_id, position, inner_id) VALUES (?1, ?2, ?3)"
local ADD_LINK_ONCE = [[INSERT INTO written (record_id, position, inner_id) SELECT ?1, ?2, ?3
  WHERE NOT EXISTS (SELECT 1 FROM written WHERE record_id = ?1 AND inner_id = ?3)]]
local NEXT = [[SELECT position, inner_id, reach, writer, row, checksum IS checksum(zeroblob(16), row),
    EXISTS (SELECT 1 FROM written WHERE record_id = ?1 AND position > entry.position)
  FROM written AS entry WHERE record_id = ?1 AND position > ?2 ORDER BY position LIMIT 1]]

---@class weir.KeptRows
---@field private journal weir.Journal
---@field private path string
---@field private reader? weir.Connection
---@field private position integer of the latest entry
---@field private uncommitted integer bytes
local Rows = {}
Rows.__index = Rows

---@param journal weir.Journal
---@param path string
---@return weir.KeptRows
function Rows.new(journal, path)
  return setmetatable({ journal = journal, path = path, position = 0, uncommitted = 0 }, Rows)
end

---@param record_id integer
---@param reach integer how many records, from this one outwards, began after the writer was opened
---@param writer string
---@param row string
function Rows:add(record_id, reach, writer, row)
  self.position, self.uncommitted = self.position + 1, self.uncommitted + #row + #ADD_ROW
  self.journal:post(ADD_ROW, record_id, self.position, reach, writer, row)
end

---@async
function Rows:pace()
  if self.uncommitted < MAX_UNCOMMITTED then return end
  self.uncommitted = 0
  self.journal:commit()
end

---@param record_id integer
---@param inner_id integer
---@param may_repeat? boolean
function Rows:link(record_id, inner_id, may_repeat)
  self.position = self.position + 1
  self.journal:post(may_repeat and ADD_LINK_ONCE or ADD_LINK, record_id, self.position, inner_id)
end

---@private
---@async
---@param label string
---@param writer string
---@param row string
---@param is_sound boolean
function Rows:write_one(label, writer, row, is_sound)
  if not is_sound then
    local message = "cannot read '%s': a row kept as '%s' is damaged; see weir state --help"
    support.raise("parse", message:format(self.path, label), { path = self.path })
  end
  require("weir.support.writer").write_again(label, writer, row)
end

---@async
---@param label string
---@param record_id integer
function Rows:write_again(label, record_id)
  if not self.reader then
    local settings = file.settings(self.path)
    settings.read_only = true
    self.reader = sqlite.connect(settings)
  end
  local later, after, depth = {}, 0, 0
  while record_id do
    local position, inner_id, reach, writer, row, is_sound, has_more = self.reader:first(NEXT, record_id, after)
    -- A writer that was opened inside the reused work has published its file already.
    if row and reach > depth then self:write_one(label, writer, row, is_sound == 1) end
    if has_more == 1 then table.insert(later, { record_id, position, depth }) end
    if inner_id then
      record_id, after, depth = inner_id, 0, depth + 1
    else
      record_id, after, depth = table.unpack(table.remove(later) or {})
    end
  end
end

function Rows:close() local _ <close> = self.reader end

return Rows
