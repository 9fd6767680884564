-- q:stream. A feeder reads the source beside the caller, so that results flow while the source waits.
local core = require "weir.core"
local source = require "weir.flow.source"
local support = require "weir.support"
local weir = require "weir"

-- The feeder's tag in the group; the tasks have their index.
local FEEDER = 0

---@class weir.StreamState
---@field group weir.Group
---@field items table<integer, any> of the tasks that have not been handed out
---@field early? table<integer, weir.Task> in an ordered stream, those that have ended before their turn
---@field given integer tasks handed out, or dropped by a drain
---@field feeder? weir.Task
---@field wake_feeder? function
---@field drained? boolean
---@field closed? boolean
local Stream = { __name = "weir.stream" }

---@async
---@param self weir.StreamState
---@param read async fun(visit: weir.Visit): table?
---@param job weir.Chain
---@return table? refusal
local function feed(self, read, job)
  local function note_wake(wake) self.wake_feeder = wake end
  ---@async
  return read(function(index, item)
    self.items[index] = item
    self.group:push_item(index, job, item)
    while not self.group:has_room(index - self.given) do
      core.suspend(note_wake, "the reader of its stream", "background")
    end
  end)
end

---@async
---@param self weir.StreamState
---@return weir.Task? task
---@return integer? index
local function next_ended(self)
  local early = self.early
  while true do
    local turn = self.given + 1
    if early and early[turn] then
      local task = early[turn]
      early[turn] = nil
      self.group:add_unread(-core.result_bytes(task))
      return task, turn
    end
    local task, index, state = self.group:next()
    if not task or self.closed then return nil end
    if state == "drained" then self.drained = true end
    if index ~= FEEDER then
      if not early or index == self.given + 1 then return task, index end
      early[index] = task
      self.group:add_unread(core.result_bytes(task))
    end
  end
end

---Raises, once, whatever kept the stream from reaching the end of its source.
---@async
---@param self weir.StreamState
local function conclude(self)
  local feeder = self.feeder
  self.feeder = nil
  self.group:close()
  if not feeder then return end
  local refusal = feeder:await()
  if self.drained or core.is_drain(refusal) then core.raise_drained() end
  if refusal then error(refusal, 0) end
end

---@async
---@return weir.Task? task
---@return any item
---@return integer? index
function Stream:__call()
  while true do
    local task, index = next_ended(self)
    if not (task and index) then return conclude(self) end
    local item, wake = self.items[index], self.wake_feeder
    self.items[index], self.wake_feeder, self.given = nil, nil, self.given + 1
    self.group:note_read()
    if wake then wake() end
    -- What a drain has cancelled never began; the error at the end stands for it.
    if not (self.drained and core.ending(task) == "drained") then return task, item, index end
  end
end

---@async
---@param err any
function Stream:__close(err)
  self.feeder, self.early, self.closed = nil, nil, true
  self.group:close(err)
end

local handle = support.facade(Stream, "a stream", {})

---@param queue weir.Queue
---@param items weir.Source
---@param job weir.Job
---@param options? { ordered: boolean? }
---@return weir.Stream
local function stream(queue, items, job, options)
  local ordered = support.flag(support.options(options, { "ordered" }).ordered, "ordered")
  local read, chain = source.reader(items), weir.chain(job)
  local self = { group = core.group(queue), items = {}, early = ordered and {} or nil, given = 0 }
  self.group:pace()
  self.group:promise(source.size(items))
  ---@async
  local function feeder() return feed(self, read, chain) end
  self.feeder = self.group:spawn(FEEDER, { feeder, name = "the source of a stream" })
  return handle(self)
end

return { stream = stream }
