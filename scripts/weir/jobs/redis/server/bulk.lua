-- Short cuts for runs of plain jobs: those with no option, in their first attempt. Redis's Lua takes longer for a call
-- than Redis does to store a job, so these make none for each. They do just what the general way would, stop at the
-- first job that needs it, and work only on records that have not been read yet.
local fresh = require "weir.jobs.redis.server.fresh"
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, queue, ARGV, format = keys.call, line.queue, ARGV, string.format

local unpack = keys.unpack

local bulk = {}

---@param most number
---@return string[] ids that are next in line, and have no record
local function find_candidates(most)
  local rival, ids, unrecorded = call("ZRANGE", "ready", 0, 0, "WITHSCORES"), {}, {}
  local first = queue.next_fresh
  for id = first, math.min(fresh.last_before(tonumber(rival[2]), rival[1]), first + most - 1) do
    ids[id - first + 1] = format("%d", id)
  end
  for i, record in ipairs(ids[1] and call("HMGET", "jobs", unpack(ids)) or ids) do
    if not record then unrecorded[#unrecorded + 1] = ids[i] end
  end
  return unrecorded
end

---Claims fresh jobs.
---@param worker string
---@param most number
---@return string[] ids
---@return string[] bodies
function bulk.claim(worker, most)
  most = math.min(most, queue.limit - queue.running, rules.MOST_AT_ONCE)
  local is_open = queue.paused == 0
    and queue.rate == math.huge
    and math.max(queue.held_until, queue.next_start) <= line.now
    and queue.next_due > line.now
  if queue.next_fresh > queue.last_fresh or not is_open or not records.are_unread() then return {}, {} end
  local candidates, ids, bodies = find_candidates(most), {}, {}
  local held, suffix, count, bytes = {}, " " .. worker, 0, 0
  for i, body in ipairs(candidates[1] and call("HMGET", "bodies", unpack(candidates)) or candidates) do
    if body then
      count, bytes = count + 1, bytes + #body
      ids[count], bodies[count] = candidates[i], body
      held[2 * count - 1], held[2 * count] = candidates[i], format("%d%s", #body, suffix)
    end
    if bytes >= rules.MOST_BYTES_AT_ONCE then break end
  end
  if count == 0 then return ids, bodies end
  call("HSET", "jobs", unpack(held))
  call("SADD", "worker:" .. worker, unpack(ids))
  queue.next_fresh, queue.waiting, queue.running = ids[count] + 1, queue.waiting - count, queue.running + count
  return ids, bodies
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
