-- One run of the script: a batch of requests, as one atomic change. Both it and the answer are MessagePack.
local names = require "weir.jobs.redis.names"
local open_queue = require "weir.jobs.redis.server.queue"
local rules = require "weir.jobs.rules.batch"

-- Redis formats a number that a command is given as a float, which takes longer than most commands do.
local call = redis.call

local REMEMBER_SECONDS = "86400"

---@type weir.StoreBatch|{ database: integer, may_grow: true? }
local batch = cmsgpack.unpack(ARGV[1])

local time = call "TIME"
local clock = time[1] + time[2] / 1e6
local storage, opened, saved = { clock = clock, now = clock }, {}, {}

-- Redis checks its memory only at a script's first write, and lets one that frees memory through. Workers must be able
-- to go on, so only pushes ask.
local probe = batch.may_grow and redis.pcall("APPEND", "weir:format", "")
if type(probe) == "table" and not probe.err:find "OOM" then return probe end
storage.is_full = type(probe) == "table"
if not probe or storage.is_full then call("DEL", "weir:") end

-- A queue that is reached only through a link to one of its jobs has been migrated when that link was made.
local prefixes, is_migrating = {}, false
for _, request in ipairs(batch.requests) do
  local name = request.queue
  if name and not prefixes[name] then
    prefixes[name] = names.of(name)
    local fields = redis.pcall("HMGET", prefixes[name] .. "queue", "state", "former")
    if fields.err and not fields.err:find "WRONGTYPE" then return fields end
    if fields.err or fields[2] then
      is_migrating = true
      require "weir.jobs.redis.server.migrate"(prefixes[name], clock)
    end
    saved[name] = fields[1] or nil
  end
end
if is_migrating then return false end

function storage.open(name)
  if not prefixes[name] then
    prefixes[name] = names.of(name)
    saved[name] = call("HGET", prefixes[name] .. "queue", "state") or nil
  end
  if not saved[name] then call("SADD", "weir:queues", name) end
  opened[name] = open_queue(prefixes[name], saved[name])
  return opened[name]
end

function storage.names() return call("SMEMBERS", "weir:queues") end

-- A client's key has its last batch's number, serial numbers and replies. So the replies are packed only once.
function storage.recall(client, whole)
  local bytes = call("GETRANGE", "weir:client:" .. client, "0", whole and "-1" or "7")
  if bytes == "" then return nil, nil end
  local number, by_serial = struct.unpack("<d", bytes), {}
  if not whole then return number, nil end
  local serials, replies = cmsgpack.unpack(bytes:sub(9))
  for position, serial in ipairs(serials) do
    by_serial[serial] = replies[position]
  end
  return number, by_serial
end

local serials
function storage.remember()
  serials = {}
  for position, request in ipairs(batch.requests) do
    serials[position] = request.serial
  end
end

local answer = rules.apply(storage, batch)
for name, tx in pairs(opened) do
  tx.flush()
  if rawget(tx, "is_removed") then call("SREM", "weir:queues", name) end
end

if not answer then return false end

local replies = cmsgpack.pack(answer.replies)
if serials then
  local bytes = struct.pack("<d", batch.number) .. cmsgpack.pack(serials) .. replies
  call("SET", "weir:client:" .. batch.client, bytes, "EX", REMEMBER_SECONDS)
end

-- A user need not be allowed to publish. Its workers then poll.
for name, change in pairs(answer.changes) do
  local channel, sender = prefixes[name] .. batch.database, batch.client or ""
  if change.work or change.stop or change.empty or change.signal then
    local news = { work = change.work, stop = change.stop, empty = change.empty, signal = change.signal }
    redis.pcall("PUBLISH", channel .. ":work", cmsgpack.pack { sender, news })
  end
  if change.ended or change.room then
    -- No result is published, since a user may be allowed to subscribe who may not read the keys.
    local news = { ended = change.ended, room = change.room }
    redis.pcall("PUBLISH", channel .. ":ends", cmsgpack.pack { sender, news })
  end
end
answer.replies = nil
return { cmsgpack.pack(answer), replies }
