-- One batch on PostgreSQL. It locks the queues that it uses, so batches of other queues run beside it.
local codec = require "weir.driver.codec"
local driver = require "weir.driver.postgres"
local inbox = require "weir.jobs.postgres.inbox"
local queue = require "weir.jobs.postgres.queue"
local rules = require "weir.jobs.rules.batch"
local schema = require "weir.jobs.postgres.schema"
local weir = require "weir"

-- Each statement is written for one index. The tables go from empty to huge and back, so statistics would only mislead
-- the planner. A process that is frozen inside a transaction loses its locks after ten seconds.
local SETTINGS = [[SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
  set_config('enable_sort', 'off', true), set_config('enable_hashjoin', 'off', true),
  set_config('enable_mergejoin', 'off', true), set_config('jit', 'off', true), set_config('lock_timeout', '0', true),
  set_config('plan_cache_mode', 'force_generic_plan', true), set_config('extra_float_digits', '3', true),
  set_config('idle_in_transaction_session_timeout', '10s', true),
  set_config('synchronous_commit', coalesce($1, current_setting('synchronous_commit')), true)]]

local LOCK = "SELECT pg_advisory_xact_lock($1, hashtext(md5($2::bytea)))"
local TRY_LOCK = "SELECT pg_try_advisory_xact_lock($1, hashtext(md5($2::bytea))) AS is_locked"
local LOAD_QUEUE = "SELECT id, version, state FROM weir.queues WHERE name = $1"
local CLOCK = [[SELECT extract(epoch FROM clock_timestamp())::float8 AS clock,
  last_value - (NOT is_called)::int AS last_id FROM weir.ids]]
local RECALL = "SELECT number, CASE WHEN $2 THEN replies END AS replies FROM weir.clients WHERE id = $1"
local REMEMBER = [[INSERT INTO weir.clients VALUES ($1, $2, now(), $3)
  ON CONFLICT (id) DO UPDATE SET number = $2, at = now(), replies = $3]]
local NAMES = [[WITH RECURSIVE waiting (name) AS (
    (SELECT queue FROM weir.inbox ORDER BY queue LIMIT 1)
    UNION ALL SELECT (SELECT queue FROM weir.inbox WHERE queue > waiting.name ORDER BY queue LIMIT 1)
    FROM waiting WHERE name IS NOT NULL)
  SELECT name FROM weir.queues UNION SELECT name FROM waiting WHERE name IS NOT NULL ORDER BY name]]
local NOTIFY = "SELECT pg_notify('weir_' || $1 || '_' || md5($2::bytea), $3)"

-- A notification has room for this many ids.
local MAX_ENDED = 400

---@class weir.PostgresTransaction
---@field session weir.PostgresSession
---@field last_id integer
---@field busy_queue? string one that a link has led to, and that another transaction has locked
---@field private store weir.PostgresStore
---@field private batch weir.StoreBatch
---@field private opened table<string, weir.Transaction|table>
---@field private wanted_ids integer that the batch may still need
local Transaction = {}
Transaction.__index = Transaction

---@param store weir.PostgresStore
---@param session weir.PostgresSession
---@param batch weir.StoreBatch
---@return weir.PostgresTransaction
function Transaction.new(store, session, batch)
  return setmetatable({ store = store, session = session, batch = batch, opened = {}, wanted_ids = 0 }, Transaction)
end

---@async
---@param session weir.PostgresSession
---@param cache weir.PostgresCache
function Transaction.read_ahead(session, cache)
  session:send(SETTINGS, nil)
  queue.read_ahead(session, cache)
end

