-- A job store in Lua tables, so that the rules can be tested with no database. It has no index: each question is
-- answered by looking at everything. All that goes in or out is copied, as it would be by a real store.
local suite = require "support.suite"
local weir = require "weir"

local limits, rules = suite.private "weir.jobs.rules.limits", suite.private "weir.jobs.rules.batch"

local function copy(value)
  if type(value) ~= "table" then return value end
  local twin = {}
  for key, entry in pairs(value) do
    twin[key] = copy(entry)
  end
  return twin
end

local function sorted_keys(map, is_before)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, is_before)
  return keys
end

local function by_id(a, b) return a.id < b.id end

local function by_place(a, b)
  if a.rank ~= b.rank then return a.rank < b.rank end
  return (a.fair_turn or a.turn) < (b.fair_turn or b.turn)
end

local function by_place_in_key(a, b)
  if (a.key_rank or a.rank) ~= (b.key_rank or b.rank) then return (a.key_rank or a.rank) < (b.key_rank or b.rank) end
  return a.turn < b.turn
end

local function by_time(a, b) return a.at < b.at or a.at == b.at and a.id < b.id end
local function latest_first(a, b) return by_time(b, a) end

local IN_LINE = { ready = true, parked = true }
local LISTED = {
  waiting = { ready = true, parked = true, delayed = true, blocked = true, suspended = true },
  running = { running = true, cancelling = true },
}

local function open_queue(queues, queue_name)
  local data = queues[queue_name]
  local tx, jobs = {}, data.jobs

  local function loaded(job)
    local row = copy(job)
    if row.size > limits.SMALL then row.arguments = nil end
    return row
  end

  local function find(matches, order, most)
    local found, rows = {}, {}
    for _, job in pairs(jobs) do
      if matches(job) then found[#found + 1] = job end
    end
    table.sort(found, order or by_id)
    for position = 1, math.min(#found, most or math.huge) do
      rows[position] = loaded(found[position])
    end
    return rows
  end

  local function section(name, kind)
    data[name][kind] = data[name][kind] or {}
    return data[name][kind]
  end

  function tx.load_queue() return copy(data.state) end
  function tx.save_queue(state) data.state = copy(state) end
  function tx.remove_queue() queues[queue_name] = nil end
  function tx.last_id() return data.last_id end
  function tx.set_last_id(id) data.last_id = id end

  function tx.new_ids(count)
    local ids = {}
    for position = 1, count do
      data.last_id = data.last_id + 1
      ids[position] = data.last_id
    end
    return ids
  end

  function tx.insert(rows)
    for _, row in ipairs(rows) do
      assert(not jobs[row.id], "an id is used twice")
      jobs[row.id] = copy(row)
    end
  end

  function tx.load(ids)
    local rows = {}
    for position, id in ipairs(ids) do
      rows[position] = jobs[id] and loaded(jobs[id]) or false
    end
    return rows
  end

  function tx.update(row)
    local former = jobs[row.id]
    jobs[row.id] = copy(row)
    jobs[row.id].head, jobs[row.id].arguments = former.head, former.arguments
  end

  function tx.start(row)
    for _, field in ipairs { "state", "lane", "worker", "attempts", "holds_key" } do
      jobs[row.id][field] = row[field]
    end
  end

  function tx.set_step(row, head, arguments)
    row.head, row.size, row.arguments = head, #arguments, #arguments <= limits.SMALL and arguments or nil
    jobs[row.id].head, jobs[row.id].size, jobs[row.id].arguments = head, #arguments, arguments
  end

  function tx.remove(row)
    jobs[row.id], data.outcomes[row.id] = nil, nil
  end

  function tx.arguments(row) return jobs[row.id].arguments end
  function tx.set_outcome(row, bytes) data.outcomes[row.id] = bytes end

  function tx.outcome(row, most)
    local bytes = data.outcomes[row.id]
    return bytes and #bytes <= most and bytes
  end

  function tx.ready(lane, most)
    return find(function(job) return job.state == "ready" and (job.lane or "") == lane end, by_place, most)
  end

  function tx.first_of_key(key)
    return find(function(job) return job.key == key and IN_LINE[job.state] end, by_place_in_key, 1)[1]
  end

  function tx.count_holders(key)
    return #find(function(job) return job.key == key and job.holds_key end)
  end

  function tx.held_keys()
    local keys = {}
    for _, job in pairs(jobs) do
      if job.holds_key then keys[job.key] = true end
    end
    return sorted_keys(keys)
  end

  function tx.held_by(worker)
    return find(function(job) return job.worker == worker end)
  end

  function tx.count_held(worker) return #tx.held_by(worker) end

  function tx.by_unique(name)
    return find(function(job) return job.unique == name end)[1]
  end

  function tx.by_time(state, by, most)
    return find(function(job) return job.state == state and job.at and job.at <= by end, by_time, most)
  end

  function tx.first_time(state)
    local first = tx.by_time(state, math.huge, 1)[1]
    return first and first.at or math.huge
  end

  function tx.first_since()
    local first = find(function(job) return IN_LINE[job.state] end, function(a, b) return a.since < b.since end, 1)[1]
    return first and first.since or math.huge
  end

  function tx.list(state, most, after)
    if LISTED[state] then
      return find(function(job) return LISTED[state][job.state] and (not after or job.id > after.id) end, by_id, most)
    end
    return find(function(job) return job.state == state and (not after or by_time(job, after)) end, latest_first, most)
  end

  function tx.timer(kind, name) return section("timers", kind)[name] end
  function tx.set_timer(kind, name, at) section("timers", kind)[name] = at end

  function tx.due(kind, by, most)
    local times, names = section("timers", kind), {}
    local function is_before(a, b) return times[a] < times[b] or times[a] == times[b] and a < b end
    for _, name in ipairs(sorted_keys(times, is_before)) do
      if times[name] <= by and #names < most then names[#names + 1] = name end
    end
    return names
  end

  function tx.first_timer(kind)
    local name = tx.due(kind, math.huge, 1)[1]
    return name and tx.timer(kind, name) or math.huge
  end

  function tx.entries(kind, names)
    local values = {}
    for position, name in ipairs(names) do
      values[position] = tx.entry(kind, name) or false
    end
    return values
  end

  function tx.clear(kind) data.entries[kind] = nil end
  function tx.entry(kind, name) return copy((data.entries[kind] or {})[name]) end
  function tx.set_entry(kind, name, value) section("entries", kind)[name] = copy(value) end

  return tx
end

local Store = { copy = copy }
Store.__index = Store

---A weir.Backend, whose leases go by the virtual clock. All that it holds is in `data`.
function Store.new() return setmetatable({ data = { queues = {}, clients = {} }, clock_step = 0 }, Store) end

function Store:apply(batch)
  local queues, clients = self.data.queues, self.data.clients
  local storage = { clock = weir.now() + self.clock_step, now = weir.time() + self.clock_step }
  function storage.names() return sorted_keys(queues) end
  function storage.remember(client, number, replies) clients[client] = { number = number, replies = copy(replies) } end

  function storage.recall(client, whole)
    local last = clients[client] or {}
    return last.number, whole and copy(last.replies) or nil
  end

  function storage.open(name)
    queues[name] = queues[name] or { last_id = 0, jobs = {}, outcomes = {}, timers = {}, entries = {} }
    return open_queue(queues, name)
  end

  return copy(rules.apply(storage, copy(batch)))
end

return Store
