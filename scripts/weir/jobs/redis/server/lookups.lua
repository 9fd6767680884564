-- The calls of a weir.Transaction on Redis that a plain push or claim does not need.
local limits = require "weir.jobs.rules.limits"

local format = string.format

---Redis would round a number that it is given.
---@param number number
---@return string
local function exactly(number) return format("%.17g", number) end

---@param ids (string|number)[]
---@param most number
---@param after number
---@return number[]
local function lowest(ids, most, after)
  local numbers = {}
  for _, id in ipairs(ids) do
    if id + 0 > after then numbers[#numbers + 1] = id + 0 end
  end
  table.sort(numbers)
  for position = #numbers, math.min(most, #numbers) + 1, -1 do
    numbers[position] = nil
  end
  return numbers
end

---@param tx table
return function(tx)
  local call, write = tx.keys.call, tx.keys.write

  local function first_score(key) return tonumber(call("ZRANGE", key, 0, 0, "WITHSCORES")[2]) or math.huge end

  local function up_to(key, by, most)
    return call("ZRANGEBYSCORE", key, "-inf", exactly(by), "LIMIT", 0, most < math.huge and most or -1)
  end

  function tx.set_step(job, head, arguments)
    if #arguments > limits.SMALL then
      write("HSET", "arguments", job.field, arguments)
    elseif job.size > limits.SMALL then
      write("HDEL", "arguments", job.field)
    end
    job.head, job.size, job.arguments = head, #arguments, #arguments <= limits.SMALL and arguments or nil
  end

  function tx.arguments(job) return call("HGET", "arguments", job.field) end

  function tx.first_of_key(key)
    local place = call("ZRANGE", "line:" .. key, 0, 0)[1]
    return place and tx.load({ place:sub(14) })[1]
  end

  function tx.count_holders(key) return tonumber(call("HGET", "holders", key)) or 0 end

  function tx.held_keys() return call("HKEYS", "holders") end

  function tx.held_by(worker) return tx.load(lowest(call("SMEMBERS", "held:" .. worker), math.huge, 0)) end

  function tx.by_unique(name)
    local id = call("HGET", "uniques", name)
    return id and tx.load({ id })[1] or nil
  end

  function tx.by_time(state, by, most) return tx.load(up_to("times:" .. state, by, most)) end

  function tx.first_time(state) return first_score("times:" .. state) end

  function tx.first_since()
    local plain = tx.load(tx.runs().after(0, 1))[1]
    local other = tx.load(call("ZRANGE", "since", 0, 0))[1]
    return math.min(other and other.since or math.huge, plain and plain.since or math.huge)
  end

  local function list_ended(state, most, after)
    local key = "times:" .. state
    local rank = after and call("ZREVRANK", key, format("%016d", after.id))
    if rank and tonumber(call("ZSCORE", key, format("%016d", after.id))) == after.at then
      return call("ZREVRANGE", key, rank + 1, rank + most)
    end
    return call("ZREVRANGEBYSCORE", key, after and "(" .. exactly(after.at) or "+inf", "-inf", "LIMIT", 0, most)
  end

  function tx.list(state, most, after)
    if state ~= "waiting" and state ~= "running" then return tx.load(list_ended(state, most, after)) end
    local after_id, lists, ids = after and after.id or 0, {}, {}
    if state == "waiting" then
      lists = {
        tx.runs().after(after_id, most),
        call("ZRANGEBYSCORE", "waiting_ids", after_id + 1, "+inf", "LIMIT", 0, most),
      }
    end
    for position, worker in ipairs(state == "running" and call("ZRANGE", "timers:lease", 0, -1) or {}) do
      lists[position] = call("SMEMBERS", "held:" .. worker)
    end
    for _, list in ipairs(lists) do
      for _, id in ipairs(list) do
        ids[#ids + 1] = id
      end
    end
    return tx.load(lowest(ids, most, after_id))
  end

  function tx.timer(kind, name) return tonumber(call("ZSCORE", "timers:" .. kind, name)) end

  function tx.set_timer(kind, name, at)
    if at then return write("ZADD", "timers:" .. kind, exactly(at), name) end
    write("ZREM", "timers:" .. kind, name)
  end

  function tx.due(kind, by, most) return up_to("timers:" .. kind, by, most) end

  function tx.first_timer(kind) return first_score("timers:" .. kind) end

  function tx.entries(kind, names)
    local values = call("HMGET", "entries:" .. kind, unpack(names)) ---@diagnostic disable-line: deprecated
    for position, bytes in ipairs(values) do
      values[position] = bytes and cmsgpack.unpack(bytes)
    end
    return values
  end

  function tx.clear(kind) call("UNLINK", "entries:" .. kind) end

  function tx.set_entry(kind, name, value)
    write(value and "HSET" or "HDEL", "entries:" .. kind, name, value and cmsgpack.pack(value))
  end
end