---@async
---@param count integer
---@return integer[]
function Transaction:new_ids(count)
  local spare = self.store.spare_ids
  if #spare < count then
    local sql = "SELECT nextval('weir.ids') AS id FROM generate_series(1, $1)"
    for _, row in ipairs(self.session:query(sql, math.max(count, self.wanted_ids) - #spare)) do
      spare[#spare + 1], self.last_id = row.id, math.max(self.last_id, row.id)
    end
  end
  self.store.spare_ids, self.wanted_ids = table.move(spare, count + 1, #spare, 1, {}), self.wanted_ids - count
  return table.move(spare, 1, count, 1, {})
end

---@param id integer
function Transaction:skip_ids(id)
  self.session:send("SELECT setval('weir.ids', greatest($1, last_value)) FROM weir.ids", id)
  self.last_id, self.store.spare_ids = id, {}
end

---@private
---@async
---@param name string
---@param row? table
function Transaction:add_queue(name, row)
  row = row
    or self.session:query(
      "INSERT INTO weir.queues (name, state) VALUES ($1, '') RETURNING id, version, state",
      { name }
    )[1]
  local caches = self.store.caches
  self.opened[name], caches[name] = queue.open(self, row, caches[name]), nil
end

---Takes the locks, in the order of the names so that two batches cannot wait for each other, and reads what every batch
---needs. Returns the clock, the client's last batch, and the requests in the inbox.
---@private
---@async
---@param names string[]
---@return number
---@return table?
---@return weir.StoreRequest[]
function Transaction:begin(names)
  local session, client, requests = self.session, self.batch.client, {}
  session:send "BEGIN ISOLATION LEVEL READ COMMITTED"
  session:send(SETTINGS, self.store.sync == "normal" and "off" or nil)
  if client then session:send(LOCK, schema.CLIENT_LOCK, { client }) end
  for _, name in ipairs(names) do
    session:send(LOCK, schema.QUEUE_LOCK, { name })
  end
  if client then session:send(RECALL, client, self.batch.repeats or false) end
  for position = #names, 1, -1 do
    session:send(inbox.READ, { names[position] })
    session:send(LOAD_QUEUE, { names[position] })
  end
  session:send(CLOCK)
  local results = session:results()
  local facts = table.remove(results)[1]
  self.last_id = facts.last_id
  for _, name in ipairs(names) do
    self:add_queue(name, table.remove(results)[1])
    local ids = {}
    for position, row in ipairs(table.remove(results)) do
      requests[#requests + 1], ids[position] = inbox.as_request(name, row), row.id
    end
    if ids[1] then session:send(inbox.REMOVE, { name }, driver.array(ids)) end
  end
  return facts.clock, client and table.remove(results)[1], requests
end

---Reads, in one round trip, the jobs and entries that the requests name.
---@private
---@async
function Transaction:prefetch()
  local wanted, takers = {}, {}
  for _, request in ipairs(self.batch.requests) do
    local own = wanted[request.queue] or { ids = {}, kinds = {}, names = {} }
    if request.queue then wanted[request.queue] = own end
    if request.op == "claim" then
      own.kinds[#own.kinds + 1], own.names[#own.kinds + 1] = "worker", request.worker
    end
    for _, job in ipairs(request.reports or { request }) do
      own.ids[#own.ids + 1] = job.id
    end
    self.wanted_ids = self.wanted_ids + #(request.jobs or "")
  end
  for name, own in pairs(wanted) do
    takers[#takers + 1] = self.opened[name].prefetch(own.ids, own.kinds, own.names)
  end
  local results = takers[1] and self.session:results()
  for position = #takers, 1, -1 do
    takers[position](results)
  end
end

---A queue that a link leads to is locked out of order, so the batch must not wait for it.
---@private
---@async
---@param name string
---@return weir.Transaction
function Transaction:open(name)
  if self.opened[name] then return self.opened[name] end
  self.session:send(TRY_LOCK, schema.QUEUE_LOCK, { name })
  self.session:send(LOAD_QUEUE, { name })
  local results = self.session:results()
  if not results[#results - 1][1].is_locked then
    self.busy_queue = name
    error "a queue is busy"
  end
  self:add_queue(name, results[#results][1])
  return self.opened[name]
end

---@private
---@param changes table<string, weir.QueueChange>
function Transaction:notify(changes)
  local sender = self.batch.client
  for name, change in pairs(changes) do
    if change.work or change.stop or change.empty or change.signal then
      local news =
        { sender = sender, work = change.work, stop = change.stop, empty = change.empty, signal = change.signal }
      self.session:send(NOTIFY, "work", { name }, weir.json.encode(news))
    end
    if change.ended or change.room then
      local news = { sender = sender, ended = change.ended, room = change.room }
      self.session:send(NOTIFY, "ends", { name }, #(change.ended or "") <= MAX_ENDED and weir.json.encode(news) or "")
    end
  end
end

---Adds what the requests from the inbox have changed. There may be more of those, so they count as chores.
---@param changes table<string, weir.QueueChange>
---@param earlier table<string, weir.QueueChange>
---@param requests weir.StoreRequest[]
local function merge(changes, earlier, requests)
  for name, change in pairs(earlier) do
    local all, ended = changes[name] or {}, change.ended or {}
    for flag, value in pairs(change) do
      all[flag] = all[flag] or value
    end
    if all.ended and all.ended ~= ended then table.move(ended, 1, #ended, #all.ended + 1, all.ended) end
    changes[name] = all
  end
  for _, request in ipairs(requests) do
    changes[request.queue] = changes[request.queue] or {}
    changes[request.queue].has_more = true
  end
end

---@async
---@param names string[] of the queues to lock, sorted
---@return weir.StoreAnswer?
function Transaction:run(names)
  local session, batch = self.session, self.batch
  local clock, last_batch, from_inbox = self:begin(names)
  local storage = { clock = clock, now = clock }
  function storage.open(name) return self:open(name) end ---@diagnostic disable-line: await-in-sync
  function storage.remember(client, number, replies)
    session:send(REMEMBER, client, number, { codec.seal("reply", replies) })
  end
  function storage.recall()
    return last_batch and last_batch.number, last_batch and last_batch.replies and codec.decode(last_batch.replies)
  end
  ---@async
  function storage.names()
    local list = {}
    for position, row in ipairs(session:query(NAMES)) do
      list[position] = row.name
    end
    return list
  end
  self:prefetch()
  local first =
    { requests = from_inbox, now = batch.now, asked_at = batch.asked_at, stall = batch.stall, memos = batch.memos }
  local earlier = from_inbox[1] and rules.apply(storage, first)
  local answer = rules.apply(storage, batch)
  if not answer then
    session:query "ROLLBACK"
    return nil
  end
  if earlier then merge(answer.changes, earlier.changes, from_inbox) end
  local caches = {}
  for name, tx in pairs(self.opened) do
    caches[name] = tx.flush()
  end
  self:notify(answer.changes)
  session:query "COMMIT"
  for name, cache in pairs(caches) do
    self.store.caches[name] = cache
  end
  return answer
end

return Transaction
