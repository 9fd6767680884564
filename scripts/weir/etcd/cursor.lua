-- How far a watch has come, so that the next connection leaves no gap and repeats nothing.

---@class weir.EtcdCursor
---@field after integer all changes up to this revision have been given
---@field private given integer changes of the next revision, if a reply has ended in the middle of that
---@field private repeated integer of those, how many the connection is still to bring again
local Cursor = {}
Cursor.__index = Cursor

---@param after integer
---@return weir.EtcdCursor
function Cursor.new(after) return setmetatable({ after = after, given = 0, repeated = 0 }, Cursor) end

---Call for each new connection. It begins one revision early, since etcd before 3.4.34 and 3.5.16 skips a deletion
---at exactly the compacted revision. This way it reports the compaction.
---@return integer start_revision
function Cursor:rewind()
  self.repeated = self.given
  return math.max(self.after, 1) -- 0 would mean the present
end

---All changes up to `revision` have been given.
---@param revision integer
function Cursor:pass(revision)
  if revision <= self.after then return end
  self.after, self.given, self.repeated = revision, 0, 0
end

---The changes of a reply that have not been handed out yet.
---@param changes weir.EtcdChange[]
---@return weir.EtcdChange[]
function Cursor:unseen(changes)
  local new = {}
  for _, change in ipairs(changes) do
    if change.revision == self.after + 1 and self.repeated > 0 then
      self.repeated = self.repeated - 1
    elseif change.revision > self.after then
      table.insert(new, change)
    end
  end
  return new
end

---Call once the changes have been handed on, since a connection can be given up while that waits.
---@param changes weir.EtcdChange[] from `unseen`
---@param is_fragment? boolean their last revision may go on in the next reply
function Cursor:advance(changes, is_fragment)
  for _, change in ipairs(changes) do
    self:pass(change.revision - 1)
    self.given = self.given + 1
  end
  if not is_fragment then self:pass(changes[#changes].revision) end
end

return Cursor
