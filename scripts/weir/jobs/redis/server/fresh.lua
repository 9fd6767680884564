-- A small job with no options is fresh until it is claimed or cancelled. It has a body and nothing else: no record, and
-- no entry in `ready` or `waiting`. Its id is its place in line.
--
-- All fresh jobs lie from `next_fresh` to `last_fresh`. The other ids there have a record, or are gone.
local keys = require "weir.jobs.redis.server.keys"
local line = require "weir.jobs.redis.server.line"
local records = require "weir.jobs.redis.server.records"
local rules = require "weir.jobs.rules"

local call, queue, ARGV, format = keys.call, line.queue, ARGV, string.format

local fresh = {}

---Stores a run of them, and adds their ids to `ids`. Returns the position in ARGV after them.
---@param at integer
---@param last integer
---@param room number
---@param ids number[]
---@return integer
function fresh.push(at, last, room, ids)
  local bodies, count, bytes, id, known, small = {}, 0, 0, queue.last_id, #ids, rules.SMALL
  for from = at, math.min(last, at + math.min(room, rules.MOST_AT_ONCE) - 1) do
    local body = ARGV[from]
    if body == "" or #body > small then break end
    id, count, bytes = id + 1, count + 1, bytes + #body
    bodies[2 * count - 1], bodies[2 * count], ids[known + count] = format("%d", id), body, id
  end
  if count == 0 then return at end
  call("HSET", "bodies", keys.unpack(bodies))
  if queue.next_fresh > queue.last_fresh then queue.next_fresh = queue.last_id + 1 end
  queue.last_id, queue.last_fresh, line.stirred = id, id, true
  queue.waiting, queue.bytes = queue.waiting + count, queue.bytes + bytes
  return at + count
end

---The highest id that a fresh job can have, and still come before a ready one.
---@param rank? number of that, if there is one
---@param place? string
---@return number
function fresh.last_before(rank, place)
  if not rank or not place or rank > 0 then return queue.last_fresh end
  return rank < 0 and 0 or math.min(queue.last_fresh, tonumber(place:match "%d+") --[[@as number]])
end

local passed = 0

---The first fresh job, if it comes before `rival`.
---@param rival? weir.RedisJob
---@return weir.RedisJob? job
---@return boolean? is_unsure this run has passed over so many other ids that the next must go on
function fresh.first_before(rival)
  if queue.next_fresh > queue.last_fresh then return nil end
  for id = queue.next_fresh, fresh.last_before(rival and line.rank_of(rival), rival and line.place_of(rival)) do
    local job = records.get(format("%d", id))
    if job and job.is_fresh then return job end
    queue.next_fresh, passed = id + 1, passed + 1
    if passed > rules.MOST_AT_ONCE then return nil, true end
  end
  return nil
end

---The first ids after `cursor` that may be of waiting jobs, fresh or not.
---@param cursor number
---@param most integer
---@return string[]
function fresh.waiting_after(cursor, most)
  local ids = {}
  local function add_listed(after, up_to)
    for _, id in ipairs(call("ZRANGEBYSCORE", "waiting", after + 1, up_to, "LIMIT", 0, most - #ids)) do
      ids[#ids + 1] = id
    end
  end
  add_listed(cursor, queue.next_fresh - 1)
  local first = math.max(cursor + 1, queue.next_fresh)
  for id = first, math.min(queue.last_fresh, first + most - #ids - 1) do
    ids[#ids + 1] = format("%d", id)
  end
  add_listed(math.max(first - 1, queue.last_fresh), "+inf")
  return ids
end

return fresh
