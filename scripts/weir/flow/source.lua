-- Reads the items for `map` and `stream` from a list, a channel or an iterator.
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

---Checks a source, and returns a function that visits its items. That function returns the error if the queue or
---the source refused to go on, or a drain stopped it; it raises any other.
---@param items weir.Source
---@return async fun(visit: weir.Visit): table?
function source.reader(items)
  if NEED_MORE_VALUES[items] then support.misuse "bad source: pass the list itself, not pairs() or ipairs() of it" end
  local read = support.is_callable(items) and read_iterator or read_list
  if
    read == read_list and (type(items) ~= "table" or #items == 0 and next(items) ~= nil and not rawget(items, "n"))
  then
    support.bad(items, "source", "a list, a channel or an iterator")
  end
  ---@async
  return function(visit)
    local ok, err
    if core.acts_for_main() and (read == read_iterator or #items > 0) then
      ok, err = xpcall(core.until_stop, core.note_error, read, items, visit)
    else
      ok, err = xpcall(read, core.note_error, items, visit)
    end
    if ok then return nil end
    if not core.is_refusal(err) then core.rethrow(err) end
    return err
  end
end

return source
