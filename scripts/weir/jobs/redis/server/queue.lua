-- One queue on Redis, as a weir.Transaction: its jobs, and the indexes that a push or a claim uses. The other calls are
-- in lookups.lua, which most runs of the script never load.
local limits = require "weir.jobs.rules.limits"
local new_keys = require "weir.jobs.redis.server.keys"
local records = require "weir.jobs.redis.server.records"

---@diagnostic disable-next-line: deprecated
local unpack, format, pack, pack_plain = unpack, string.format, records.pack, records.pack_plain

local WAITING = { ready = true, parked = true, delayed = true, blocked = true, suspended = true }

-- A place in a line sorts as its turn does, and ends with the id.
local PLACE = "%013x%s"

local IN_RUN, NOTHING = records.IN_RUN, {}

---@param prefix string
---@param saved? string its state
---@return weir.Transaction|table
return function(prefix, saved)
  local keys = new_keys(prefix)
  local call, write = keys.call, keys.write
  local state = saved and cmsgpack.unpack(saved)
  local last_id, plain_count = state and state.last_id or 0, state and state.plain_count or 0
  local tx, runs = { keys = keys }, nil

  function tx.runs()
    runs = runs or require "weir.jobs.redis.server.runs"(keys)
    return runs
  end

  function tx.flush()
    if runs then runs.flush() end
    keys.flush()
  end

  function tx.load_queue() return state end

  function tx.save_queue(changed)
    changed.last_id, changed.plain_count = last_id, plain_count
    write("HSET", "queue", "state", cmsgpack.pack(changed))
  end

  function tx.remove_queue()
    tx.is_removed = true
    call("DEL", "queue")
  end

  function tx.last_id() return last_id end

  function tx.new_ids(count)
    local ids = {}
    for position = 1, count do
      ids[position] = last_id + position
    end
    last_id = last_id + count
    return ids
  end

  function tx.set_last_id(id) last_id = id end

  local function leave_indexes(job, keeps_unique, stays_waiting)
    local was, field, with = job.was, job.field, job.was_with or NOTHING
    if was == IN_RUN then
      plain_count = plain_count - 1
      return tx.runs().remove(job.id)
    end
    if job.was_worker then
      write("SREM", "held:" .. job.was_worker, field)
    elseif was == "ready" or was == "parked" then
      local lane = with.lane and "lane:" .. with.lane or "lane:"
      if was == "ready" then write("ZREM", lane, format(PLACE, with.fair_turn or job.was_turn, field)) end
      if with.key then write("ZREM", "line:" .. with.key, format(PLACE, job.was_turn, field)) end
      write("ZREM", "since", field)
    else
      write("ZREM", "times:" .. was, format("%016d", job.id))
    end
    if WAITING[was] and not stays_waiting then write("ZREM", "waiting_ids", field) end
    if with.holds_key and call("HINCRBY", "holders", with.key, -1) <= 0 then write("HDEL", "holders", with.key) end
    if with.unique and not keeps_unique then write("HDEL", "uniques", with.unique) end
  end

  local function enter_indexes(job, was_waiting)
    local now_is, field = job.state, job.field
    if job.worker then
      write("SADD", "held:" .. job.worker, field)
    elseif now_is == "ready" or now_is == "parked" then
      local lane, key = job.lane and "lane:" .. job.lane or "lane:", job.key
      if now_is == "ready" then write("ZADD", lane, job.rank, format(PLACE, job.fair_turn or job.turn, field)) end
      if key then
        write("ZADD", "line:" .. key, format("%.17g", job.key_rank or job.rank), format(PLACE, job.turn, field))
      end
      -- A small sorted set parses every score that is no integer, at each insertion.
      write("ZADD", "since", format("%.0f", job.since * 1e6), field)
    else
      write("ZADD", "times:" .. now_is, format("%.17g", job.at or math.huge), format("%016d", job.id))
    end
    if WAITING[now_is] and not was_waiting then write("ZADD", "waiting_ids", field, field) end
    if job.holds_key then call("HINCRBY", "holders", job.key, 1) end
    job.was, job.was_turn, job.was_worker, job.was_with = now_is, job.turn, job.worker, records.rest_of(job)
  end

  local function insert_run(jobs)
    for position = 1, #jobs do
      local job = jobs[position]
      job.worker = IN_RUN
      write("HSET", "records", format("%d", job.id), pack_plain(job))
    end
    plain_count = plain_count + #jobs
    tx.runs().add(jobs[1].id, jobs[#jobs].id)
  end

  function tx.insert(jobs, are_plain)
    if are_plain then return insert_run(jobs) end
    for _, job in ipairs(jobs) do
      local field = format("%d", job.id)
      job.field = field
      enter_indexes(job, false)
      write("HSET", "records", field, pack(job, job.was_with))
      if job.unique then write("HSET", "uniques", job.unique, field) end
      if job.size > limits.SMALL then write("HSET", "arguments", field, job.arguments) end
    end
  end

  function tx.load(ids)
    local jobs, count, read = {}, #ids, records.unpack
    for from = 0, count - 1, limits.MAX_JOBS do
      local fields = {}
      for offset = 1, math.min(count - from, limits.MAX_JOBS) do
        fields[offset] = format("%d", ids[from + offset])
      end
      local found = call("HMGET", "records", unpack(fields))
      for offset = 1, #fields do
        jobs[from + offset] = found[offset] and read(fields[offset], ids[from + offset] + 0, found[offset])
      end
    end
    return jobs
  end

  function tx.update(job)
    local stays_waiting = WAITING[job.was] and WAITING[job.state]
    leave_indexes(job, job.unique, stays_waiting)
    enter_indexes(job, stays_waiting)
    write("HSET", "records", job.field, pack(job, job.was_with))
  end

  function tx.start(job)
    if job.was ~= IN_RUN then return tx.update(job) end
    leave_indexes(job)
    enter_indexes(job)
    write("HSET", "records", job.field, pack_plain(job))
  end

  function tx.remove(job)
    leave_indexes(job)
    write("HDEL", "records", job.field)
    if job.size > limits.SMALL then write("HDEL", "arguments", job.field) end
    if job.attempts > 1 or job.failures > 0 or not job.was_worker then write("HDEL", "results", job.field) end
  end

  function tx.set_outcome(job, bytes) write(bytes and "HSET" or "HDEL", "results", job.field, bytes) end

  function tx.outcome(job, most)
    if most < math.huge and call("HSTRLEN", "results", job.field) > most then return false end
    return call("HGET", "results", job.field) or nil
  end

  function tx.ready(lane, most)
    local has_plain = lane == "" and plain_count > 0
    local ids = call("ZRANGE", "lane:" .. lane, "0", format("%d", most - 1))
    for position = 1, #ids do
      ids[position] = ids[position]:sub(14)
    end
    if not has_plain then return tx.load(ids) end
    local plain = tx.load(tx.runs().after(0, most))
    return ids[1] and require "weir.jobs.redis.server.merge"(tx.load(ids), plain, most) or plain
  end

  function tx.count_held(worker) return call("SCARD", "held:" .. worker) end

  function tx.entry(kind, name)
    local bytes = call("HGET", "entries:" .. kind, name)
    return bytes and cmsgpack.unpack(bytes) or nil
  end

  return setmetatable(tx, {
    __index = function(_, name)
      require "weir.jobs.redis.server.lookups"(setmetatable(tx, nil))
      return tx[name]
    end,
  })
end
