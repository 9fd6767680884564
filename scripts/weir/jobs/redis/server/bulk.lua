-- Short cuts for runs of plain jobs: those with no option, in their first attempt. Redis's Lua takes longer for a call
-- than Redis does to store a job, so these make none for each. They do just what the general way would, stop at the
-- first job that needs it, and work only on records that have not been read yet.
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, queue, ARGV, format = keys.call, line.queue, ARGV, string.format

local unpack = keys.unpack

local bulk = {}

---Adds their ids to `ids`, and returns the position in ARGV after them.
---@param at integer
---@param last integer
---@param room number
---@param ids number[]
---@return integer
function bulk.push(at, last, room, ids)
  local sizes, bodies, places, listed, n, bytes = {}, {}, {}, {}, 0, 0
  local id, letters, known = queue.last_id, line.LETTERS, #ids
  for from = at, math.min(last, at + 2 * math.min(room, rules.MOST_AT_ONCE) - 1), 2 do
    local size, body = ARGV[from], ARGV[from + 1]
    if size == "" then break end
    id, n, known, bytes = id + 1, n + 2, known + 1, bytes + #body
    local digits, m = format("%d", id), n - 1
    sizes[m], sizes[n], bodies[m], bodies[n] = digits, size, digits, body
    places[m], places[n], listed[m], listed[n] = "0", letters[#digits] .. digits, digits, digits
    ids[known] = id
  end
  if n == 0 then return at end
  call("HSET", "jobs", unpack(sizes))
  call("HSET", "bodies", unpack(bodies))
  call("ZADD", "ready", unpack(places))
  call("ZADD", "unfinished", unpack(listed))
  queue.last_id, queue.waiting, queue.bytes, line.stirred = id, queue.waiting + n / 2, queue.bytes + bytes, true
  return at + n
end

---Returns their ids.
---@param worker string
---@param most number
---@return string[]
function bulk.claim(worker, most)
  most = math.min(most, queue.limit - queue.running, rules.MOST_AT_ONCE)
  local is_open = queue.paused == 0
    and queue.rate == math.huge
    and math.max(queue.held_until, queue.next_start) <= line.now
  if most < 2 or not is_open or queue.next_due <= line.now or not records.are_unread() then return {} end
  local ids = call("ZRANGE", "ready", 0, most - 1)
  for i = 1, #ids do
    ids[i] = ids[i]:sub(2)
  end
  local sizes = ids[1] and call("HMGET", "jobs", unpack(ids)) or {}
  local held, suffix, count, bytes, small = {}, " " .. worker, 0, 0, rules.SMALL
  for i = 1, #sizes do
    local size = tonumber(sizes[i])
    if not size or size > small or bytes >= rules.MOST_BYTES_AT_ONCE then break end
    held[2 * i - 1], held[2 * i], count, bytes = ids[i], sizes[i] .. suffix, i, bytes + size
  end
  if count == 0 then return {} end
  call("ZREMRANGEBYRANK", "ready", 0, count - 1)
  call("HSET", "jobs", unpack(held))
  call("SADD", "worker:" .. worker, unpack(ids, 1, count))
  queue.waiting, queue.running = queue.waiting - count, queue.running + count
  return count == #ids and ids or { unpack(ids, 1, count) }
end

---@param ids string[]
---@param sizes string[]
---@param at integer of the first one's report in ARGV
local function file_as_done(ids, sizes, at)
  local ended, times, outcomes = {}, {}, {}
  local time = math.max(line.now, queue.last_end + 1e-6)
  queue.first_end = math.min(queue.first_end, time)
  for i, id in ipairs(ids) do
    local text, m, n = format("%.17g", time), 2 * i - 1, 2 * i
    ended[m], ended[n], times[m], times[n] = id, sizes[i] .. "@" .. text, text, id
    outcomes[m], outcomes[n] = id, ARGV[at + 3 * i - 1]
    queue.last_end, time = time, time + 1e-6
  end
  call("HSET", "jobs", unpack(ended))
  call("ZADD", "done", unpack(times))
  call("HSET", "outcomes", unpack(outcomes))
end

---Returns the position in ARGV after their reports.
---@param worker string
---@param at integer
---@param last integer
---@return integer
function bulk.report(worker, at, last)
  local ids, sizes, bytes, suffix = {}, {}, 0, " " .. worker
  for from = at, math.min(last, at + 3 * rules.MOST_AT_ONCE - 1), 3 do
    if ARGV[from + 1] ~= "done" then break end
    ids[#ids + 1] = ARGV[from]
  end
  if not ids[2] or not records.are_unread() then return at end
  local found, cut, ended = call("HMGET", "jobs", unpack(ids)), -#suffix - 1, line.ended
  for i = 1, #ids do
    local size = found[i] and found[i]:sub(1, cut)
    if not size or found[i] ~= size .. suffix or not tonumber(size) then break end
    sizes[i], bytes, ended[#ended + 1] = size, bytes + size, ids[i]
  end
  if #sizes == 0 then return at end
  ids = #sizes == #ids and ids or { unpack(ids, 1, #sizes) }
  call("SREM", "worker:" .. worker, unpack(ids))
  call("ZREM", "unfinished", unpack(ids))
  if queue.keep > 0 then
    file_as_done(ids, sizes, at)
  else
    call("HDEL", "jobs", unpack(ids))
    call("HDEL", "bodies", unpack(ids))
  end
  queue.running, queue.done, queue.bytes = queue.running - #ids, queue.done + #ids, queue.bytes - bytes
  return at + 3 * #ids
end

return bulk
