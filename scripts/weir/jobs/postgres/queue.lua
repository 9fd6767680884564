-- One queue on PostgreSQL, as a weir.Transaction. The transaction has the queue's lock, so what it has read stays true.
-- Writes wait in memory, and go in the same round trip as the next read that may depend on them.
local Changes = require "weir.jobs.postgres.changes"
local codec = require "weir.driver.codec"
local details = require "weir.jobs.rules.details"
local driver = require "weir.driver.postgres"
local limits = require "weir.jobs.rules.limits"

local array = driver.array

-- Fewer plain jobs than this are not worth a statement of their own.
local MIN_RUN = 32

-- A job comes with its details, which the rules would mostly ask for next.
local JOBS = ([[SELECT id, token, state, priority, rank, turn, key_rank, fair_turn, lane, pushed, since, at, worker,
  key, uniq AS "unique", attempts, failures, losses, holds_key, continues, has_details, head,
  octet_length(arguments) AS size, CASE WHEN octet_length(arguments) <= %d THEN arguments END AS arguments,
  CASE WHEN has_details THEN (SELECT value FROM weir.entries e
    WHERE e.queue = j.queue AND kind = 'job:' || j.id AND sha256(name) = sha256('details')) END AS details
  FROM weir.jobs j ]]):format(limits.SMALL)

local OF_KEY = "key IS NOT NULL AND sha256(key) = sha256($2)"

local BY_IDS = JOBS .. "WHERE id = ANY ($2::bigint[]) AND queue = $1"
local READY = JOBS
  .. [[WHERE queue = $1 AND state = 'ready' AND coalesce(sha256(lane), '') = coalesce(sha256($2), '')
  ORDER BY rank, coalesce(fair_turn, turn) LIMIT $3]]
local FIRST_OF_KEY = JOBS
  .. ([[WHERE queue = $1 AND %s AND state IN ('ready', 'parked')
  ORDER BY coalesce(key_rank, rank), turn LIMIT 1]]):format(OF_KEY)
local HELD_BY = JOBS .. "WHERE queue = $1 AND worker = $2 ORDER BY id"
local BY_UNIQUE = JOBS .. "WHERE queue = $1 AND uniq IS NOT NULL AND sha256(uniq) = sha256($2)"
local BY_TIME = JOBS .. "WHERE queue = $1 AND state = $2 AND at <= $3 ORDER BY at, id LIMIT $4"
local WAITING = JOBS
  .. [[WHERE queue = $1 AND state IN ('ready', 'parked', 'delayed', 'blocked', 'suspended')
  AND id > $3 ORDER BY id LIMIT $2]]
local RUNNING = JOBS .. "WHERE queue = $1 AND worker IS NOT NULL AND id > $3 ORDER BY id LIMIT $2"
local ENDED = JOBS
  .. [[WHERE queue = $1 AND state = $5 AND at IS NOT NULL AND (at, id) < ($4, $3)
  ORDER BY at DESC, id DESC LIMIT $2]]

local ENTRIES = [[SELECT position,
    (SELECT value FROM weir.entries WHERE queue = $1 AND kind = u.kind AND sha256(name) = sha256(u.name))
  FROM unnest($2::text[], $3::bytea[]) WITH ORDINALITY AS u (kind, name, position)]]

local SET_TIMER = [[INSERT INTO weir.timers VALUES ($1, $2, $3, $4)
  ON CONFLICT (queue, kind, sha256(name)) DO UPDATE SET at = excluded.at]]
local OF_TIMER = "FROM weir.timers WHERE queue = $1 AND kind = $2 AND sha256(name) = sha256($3)"

---@generic T: table
---@param fields T
---@return T
local function copy(fields)
  local twin = {}
  for field, value in pairs(fields) do
    twin[field] = value
  end
  return twin
end

---@param most number
---@return integer?
local function as_limit(most) return math.tointeger(most) end

---What one transaction leaves for the next. It holds as long as the queue's version is the same.
---@class weir.PostgresCache
---@field queue integer
---@field version integer
---@field jobs table<integer, weir.JobRow|false> that are running
---@field entries table<string, table<string, string|false>> of the workers, and the details of those jobs
---@field claimed? integer how many jobs it has taken off a backlog that nobody else has changed
---@field ready? table[] the rows of the first ready jobs, if they have been read ahead

---Reads the jobs that the next claim will want. It needs no lock, since the version tells whether they are stale.
---@async
---@param session weir.PostgresSession
---@param cache weir.PostgresCache
local function read_ahead(session, cache) cache.ready = session:query(READY, cache.queue, nil, cache.claimed) end

