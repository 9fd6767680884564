-- An iterator over batches that take waiting to get. Several tasks may share one.
local support = require "weir.support"
local weir = require "weir"

---@class weir.BatchIterator
---@field batch string[]
---@field given integer of the batch
---@field fetch? async fun(): string[]? nil once it has ended or is closed
---@field release? fun()
---@field exhausted? boolean
---@field turn weir.Semaphore
---@field cleanup userdata
local Iterator = { __name = "weir.iterator" }

function Iterator:__close()
  local release = self.release
  self.fetch, self.release, self.batch, self.given = nil, nil, {}, 0
  support.undefer(self.cleanup)
  if release then release() end
end

---@async
---@param self weir.BatchIterator
local function refill(self)
  local _ <close> = self.turn:acquire()
  while self.given == #self.batch and self.fetch do
    local batch = self.fetch()
    if not batch then
      self.exhausted = true
      return Iterator.__close(self)
    end
    self.batch, self.given = batch, 0
  end
  -- To end quietly would pass off a part as the whole.
  if not self.fetch and not self.exhausted then support.raise("closed", "the iterator has been closed") end
end

---@async
---@return string?
function Iterator:__call()
  if self.given == #self.batch then refill(self) end
  if self.exhausted then return nil end
  self.given = self.given + 1
  return self.batch[self.given]
end

-- The attempt's cleanup refers to its iterator weakly, so that one which a loop has left behind can be collected.
local Cleanup = { __mode = "v" }

function Cleanup:__close()
  if self[1] then Iterator.__close(self[1]) end
end

local handle = support.facade(Iterator, "an iterator", {})

---It closes at its end, by <close>, or when the attempt ends. If it is collected before, `release` is not called.
---@param fetch async fun(): string[]? the next items, perhaps none; nil at the end
---@param release? fun()
---@return weir.Iterator
local function new(fetch, release)
  local self =
    setmetatable({ batch = {}, given = 0, fetch = fetch, release = release, turn = weir.semaphore(1) }, Iterator)
  self.cleanup = support.defer(setmetatable({ self }, Cleanup))
  return handle(self)
end

return { new = new }
