-- weir.batch. Each batch is a task of its own, which begins with its first item and waits for the batch before.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

---@class weir.Load
---@field items any[]
---@field due number on weir.now()
---@field task weir.Task
---@field wake? function ends its gathering
---@field unattended? boolean it has an item whose result nobody waits for

---@class weir.BatchState
---@field fn async fun(items: any[]): any[]?
---@field size number
---@field wait number seconds
---@field open? weir.Load the one that takes items
---@field last? weir.Task of the latest load
---@field failed? weir.Task the first unattended load that failed
---@field closed boolean
---@field adders weir.Waitlist
local Batch = { __name = "weir.batch" }

---@async
---@param self weir.BatchState
---@param load weir.Load
local function gather(self, load)
  local left = load.due - weir.now()
  if self.closed or #load.items >= self.size or left <= 0 then return end
  core.suspend(function(wake) load.wake = wake end, "more items for its batch", "linger", left)
end

---@param self weir.BatchState
---@param load weir.Load
local function start(self, load)
  local previous = self.last
  ---@async
  local function run()
    if previous then core.join(previous) end
    previous = nil -- or the latest batch would keep all earlier ones alive
    gather(self, load)
    self.open = nil
    self.adders:nudge()
    local blamed = load.unattended and not self.failed
    if blamed then self.failed = load.task end
    local results = self.fn(load.items)
    if blamed then self.failed = nil end
    return results
  end
  load.task = weir.spawn { run, name = "batch" }
  self.open, self.last = load, load.task
end

---@async
---@param self weir.BatchState
---@param item any
---@return weir.Load
local function put(self, item)
  if item == nil then support.misuse "cannot add nil to a batch" end
  self.adders:wait()
  if self.closed then support.raise("closed", "the batch is closed") end
  local load = self.open or { items = {}, due = weir.now() + self.wait }
  if not self.open or load.task.state == "cancelled" then start(self, load) end
  table.insert(load.items, item)
  if #load.items >= self.size and load.wake then load.wake() end
  return load
end

---@async
---@param item any
function Batch:add(item) put(self, item).unattended = true end

---@async
---@param item any
---@return any
function Batch:__call(item)
  local load = put(self, item)
  local position = #load.items
  local results = load.task:await()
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
  self.failed = nil
  if failed then failed:await() end
end

---@async
---@param err any
function Batch:__close(err)
  -- The tasks that a drain lets finish may still add items.
  if core.is_drain(err) then
    return weir.defer(function() flush(self) end)
  end
  weir.shield(err == nil and Batch.close or flush, self)
end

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
  }
  local function has_room() return self.closed or not self.open or #self.open.items < self.size end
  self.adders = Waitlist.new("room in a batch", has_room)
  return handle(self)
end

return { new = new }
