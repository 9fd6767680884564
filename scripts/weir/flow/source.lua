-- Reads the items for `each`, `map`, `stream` and `push_all` from a list, a channel or an iterator.
local core = require "weir.core"
local support = require "weir.support"

---@alias weir.Visit async fun(index: integer, item: any)

---@async
---@param list any[]
---@param visit weir.Visit
local function read_list(list, visit)
  local index = 1
  while index <= #list do
    visit(index, list[index])
    index = index + 1
  end
end

---@async
---@param iterator function
---@param visit weir.Visit
local function read_iterator(iterator, visit)
  for index = 1, math.maxinteger do
    local item = iterator()
    if item == nil then return end
    visit(index, item)
  end
end

local NEED_MORE_VALUES = { [next] = true, [ipairs {}] = true }

local source = {}

---@param items weir.Source
---@return integer? count if it is known
function source.size(items) return not support.is_callable(items) and #items or nil end

---@param items weir.Source
local function check(items)
  if NEED_MORE_VALUES[items] then support.misuse "bad source: pass the list itself, not pairs() or ipairs() of it" end
  if support.is_callable(items) then return end
  if type(items) ~= "table" or #items == 0 and next(items) ~= nil and not rawget(items, "n") then
    support.bad(items, "source", "a list, a channel or an iterator")
  end
end

---Calls `read`, which reads the items.
---@async
---@param items weir.Source
---@param read async fun(...): integer?
---@return table? refusal if the queue or the source refused to go on, or a drain stopped it; other errors are raised
---@return integer? result
local function read_until_refused(items, read, ...)
  local ok, result
  if core.acts_for_main() and source.size(items) ~= 0 then
    ok, result = xpcall(core.until_stop, core.note_error, read, ...)
  else
    ok, result = xpcall(read, core.note_error, ...)
  end
  if ok then return nil, result end
  if not core.is_refusal(result) then core.rethrow(result) end
  return result --[[@as table]]
end

---Checks a source, and returns a function that visits its items and returns the refusal, if there is one.
---@param items weir.Source
---@return async fun(visit: weir.Visit): table?
function source.reader(items)
  check(items)
  local read = support.is_callable(items) and read_iterator or read_list
  ---@async
  return function(visit) return (read_until_refused(items, read, items, visit)) end
end

---@param list any[] its metamethods may wait, which they could not under C
---@return fun(): any, boolean?
local function iterate_proxy(list)
  local index = 0
  return function()
    index = index + 1
    if index <= #list then return list[index], true end
  end
end

---Checks a source, and returns a function that pushes a task for each item. That returns the refusal, or else nil and
---the number of items.
---@param items weir.Source
---@return async fun(group: weir.Group, job: weir.Chain, receiver: weir.Collector|weir.Stream): table?, integer?
function source.feeder(items)
  check(items)
  local fed, kind = items, "list"
  if support.is_callable(items) then
    kind = "iterator"
  elseif getmetatable(items) ~= nil then
    fed, kind = iterate_proxy(items --[[@as table]]), "proxy"
  end
  ---@async
  return function(group, job, receiver) return read_until_refused(items, core.feed, group, job, fed, kind, receiver) end
end

return source
