-- One run of the script: some requests for one queue, as one atomic change.
--
-- A client that has lost its connection asks again, not knowing whether it was heard. So the answers to its changes
-- are remembered by serial number, until it says that it needs none below a floor. That is kept, negated, among them.
local keys = require "weir.jobs.redis.server.keys"
local leases = require "weir.jobs.redis.server.leases"
local line = require "weir.jobs.redis.server.line"
local op = require "weir.jobs.redis.server.operations"
local rules = require "weir.jobs.rules"

local call, write, queue = keys.call, keys.write, line.queue

local channels, memory, floor = ARGV[1], "client:" .. ARGV[2], tonumber(ARGV[3]) or 0
local given_now, asked_at, has_push = ARGV[4], tonumber(ARGV[5]), ARGV[6] == "1"

local UNREMEMBERED = { renew = true, resign = true, stats = true, get = true, list = true }
local REMEMBER_SECONDS = 86400

-- A request that is this late has met an outage, in which nobody could renew a lease. So all get a while to do that,
-- but not again at once, or one slow client would keep every lease alive.
local STALL, AMNESTY, AMNESTY_PAUSE = 0.5, 1, 2

---@type table<string, true>?
local answered

local function recall()
  answered = {}
  local fields = call("HKEYS", memory)
  for _, field in ipairs(fields) do
    answered[field], floor = true, math.max(floor, -tonumber(field))
  end
  for _, field in ipairs(fields) do
    if math.abs(tonumber(field) or 0) < floor then write("HDEL", memory, field) end
  end
  write("HSET", memory, -floor, "")
end

local is_tidy = false

local function tidy()
  is_tidy = true
  if line.clock >= queue.amnesty_ends then leases.reap() end
  local ended_by = queue.keep == 0 and 1e300 or line.now - queue.keep
  if queue.first_end > ended_by then return end
  queue.first_end = math.huge
  for _, state in ipairs { "done", "failed", "cancelled" } do
    line.remove_ended(state, ended_by, rules.MOST_AT_ONCE)
    queue.first_end = math.min(queue.first_end, line.first_time(state))
  end
end

---@param name string
---@param serial string
---@param first integer
---@param last integer
---@return any
local function run(name, serial, first, last)
  if not UNREMEMBERED[name] then
    if not answered then recall() end
    if tonumber(serial) < floor then return 0 end -- a straggler from an old connection
    if answered and answered[serial] then return cmsgpack.unpack(call("HGET", memory, serial)) end
  end
  -- A renewal is in time as long as nobody has acted on its absence, and new settings decide what is kept.
  if not is_tidy and name ~= "renew" and name ~= "define" then tidy() end
  local reply = op[name](first, last)
  reply = reply == true and 1 or reply or 0
  if not UNREMEMBERED[name] then write("HSET", memory, serial, cmsgpack.pack(reply)) end
  return reply
end

-- A user need not be allowed to publish. Its workers then poll.
local function announce()
  local is_open = queue.waiting > 0 and queue.running < queue.limit and queue.paused == 0
  local is_empty = queue.waiting + queue.running == 0
  local has_work = is_open and (line.stirred or line.ended[1] and queue.limit < math.huge)
  if has_work or line.ended[1] and is_empty or line.has_cancelled or line.is_redefined or line.has_newcomer then
    redis.pcall("PUBLISH", channels .. "work", line.has_cancelled and "cancel" or "")
  end
  if line.ended[1] or line.is_redefined or queue.capacity < math.huge and queue.waiting < line.waited then
    redis.pcall("PUBLISH", channels .. "ends", table.concat(line.ended, " "))
  end
end

local time = redis.call "TIME"
line.clock = time[1] + time[2] / 1e6
line.now, line.is_virtual = tonumber(given_now) or line.clock, given_now ~= ""
line.has_room = keys.begin_writing(has_push)

if line.clock - asked_at > STALL and line.clock > queue.amnesty_ends + AMNESTY_PAUSE then
  queue.amnesty_ends = line.clock + AMNESTY
end

-- The first request has the settings that the client knows of, for a queue that is not there.
local at = 10 + ARGV[9]
if line.is_new then op.define(10, at - 1) end

local replies = {}
while ARGV[at] do
  local last = at + 2 + ARGV[at + 2]
  replies[#replies + 1] = run(ARGV[at], ARGV[at + 1], at + 3, last)
  at = last + 1
end
line.save()
keys.flush()
if answered then call("EXPIRE", memory, REMEMBER_SECONDS) end
announce()
replies[#replies + 1] = line.clock * 1000
replies[#replies + 1] = line.is_full or false
return replies
