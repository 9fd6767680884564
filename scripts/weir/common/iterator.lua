-- An iterator over items that take waiting to get. Several tasks may share one.
local support = require "weir.support"
local weir = require "weir"

---@class weir.IteratorState
---@field take fun(): any the next item that is at hand, or nil; it never waits
---@field fill? async fun(): any gets more for `take`, or returns false at the end; nil once it has ended or is closed
---@field release? fun()
---@field exhausted? boolean
---@field turn weir.Semaphore
---@field cleanup userdata
local Iterator = { __name = "weir.iterator" }

local function nothing() return nil end

function Iterator:__close()
  local release = self.release
  self.take, self.fill, self.release = nothing, nil, nil
  support.undefer(self.cleanup)
  if release then release() end
end

---@async
---@param self weir.IteratorState
---@return any
local function wait_for_item(self)
  local _ <close> = self.turn:acquire()
  while self.fill do
    local item = self.take()
    if item ~= nil then return item end
    if not self.fill() and self.fill then
      self.exhausted = true
      Iterator.__close(self)
    end
  end
  -- To end quietly would pass off a part as the whole.
  if not self.exhausted then support.raise("closed", "the iterator has been closed") end
  return nil
end

---@async
---@return any
function Iterator:__call()
  local item = self.take()
  if item ~= nil then return item end
  return wait_for_item(self)
end

-- The attempt's cleanup refers to its iterator weakly, so that one which a loop has left behind can be collected.
local Cleanup = { __mode = "v" }

function Cleanup:__close()
  if self[1] then Iterator.__close(self[1]) end
end

local iterator = { Iterator = Iterator, handle = support.facade(Iterator, "an iterator", {}) }

---What a handle hides. It closes at its end, by <close>, or when the attempt ends. If it is collected before, `release`
---is not called.
---@param take fun(): any
---@param fill async fun(): any
---@param release? fun()
---@return weir.IteratorState
function iterator.state(take, fill, release)
  local self = setmetatable({ take = take, fill = fill, release = release, turn = weir.semaphore(1) }, Iterator)
  self.cleanup = support.defer(setmetatable({ self }, Cleanup))
  return self
end

---An iterator over batches.
---@param fetch async fun(): any[]? the next items, perhaps none; nil at the end
---@param release? fun()
---@return weir.Iterator
function iterator.new(fetch, release)
  local batch, given = {}, 0
  local function take()
    if given == #batch then return nil end
    given = given + 1
    return batch[given]
  end
  ---@async
  local function fill()
    local fetched = fetch()
    batch, given = fetched or {}, 0
    return fetched
  end
  return iterator.handle(iterator.state(take, fill, release))
end

return iterator
