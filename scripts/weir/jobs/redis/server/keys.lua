-- A queue's keys. Writes to one key are gathered into one command, which costs far less than one for each job.
local keys = {}

---@diagnostic disable-next-line: deprecated
local unpack = unpack -- this is Lua 5.1
keys.unpack = unpack

local PREFIX = KEYS[1]:sub(1, -#"queue" - 1)

-- What `unpack` can be trusted with. It is even, so that pairs stay together.
local MOST_WORDS = 4000

---@type table<string, { command: string, count: integer, [integer]: any }>
local pending = {}

---@param key string
local function flush(key)
  local words = pending[key]
  if not words then return end
  pending[key] = nil
  redis.call(words.command, PREFIX .. key, unpack(words, 1, words.count))
end

---For commands that take any number of members, or of pairs.
---@param command string
---@param key string
---@param first string|number
---@param second? string|number
function keys.write(command, key, first, second)
  local words = pending[key]
  if not words or words.command ~= command or words.count >= MOST_WORDS then
    flush(key)
    words = { command = command, count = 0 }
    pending[key] = words
  end
  local count = words.count + 1
  words[count], words[count + 1] = first, second
  words.count = second and count + 1 or count
end

---@param command string
---@param key string
---@return any
function keys.call(command, key, ...)
  flush(key)
  return redis.call(command, PREFIX .. key, ...)
end

function keys.flush()
  for key in pairs(pending) do
    flush(key)
  end
end

---Redis checks its memory only at a script's first write, and lets one that frees memory through. Workers must be able
---to go on, so only pushes ask.
---@param has_push boolean
---@return boolean has_room
function keys.begin_writing(has_push)
  local answer = has_push and redis.pcall("APPEND", KEYS[1], "")
  if type(answer) == "table" and not answer.err:find "OOM" then error(answer) end
  redis.call("HDEL", PREFIX .. "jobs", "")
  return type(answer) ~= "table"
end

return keys
