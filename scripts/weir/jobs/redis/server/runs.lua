-- The compact form of plain jobs. Those that were pushed together are a run of ids, and are in no other index until
-- they first change. Their turns count up as their ids do, so a run is in order both for a claim and for a listing.
local format = string.format

---@class weir.RedisRuns
---@field add fun(first: integer, last: integer)
---@field remove fun(id: integer)
---@field after fun(id: integer, most: number): integer[] the first ids after that one
---@field flush fun()

---@param keys weir.RedisKeys
---@return weir.RedisRuns
return function(keys)
  local runs = {}

  -- The ids that are to be removed. They are consecutive, as a claim takes them.
  local gone_from, gone_to

  function runs.add(first, last) keys.write("ZADD", "runs", last, format("%d %d", first, last)) end

  function runs.flush()
    if not gone_from then return end
    local from, to = gone_from, gone_to
    gone_from = nil
    local found = keys.call("ZRANGEBYSCORE", "runs", from, "+inf", "LIMIT", 0, to - from + 1)
    local lowest, highest
    for _, run in ipairs(found) do
      local first, last = run:match "(%d+) (%d+)"
      if first + 0 > to then break end
      lowest, highest = lowest or first + 0, last + 0
      keys.write("ZREM", "runs", run)
    end
    if lowest < from then runs.add(lowest, from - 1) end
    if highest > to then runs.add(to + 1, highest) end
  end

  function runs.remove(id)
    if not gone_from or id ~= gone_to + 1 then
      runs.flush()
      gone_from = id
    end
    gone_to = id
  end

  function runs.after(after, most)
    runs.flush()
    local ids, count = {}, 0
    for _, run in ipairs(keys.call("ZRANGEBYSCORE", "runs", after + 1, "+inf", "LIMIT", 0, most)) do
      local first, last = run:match "(%d+) (%d+)"
      first = math.max(first + 0, after + 1)
      for id = first, math.min(last + 0, first + most - count - 1) do
        count = count + 1
        ids[count] = id
      end
    end
    return ids
  end

  return runs
end