---@param shared weir.PostgresTransaction
---@param stored { id: integer, version: integer, state: string }
---@param cache? weir.PostgresCache
---@return weir.Transaction|table
local function open(shared, stored, cache)
  local session, changes, tx, queue = shared.session, Changes.new(), {}, stored.id
  local state = stored.state ~= "" and codec.decode(stored.state) or nil
  local jobs, entries, is_cleared, is_changed = {}, {}, {}, false
  local is_alone, was_running, ready, claimed = false, {}, nil, nil
  if cache and cache.queue == queue and cache.version == stored.version then
    is_alone, jobs, entries, ready = true, cache.jobs, cache.entries, cache.ready
  end
  for id in pairs(ready and jobs or {}) do
    was_running[id] = true
  end

  ---@async
  local function query(sql, ...)
    changes:send_jobs(session, queue)
    return session:query(sql, queue, ...)
  end

  ---@async
  local function value_of(sql, ...) return (query(sql, ...)[1] or {}).value end

  ---@async
  local function column(sql, ...)
    local values = {}
    for position, row in ipairs(query(sql, ...)) do
      values[position] = row.value
    end
    return values
  end

  local function known_entry(kind, name)
    local bytes = entries[kind] and entries[kind][name]
    if bytes == nil and is_cleared[kind] then return false end
    return bytes
  end

  local function note_entry(kind, name, bytes)
    entries[kind] = entries[kind] or {}
    entries[kind][name] = bytes
  end

  local function note_job(row)
    local kind = row.details and details.kind("job", row.id)
    if kind and known_entry(kind, "details") == nil then note_entry(kind, "details", row.details) end
    row.details = nil
    return row
  end

  ---@async
  local function find(sql, ...)
    local rows = {}
    for position, row in ipairs(query(sql, ...)) do
      rows[position] = note_job(row)
    end
    return rows
  end

  ---Queues the reads of those of the jobs and entries that are not known yet. If there are any, it returns a function
  ---that takes their results off the end of a list.
  local function prefetch(wanted_ids, wanted_kinds, wanted_names)
    local ids, kinds, names = {}, {}, {}
    for _, id in ipairs(wanted_ids) do
      if jobs[id] == nil then ids[#ids + 1] = id end
    end
    for position, kind in ipairs(wanted_kinds) do
      if known_entry(kind, wanted_names[position]) == nil then
        kinds[#kinds + 1], names[#kinds + 1] = kind, wanted_names[position]
      end
    end
    if not (ids[1] or kinds[1]) then return nil end
    if ids[1] then
      changes:send_jobs(session, queue)
      session:send(BY_IDS, queue, array(ids))
    end
    if kinds[1] then session:send(ENTRIES, queue, array(kinds), array(names, true)) end
    return function(results)
      for _, row in ipairs(kinds[1] and table.remove(results) or {}) do
        note_entry(kinds[row.position], names[row.position], row.value or false)
      end
      for _, id in ipairs(ids) do
        jobs[id] = false
      end
      for _, row in ipairs(ids[1] and table.remove(results) or {}) do
        jobs[row.id] = note_job(row)
      end
    end
  end
  tx.prefetch = prefetch

  ---@async
  local function fetch(ids, kinds, names)
    local take = prefetch(ids, kinds, names)
    if take then take(session:results()) end
  end

  ---@return weir.PostgresCache
  function tx.flush()
    changes:send_jobs(session, queue)
    changes:send_entries(session, queue)
    local running, kept, version = {}, { worker = entries.worker }, stored.version
    if is_changed or changes.has_sent then
      version = version + 1
      local bytes = is_changed and codec.seal("queue", copy(state or {})) or stored.state
      session:send("UPDATE weir.queues SET version = $2, state = $3 WHERE id = $1", queue, version, { bytes })
    end
    for id, job in pairs(jobs) do
      if job and job.worker then
        running[id] = job
        local kind = job.has_details and details.kind("job", id)
        if kind then kept[kind] = { details = known_entry(kind, "details") } end
      end
    end
    return { queue = queue, version = version, jobs = running, entries = kept, claimed = is_alone and claimed or nil }
  end

  function tx.load_queue() return state end

  function tx.save_queue(changed)
    state, is_changed = changed, true
  end

  function tx.remove_queue() session:send("DELETE FROM weir.queues WHERE id = $1", queue) end

  -- Ids count through all queues.
  function tx.last_id() return shared.last_id end
  function tx.set_last_id(id) shared:skip_ids(id) end
  function tx.new_ids(count) return shared:new_ids(count) end ---@diagnostic disable-line: await-in-sync

  function tx.insert(rows, are_plain)
    is_alone, ready = false, nil
    for position = 1, #rows do
      jobs[rows[position].id] = nil
    end
    if are_plain and #rows >= MIN_RUN then return table.insert(changes.runs, rows) end
    table.move(rows, 1, #rows, #changes.inserted + 1, changes.inserted)
  end

  ---@async
  function tx.load(ids)
    local rows = {}
    fetch(ids, {}, {})
    for position, id in ipairs(ids) do
      rows[position] = jobs[id]
    end
    return rows
  end

  ---Call it before each change to a job. The end of one that was running leaves the ready ones as they were.
  local function note_change(job)
    if job.state == "ready" or not was_running[job.id] then ready = nil end
  end

  function tx.update(job)
    note_change(job)
    jobs[job.id], changes.updated[job.id] = job, job
  end

  function tx.start(job)
    ready = nil
    jobs[job.id] = job
    changes:start(job)
  end

  function tx.set_step(job, head, arguments)
    note_change(job)
    job.head, job.size, job.arguments = head, #arguments, #arguments <= limits.SMALL and arguments or nil
    changes:send_jobs(session, queue)
    session:send("UPDATE weir.jobs SET head = $2, arguments = $3 WHERE id = $1", job.id, { head }, { arguments })
    jobs[job.id], changes.has_sent = job, true
  end

  function tx.remove(job)
    note_change(job)
    jobs[job.id], changes.updated[job.id] = false, nil
    table.insert(changes.removed, job.id)
  end

  ---@async
  function tx.arguments(job)
    return value_of("SELECT arguments AS value FROM weir.jobs WHERE queue = $1 AND id = $2", job.id)
  end

  ---@async
  function tx.outcome(job, most)
    local sql = [[SELECT CASE WHEN octet_length(outcome) <= $3::float8 THEN outcome END AS value FROM weir.jobs
      WHERE queue = $1 AND id = $2 AND outcome IS NOT NULL]]
    local row = query(sql, job.id, most)[1]
    return row and (row.value or false)
  end

  function tx.set_outcome(job, bytes)
    changes.updated[job.id], changes.outcomes[job.id] = changes.updated[job.id] or job, bytes or false
  end

  ---@async
  function tx.ready(lane, most)
    if lane ~= "" then return find(READY, { lane }, as_limit(most)) end
    local rows = {}
    if ready and #ready >= most then
      for position = 1, most do
        rows[position] = note_job(ready[position])
      end
    else
      rows = find(READY, nil, as_limit(most))
    end
    ready, claimed = nil, #rows == most and #rows or nil
    return rows
  end

  ---@async
  function tx.first_of_key(key) return find(FIRST_OF_KEY, { key })[1] end

  ---@async
  function tx.count_holders(key)
    return value_of("SELECT count(*) AS value FROM weir.jobs WHERE queue = $1 AND holds_key AND " .. OF_KEY, { key })
  end

  ---@async
  function tx.held_keys() return column "SELECT DISTINCT key AS value FROM weir.jobs WHERE queue = $1 AND holds_key" end

  ---@async
  function tx.held_by(worker) return find(HELD_BY, worker) end

  ---@async
  function tx.count_held(worker)
    return value_of("SELECT count(*) AS value FROM weir.jobs WHERE queue = $1 AND worker = $2", worker)
  end

  ---@async
  function tx.by_unique(unique) return find(BY_UNIQUE, { unique })[1] end

  ---@async
  function tx.by_time(name, by, most) return find(BY_TIME, name, by, as_limit(most)) end

  ---@async
  function tx.first_time(name)
    return value_of("SELECT min(at) AS value FROM weir.jobs WHERE queue = $1 AND state = $2", name) or math.huge
  end

  ---@async
  function tx.first_since()
    local sql = "SELECT min(since) AS value FROM weir.jobs WHERE queue = $1 AND state IN ('ready', 'parked')"
    return value_of(sql) or math.huge
  end

  ---@async
  function tx.list(name, most, after)
    local id = after and after.id or 0
    if name == "waiting" or name == "running" then return find(name == "waiting" and WAITING or RUNNING, most, id) end
    return find(ENDED, most, id, after and after.at or math.huge, name)
  end

  ---@async
  function tx.timer(kind, name) return value_of("SELECT at AS value " .. OF_TIMER, kind, { name }) end

  function tx.set_timer(kind, name, at)
    if at then return session:send(SET_TIMER, queue, kind, { name }, at) end
    session:send("DELETE " .. OF_TIMER, queue, kind, { name })
  end

  ---@async
  function tx.due(kind, by, most)
    local sql =
      "SELECT name AS value FROM weir.timers WHERE queue = $1 AND kind = $2 AND at <= $3 ORDER BY at, name LIMIT $4"
    return column(sql, kind, by, as_limit(most))
  end

  ---@async
  function tx.first_timer(kind)
    return value_of("SELECT min(at) AS value FROM weir.timers WHERE queue = $1 AND kind = $2", kind) or math.huge
  end

  ---@async
  function tx.entries(kind, names)
    local kinds, values = {}, {}
    for position in ipairs(names) do
      kinds[position] = kind
    end
    fetch({}, kinds, names)
    for position, name in ipairs(names) do
      local bytes = known_entry(kind, name)
      values[position] = bytes and codec.decode(bytes)
    end
    return values
  end

  ---@async
  function tx.entry(kind, name) return tx.entries(kind, { name })[1] or nil end

  function tx.set_entry(kind, name, value) note_entry(kind, name, changes:set_entry(kind, name, value)) end

  function tx.clear(kind)
    entries[kind], changes.entries[kind], is_cleared[kind] = nil, nil, true
    table.insert(changes.cleared, kind)
  end

  return tx
end

return { open = open, read_ahead = read_ahead }
