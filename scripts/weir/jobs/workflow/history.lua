-- A worker's copy of the history of one workflow. It is read from the store when it is first needed.
local limits = require "weir.jobs.rules.limits"
local weir = require "weir"

---@class weir.History
---@field run weir.Run
---@field steps integer how many entries the store is known to have
---@field events integer how many the job is known to have been sent
---@field read { steps: integer, ends: integer } how far each list has been read
---@field ends table<integer, weir.HistoryEntry> by child
---@field ended integer[] the child of each entry in the list of ends
---@field is_complete boolean every step is in `by_key`
---@field private by_key table<string, weir.HistoryEntry>
---@field private reader? weir.Semaphore
local History = {}
History.__index = History

---@param run weir.Run
---@param steps? integer
---@return weir.History
function History.new(run, steps)
  local self = { run = run, steps = 0, events = 0, read = { steps = 0, ends = 0 }, ends = {}, by_key = {} }
  self.is_complete, self.ended = (steps or 0) == 0, {}
  return setmetatable(self, History)
end

---@param entry weir.HistoryEntry that the store has at this position
---@param position integer
function History:add_step(entry, position)
  if entry.value and #entry.value > limits.SMALL_STEP then
    entry = { key = entry.key, state = entry.state, fingerprint = entry.fingerprint, is_uncaught = entry.is_uncaught }
    entry.is_large = true
  end
  entry.position = position
  self.by_key[entry.key] = entry.state ~= "forgotten" and entry or nil
end

---Has a step run again, before the store has been told so.
---@param key string
function History:forget(key) self.by_key[key] = nil end

---Returns whether that was the last page of each list.
---@private
---@async
---@param with_steps boolean
---@return boolean
function History:read_page(with_steps)
  local read = self.read
  local reply = self.run:call("history", { after = { steps = with_steps and read.steps or nil, ends = read.ends } })
  for _, entry in ipairs(reply.pages.steps or {}) do
    self:add_step(entry, read.steps + 1)
    read.steps = read.steps + 1
  end
  for _, entry in ipairs(reply.pages.ends) do
    local position = read.ends + 1
    entry.position, self.ended[position] = position, entry.child
    self.ends[entry.child] = entry.state ~= "waiting" and entry or nil
    read.ends = position
  end
  return read.ends >= reply.ends and (not with_steps or read.steps >= reply.steps)
end

---Reads what is new.
---@async
---@param only_if_incomplete? boolean
function History:refresh(only_if_incomplete)
  self.reader = self.reader or weir.semaphore(1)
  local _ <close> = self.reader:acquire()
  local with_steps = not self.is_complete
  if only_if_incomplete and not with_steps then return end
  repeat
  until self:read_page(with_steps)
  self.is_complete = self.is_complete or with_steps
end

---@async
---@param key string
---@return weir.HistoryEntry?
function History:find(key)
  if not self.is_complete then self:refresh(true) end
  return self.by_key[key]
end

---@async
---@param list "steps"|"ends"
---@param entry weir.HistoryEntry
---@return string?
function History:value_of(list, entry)
  if not entry.is_large then return entry.value end
  return self.run:call("large_value", { list = list, position = entry.position }, math.huge)
end

---Stores the entries, in as many requests as their size calls for.
---@async
---@param entries weir.HistoryEntry[]
---@param undo? weir.NewJob to be stored with the last
function History:record(entries, undo)
  local first = 1
  repeat
    local last, size = first - 1, undo and #undo.arguments or 0
    repeat
      last = last + 1
      size = size + #entries[last].key + #(entries[last].value or "") + self.run.client.OVERHEAD
    until last == #entries or size >= limits.MAX_BYTES / 2 or last - first + 1 == limits.MAX_JOBS
    local page = table.move(entries, first, last, 1, {})
    local reply = self.run:call("record", { entries = page, undo = last == #entries and undo or nil }, size)
    for position, entry in ipairs(page) do
      entry.due = entry.delay and reply.now + entry.delay
      self:add_step(entry, reply.steps - #page + position)
    end
    first = last + 1
  until first > #entries
end

return History
