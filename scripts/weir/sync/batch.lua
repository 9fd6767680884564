-- weir.batch. Each batch is a task of its own, which begins with its first item and waits for the batch before.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

-- A batch here is one list of items; `weir.BatchState` is the object that a script adds to.
--
-- Fields are false and never nil, so that setting one needs no memory once a task has been started.

---@class weir.PendingBatch
---@field items any[]
---@field due number on weir.now()
---@field task weir.Task|false
---@field wake function|false ends its gathering
---@field unawaited integer its items whose results nobody waits for
---@field is_left boolean its task has ended before calling the function

---@class weir.BatchState
---@field fn async fun(items: any[]): any[]?
---@field size number
---@field wait number seconds
---@field open weir.PendingBatch|false the one that takes items
---@field last weir.Task|false of the latest batch
---@field failed weir.Task|false the first unawaited batch that failed
---@field closed boolean
---@field adders weir.Waitlist
local Batch = { __name = "weir.batch" }

---@async
---@param self weir.BatchState
---@param batch weir.PendingBatch
local function gather(self, batch)
  local left = batch.due - weir.now()
  if self.closed or #batch.items >= self.size or left <= 0 then return end
  core.suspend(function(wake) batch.wake = wake end, "more items for its batch", "linger", left)
end

---@param self weir.BatchState
---@param batch weir.PendingBatch
local function start(self, batch)
  local previous = self.last
  local leaving = setmetatable({}, {
    __close = function()
      batch.is_left = self.open == batch
      self.adders:nudge()
    end,
  })
  ---@async
  local function run()
    do
      local _ <close> = leaving
      if previous then core.join(previous) end
      previous = false -- or the latest batch would keep all earlier ones alive
      gather(self, batch)
      self.open = false
    end
    if #batch.items == 0 then return end -- there was no memory for its first
    if batch.unawaited == 0 then return self.fn(batch.items) end
    local blamed = not self.failed
    if blamed then self.failed = batch.task end
    -- Nobody would know which items a call that was cut short had saved.
    local results = weir.shield(self.fn, batch.items)
    if blamed then self.failed = false end
    return results
  end
  batch.task = core.spawn_service { run, name = "batch" }
  self.open, self.last, batch.is_left = batch, batch.task, false
end

---A cancellation or a lack of memory may have ended the task of the open batch. Its items then get another.
---@param self weir.BatchState
local function restart_if_ended(self)
  local batch = self.open
  if batch and (batch.is_left or core.ending(batch.task)) then start(self, batch) end
end

---@async
---@param self weir.BatchState
---@return boolean
local function await_room(self)
  local batch = self.open
  -- A task that fails to start wakes nobody.
  if batch and #batch.items >= self.size and batch.task.state == "waiting" then weir.yield() end
  restart_if_ended(self)
  self.adders:wait()
  if self.closed then support.raise("closed", "the batch is closed") end
  restart_if_ended(self)
  return not self.open or #self.open.items < self.size
end

---@async
---@param self weir.BatchState
---@param item any
---@param is_unawaited boolean
---@return weir.PendingBatch
local function put(self, item, is_unawaited)
  if item == nil then support.misuse "cannot add nil to a batch" end
  repeat
  until await_room(self)
  local batch = self.open
    or { items = {}, due = weir.now() + self.wait, unawaited = 0, is_left = false, task = false, wake = false }
  if not self.open then start(self, batch) end
  core.rely_on(batch.task, is_unawaited)
  table.insert(batch.items, item)
  if is_unawaited then batch.unawaited = batch.unawaited + 1 end
  if #batch.items >= self.size and batch.wake then batch.wake() end
  return batch
end

---@async
---@param item any
function Batch:add(item) put(self, item, true) end

---@async
---@param item any
---@return any
function Batch:__call(item)
  local batch = put(self, item, false)
  local position = #batch.items
  local results = batch.task:await()
  if results == nil then return nil end
  if type(results) ~= "table" then support.bad(results, "result of a batch's function", "a list") end
  return results[position]
end

---@async
---@param self weir.BatchState
local function flush(self)
  self.closed = true
  self.adders:nudge()
  if self.open and self.open.wake then self.open.wake() end
  if self.last then core.join(self.last) end
  if not self.open then return end
  start(self, self.open) -- its task was cancelled with everything else
  core.join(self.last)
end

---@async
function Batch:close()
  flush(self)
  local failed = self.failed
  self.failed = false
  if failed then failed:await() end
end

---@async
---@param err any
function Batch:__close(err)
  core.wait_for_begun_tasks(err)
  weir.shield(err == nil and Batch.close or flush, self)
end

local DROPS = {
  ---@param self weir.BatchState
  __gc = function(self)
    local count = self.open and self.open.unawaited or 0
    if count == 0 then return end
    local message = "a batch dropped %d item%s; as a <close> variable it saves them when a run is cut short"
    core.report_loss(message:format(count, count == 1 and "" or "s"))
  end,
}

local handle = support.facade(Batch, "a batch", { "add", "close" })

---@param fn async fun(items: any[]): any[]?
---@param options { size: number?, wait: weir.Duration? }
---@return weir.Batch
local function new(fn, options)
  if not support.is_callable(fn) then support.bad(fn, "batch function", "a function") end
  local given = support.options(options, { "size", "wait" })
  if given.size == nil and given.wait == nil then support.misuse "a batch needs a `size`, a `wait` or both" end
  local self = {
    fn = fn,
    size = given.size == nil and math.huge or core.count(given.size, "size", 1),
    wait = given.wait == nil and math.huge or support.duration(given.wait, "wait"),
    closed = false,
    open = false,
    last = false,
    failed = false,
  }
  local function has_room()
    local batch = self.open
    return self.closed or not batch or batch.is_left or #batch.items < self.size
  end
  self.adders = Waitlist.new("room in a batch", has_room)
  return handle(setmetatable(self, DROPS))
end

return { new = new }
