-- A queue's keys. Writes to one key are gathered into one command, which costs far less than one for each job.
local redis_call = redis.call

---@diagnostic disable-next-line: deprecated
local unpack = unpack -- this is Lua 5.1

-- What `unpack` can be trusted with. It is even, so that pairs stay together.
local MAX_WORDS = 4000

---@class weir.RedisKeys
---@field write fun(command: string, key: string, first: any, second?: any) for commands that take many members or pairs
---@field call fun(command: string, key: string, ...): any
---@field flush fun()

---@param prefix string
---@return weir.RedisKeys
return function(prefix)
  local pending = {}

  local function flush(key)
    local words = pending[key]
    pending[key] = nil
    redis_call(words[1], prefix .. key, unpack(words, 3, words[2]))
  end

  local keys = {}

  -- The words are the command, the position of the last, and the arguments.
  function keys.write(command, key, first, second)
    local words = pending[key]
    if words and words[1] == command and words[2] < MAX_WORDS then
      local count = words[2] + 1
      words[count] = first
      if second then
        count = count + 1
        words[count] = second
      end
      words[2] = count
      return
    end
    if words then flush(key) end
    pending[key] = { command, second and 4 or 3, first, second }
  end

  function keys.call(command, key, ...)
    if pending[key] then flush(key) end
    return redis_call(command, prefix .. key, ...)
  end

  function keys.flush()
    for key in pairs(pending) do
      flush(key)
    end
  end

  return keys
end
