-- Jobs' records: read when they are first wanted, and written back at the end.
--
-- Redis's Lua is slow to pack and unpack, so a record has only what differs from a plain new job, and a plain
-- job's have short forms: its size while it waits, then that and its worker, then that and when it was done.
local keys = require "weir.jobs.redis.server.keys"

local records = {}

---Ids are text, as Redis has them.
---@class weir.RedisJob
---@field id string
---@field state "lined"|"delayed"|"running"|"cancelling"|"done"|"failed"|"cancelled"|"new"
---@field size string|number of its body
---@field priority number
---@field attempts number
---@field failures number
---@field losses number
---@field rank? number if that is not the negated priority
---@field place? string in line, if it is not the one that it was pushed to
---@field at? number
---@field worker? string
---@field key? string
---@field unique? string
---@field odd? true it has no short form
---@field is_fresh? true it has no record yet; see fresh.lua
local Job = { __index = { state = "lined", priority = 0, attempts = 0, failures = 0, losses = 0 } }

---@type table<string, weir.RedisJob|false>, table<string, weir.RedisJob>
local known, changed = {}, {}

---@param id string
---@param bytes string
---@return weir.RedisJob
local function unpack_record(id, bytes)
  if bytes:byte() >= 0x80 then return setmetatable(cmsgpack.unpack(bytes), Job) end
  local size, mark, rest = bytes:match "^(%d+)(.?)(.*)"
  local job = { id = id, size = size }
  if mark == " " then
    job.state, job.attempts, job.worker = "running", 1, rest
  end
  if mark == "@" then
    job.state, job.attempts, job.at, job.odd = "done", 1, tonumber(rest), true
  end
  return setmetatable(job, Job)
end

---@param job weir.RedisJob
---@return string|number
local function pack_record(job)
  if job.odd or job.attempts ~= (job.worker and 1 or 0) then return cmsgpack.pack(job) end
  return job.worker and job.size .. " " .. job.worker or job.size
end

---@param id string
---@param size string
---@return weir.RedisJob
function records.new(id, size) return setmetatable({ id = id, size = size, state = "new" }, Job) end

---@param id string
---@return weir.RedisJob|false
local function find_fresh(id)
  local size = keys.call("HSTRLEN", "bodies", id)
  return size > 0 and setmetatable({ id = id, size = size, is_fresh = true }, Job)
end

---Reads many in one go.
---@param ids string[]
function records.fetch(ids)
  for from = 1, #ids, 1000 do
    for i, bytes in ipairs(keys.call("HMGET", "jobs", keys.unpack(ids, from, math.min(from + 999, #ids)))) do
      local id = ids[from + i - 1]
      if known[id] == nil then known[id] = bytes and unpack_record(id, bytes) or find_fresh(id) end
    end
  end
end

---@param id string
---@return weir.RedisJob?
function records.get(id)
  if known[id] == nil then records.fetch { id } end
  return known[id] or nil
end

---@param job weir.RedisJob
function records.touch(job)
  known[job.id], changed[job.id] = job, job
end

---@param job weir.RedisJob
function records.remove(job)
  known[job.id], changed[job.id] = false, nil
  keys.write("HDEL", "jobs", job.id)
end

---Whether Redis has all there is to know, so that it can be changed directly.
---@return boolean
function records.are_unread() return next(known) == nil end

---They are then unread again.
function records.save()
  for id, job in pairs(changed) do
    keys.write("HSET", "jobs", id, pack_record(job))
  end
  known, changed = {}, {}
end

return records
