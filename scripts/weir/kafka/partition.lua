-- The messages of one assigned partition that have not ended: whose turn it is, and what may be committed.
-- One that has ended leaves no trace, so a slow message costs no memory for those that pass it.

---"held": behind its key, or waiting for room in the queue. "active": it has a task. "left": to the partition's next
---reader, so no commit may pass it.
---@alias weir.KafkaEntryState "held"|"active"|"left"|"ended"

---@class weir.KafkaEntry
---@field partition weir.KafkaPartition
---@field message weir.KafkaMessage the job's, which may change it
---@field offset integer
---@field key? string
---@field value? string
---@field header_list? weir.KafkaHeaderList
---@field size integer
---@field state weir.KafkaEntryState
---@field task? weir.Task
---@field given_up? boolean its task was cancelled by `give_up`
---@field is_dead_letter? boolean its task is the one that sends it as a dead letter
---@field follower? weir.KafkaEntry the next of its key
---@field prev? weir.KafkaEntry
---@field next? weir.KafkaEntry

---@class weir.KafkaPartition
---@field topic string
---@field number integer
---@field held integer messages outside the queue: those that wait for it, and dead letters on their way
---@field held_bytes integer
---@field active integer
---@field is_full? boolean it has filled its share of memory, and is not yet back at half
---@field paused? boolean
---@field leaving_since? number it takes no more messages
---@field private first? weir.KafkaEntry
---@field private last? weir.KafkaEntry
---@field private last_of_key table<string, weir.KafkaEntry>
---@field private next_offset? integer
---@field private last_ended integer offset
local Partition = {}
Partition.__index = Partition

---@param topic string
---@param number integer
---@return weir.KafkaPartition
function Partition.new(topic, number)
  return setmetatable(
    { topic = topic, number = number, held = 0, held_bytes = 0, active = 0, last_of_key = {}, last_ended = -1 },
    Partition
  )
end

---@param message weir.KafkaMessage
---@param header_list? weir.KafkaHeaderList
---@param size integer
---@return weir.KafkaEntry entry
---@return boolean has_turn no earlier message of its key is unfinished
function Partition:add(message, header_list, size)
  local key, offset = message.key, message.offset
  message.headers = {}
  if header_list then
    for i = 1, #header_list, 2 do
      message.headers[header_list[i]] = header_list[i + 1] or ""
    end
  end
  local entry = {
    partition = self,
    message = message,
    offset = offset,
    key = key,
    value = message.value,
    header_list = header_list,
    size = size,
    state = "held",
    prev = self.last,
  }
  local leader = key and self.last_of_key[key]
  if key then self.last_of_key[key] = entry end
  if leader then leader.follower = entry end
  if self.last then self.last.next = entry end
  self.first, self.last, self.next_offset = self.first or entry, entry, offset + 1
  self.held, self.held_bytes = self.held + 1, self.held_bytes + size
  return entry, not leader
end

---@param entry weir.KafkaEntry
---@param state weir.KafkaEntryState
function Partition:move(entry, state)
  if entry.state == "held" or entry.state == "active" and entry.is_dead_letter then
    self.held, self.held_bytes = self.held - 1, self.held_bytes - entry.size
  end
  if entry.state == "active" then self.active = self.active - 1 end
  if state == "active" then self.active = self.active + 1 end
  entry.state = state
end

---The message has failed, and `task` sends it as a dead letter. It counts as held again, or a topic of dead letters
---that is slow would let them pile up.
---@param entry weir.KafkaEntry
---@param task weir.Task
function Partition:hold_dead_letter(entry, task)
  entry.task = task
  self:move(entry, "active")
  entry.is_dead_letter = true
  self.held, self.held_bytes = self.held + 1, self.held_bytes + entry.size
end

---@param entry weir.KafkaEntry
---@return weir.KafkaEntry? follower whose turn it is now
function Partition:finish(entry)
  self:move(entry, "ended")
  local before, after = entry.prev, entry.next
  if before then before.next = after end
  if after then after.prev = before end
  if self.first == entry then self.first = after end
  if self.last == entry then self.last = before end
  if entry.key and not entry.follower then self.last_of_key[entry.key] = nil end
  self.last_ended = math.max(self.last_ended, entry.offset)
  return entry.follower
end

---Where the next reader should begin. A task may be done that has not been collected, if the consumer is cancelled.
---@return integer?
function Partition:resume_offset()
  local entry = self.first
  while entry and entry.task and entry.task.state == "done" do
    entry = entry.next
  end
  return entry and entry.offset or self.next_offset
end

---@param entry weir.KafkaEntry
---@return boolean
local function has_begun(entry) return entry.is_dead_letter or entry.task ~= nil and entry.task.attempts > 0 end

---Leaves messages to the next reader: those after the last that has begun, all that have not begun, or all.
---@param which "tail"|"unbegun"|"all"
function Partition:give_up(which)
  local entry = self.last
  while entry do
    if which == "tail" and (has_begun(entry) or entry.offset < self.last_ended) then return end
    if entry.state == "held" then self:move(entry, "left") end
    if entry.state == "active" and (which == "all" or not has_begun(entry)) then
      entry.given_up = true
      entry.task:cancel()
    end
    entry = entry.prev
  end
end

---@return boolean
function Partition:is_idle() return self.held + self.active == 0 end

return Partition
