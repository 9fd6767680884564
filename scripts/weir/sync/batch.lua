-- weir.batch. Each batch is a task of its own, which begins with its first item and waits for the batch before.
local Waitlist = require "weir.sync.waitlist"
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

local stderr = io.stderr

-- Fields are false and never nil, so that setting one needs no memory once a task has been started.

---@class weir.Load
---@field items any[]
---@field due number on weir.now()
---@field task weir.Task|false
---@field wake function|false ends its gathering
---@field unattended integer its items whose results nobody waits for
---@field is_left boolean its task has ended before calling the function

---@class weir.BatchState
---@field fn async fun(items: any[]): any[]?
---@field size number
---@field wait number seconds
---@field open weir.Load|false the one that takes items
---@field last weir.Task|false of the latest load
---@field failed weir.Task|false the first unattended load that failed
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
  local leaving = setmetatable({}, {
    __close = function()
      load.is_left = self.open == load
      self.adders:nudge()
    end,
  })
  ---@async
  local function run()
    do
      local _ <close> = leaving
      if previous then core.join(previous) end
      previous = false -- or the latest batch would keep all earlier ones alive
      gather(self, load)
      self.open = false
    end
    if #load.items == 0 then return end -- there was no memory for its first
    if load.unattended == 0 then return self.fn(load.items) end
    local blamed = not self.failed
    if blamed then self.failed = load.task end
    -- Nobody would know which items a call that was cut short had saved.
    local results = weir.shield(self.fn, load.items)
    if blamed then self.failed = false end
    return results
  end
  load.task = core.spawn_service { run, name = "batch" }
  self.open, self.last, load.is_left = load, load.task, false
end

---A halt or a lack of memory may have ended the task of the open load. Its items then get another.
---@param self weir.BatchState
local function revive(self)
  local load = self.open
  if load and (load.is_left or core.ending(load.task)) then start(self, load) end
end

---@async
---@param self weir.BatchState
---@return boolean
local function await_room(self)
  local load = self.open
  -- A task that fails to start wakes nobody.
  if load and #load.items >= self.size and load.task.state == "waiting" then weir.yield() end
  revive(self)
  self.adders:wait()
  if self.closed then support.raise("closed", "the batch is closed") end
  revive(self)
  return not self.open or #self.open.items < self.size
end

---@async
---@param self weir.BatchState
---@param item any
---@param is_unattended boolean
---@return weir.Load
local function put(self, item, is_unattended)
  if item == nil then support.misuse "cannot add nil to a batch" end
  repeat
  until await_room(self)
  local load = self.open
    or { items = {}, due = weir.now() + self.wait, unattended = 0, is_left = false, task = false, wake = false }
  if not self.open then start(self, load) end
  core.rely_on(load.task, is_unattended)
  table.insert(load.items, item)
  if is_unattended then load.unattended = load.unattended + 1 end
  if #load.items >= self.size and load.wake then load.wake() end
  return load
end

---@async
---@param item any
function Batch:add(item) put(self, item, true) end

---@async
---@param item any
---@return any
function Batch:__call(item)
  local load = put(self, item, false)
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
    local count = self.open and self.open.unattended or 0
    if count == 0 then return end
    core.note_loss()
    local message = "weir: a batch dropped %d item%s; as a <close> variable it saves them when a run is cut short\n"
    stderr:write(message:format(count, count == 1 and "" or "s"))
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
    local load = self.open
    return self.closed or not load or load.is_left or #load.items < self.size
  end
  self.adders = Waitlist.new("room in a batch", has_room)
  return handle(setmetatable(self, DROPS))
end

return { new = new }
