-- What a transaction has changed in one queue and has yet to send. Each kind of change goes as one statement with an
-- array for each column, which costs the server far less than a statement for each row.
local codec = require "weir.driver.codec"
local driver = require "weir.driver.postgres"

local array = driver.array

-- Each is a field of a job and its type. The column has the same name, but for `unique`.
local CHANGING = [[id bigint, state text, rank bigint, turn bigint, key_rank float8, fair_turn bigint, lane bytea,
  since float8, at float8, worker text, unique bytea, attempts integer, failures integer, losses integer,
  holds_key boolean, continues boolean, has_details boolean]]
local NEW = [[id bigint, token bigint, state text, priority integer, rank bigint, turn bigint, key_rank float8,
  pushed float8, since float8, at float8, key bytea, unique bytea, has_details boolean, head bytea, arguments bytea]]

---@param fields string
---@return { name: string, is_bytes: boolean }[]
---@return string columns
---@return string arrays as parameters from $2 on
local function describe(fields)
  local list, columns, arrays = {}, {}, {}
  for name, type_name in fields:gmatch "([%w_]+) (%w+)" do
    table.insert(list, { name = name, is_bytes = type_name == "bytea" })
    columns[#list], arrays[#list] = name == "unique" and "uniq" or name, ("$%d::%s[]"):format(#list + 1, type_name)
  end
  return list, table.concat(columns, ", "), table.concat(arrays, ", ")
end

local NEW_FIELDS, NEW_COLUMNS, NEW_ARRAYS = describe(NEW)
local FIELDS, COLUMNS, ARRAYS = describe(CHANGING)

local INSERT = ("INSERT INTO weir.jobs (queue, %s) SELECT $1, * FROM unnest(%s)"):format(NEW_COLUMNS, NEW_ARRAYS)
-- Each row is looked up by a subquery. With a join, the planner might walk the whole table if it was once small.
local UPDATE = ([[UPDATE weir.jobs j SET (%s) = (%s),
    outcome = CASE WHEN u.sets_outcome THEN u.outcome ELSE j.outcome END
  FROM (SELECT *, (SELECT ctid FROM weir.jobs WHERE id = given.id AND queue = $1) AS place
    FROM unnest(%s, $%d::boolean[], $%d::bytea[]) AS given (%s, sets_outcome, outcome) OFFSET 0) u
  WHERE j.ctid = u.place]]):format(
  COLUMNS:gsub("^id, ", ""),
  COLUMNS:gsub("^id, ", ""):gsub("[%w_]+", "u.%0"),
  ARRAYS,
  #FIELDS + 2,
  #FIELDS + 3,
  COLUMNS
)
-- These two have few arrays, since the server parses each element as text.
local INSERT_RUN =
  [[INSERT INTO weir.jobs (queue, id, token, state, priority, rank, turn, pushed, since, head, arguments)
  SELECT $1, id, $2, 'ready', 0, 0, $3::bigint + position - 1, $4, $4, $5, arguments
  FROM unnest($6::bigint[], $7::bytea[]) WITH ORDINALITY AS given (id, arguments, position)]]
local START = [[UPDATE weir.jobs SET state = 'running', lane = NULL, worker = $1, attempts = $2, holds_key = $3
  WHERE id = ANY ($4::bigint[])]]
local REMOVE = "DELETE FROM weir.jobs WHERE id = ANY ($1::bigint[])"

local SET_ENTRIES = [[INSERT INTO weir.entries SELECT $1, * FROM unnest($2::text[], $3::bytea[], $4::bytea[])
  ON CONFLICT (queue, kind, sha256(name)) DO UPDATE SET value = excluded.value]]
local REMOVE_ENTRIES = [[DELETE FROM weir.entries WHERE ctid = ANY (ARRAY(
  SELECT (SELECT ctid FROM weir.entries WHERE queue = $1 AND kind = u.kind AND sha256(name) = sha256(u.name))
  FROM unnest($2::text[], $3::bytea[]) AS u (kind, name)))]]
local CLEAR = "DELETE FROM weir.entries WHERE queue = $1 AND kind = ANY ($2::text[])"

-- Each group of started jobs is a statement. Jobs that fit in none of this many go with the updates of whole rows.
local MAX_GROUPS = 4

---@alias weir.StartedGroup { [integer]: integer, worker: string, attempts: integer, holds_key: boolean? }

---@class weir.PostgresChanges
---@field inserted weir.JobRow[]
---@field runs weir.JobRow[][] of plain jobs to insert
---@field started weir.StartedGroup[] the ids of jobs that have changed alike, before any of `updated`
---@field updated table<integer, weir.JobRow> by id
---@field outcomes table<integer, string|false> by id, of jobs that are in `updated`
---@field removed integer[]
---@field entries table<string, table<string, string|false>> by kind and name
---@field has_sent? true
---@field cleared string[] kinds, before any of `entries`
local Changes = {}
Changes.__index = Changes

---@return weir.PostgresChanges
function Changes.new()
  local self = { inserted = {}, runs = {}, started = {}, updated = {}, outcomes = {}, removed = {} }
  self.entries, self.cleared = {}, {}
  return setmetatable(self, Changes)
end

---@param job weir.JobRow
function Changes:start(job)
  if self.updated[job.id] then
    self.updated[job.id] = job -- whole rows are sent after the groups
    return
  end
  for _, group in ipairs(self.started) do
    if group.worker == job.worker and group.attempts == job.attempts and group.holds_key == job.holds_key then
      group[#group + 1] = job.id
      return
    end
  end
  if #self.started == MAX_GROUPS then
    self.updated[job.id] = job
  else
    table.insert(self.started, { job.id, worker = job.worker, attempts = job.attempts, holds_key = job.holds_key })
  end
end

---@param jobs weir.JobRow[]
---@param fields { name: string, is_bytes: boolean }[]
---@return string[]
local function as_arrays(jobs, fields)
  local arrays, values = {}, {}
  for position, field in ipairs(fields) do
    local name, is_empty = field.name, true
    for row = 1, #jobs do
      local value = jobs[row][name] or false
      values[row], is_empty = value, is_empty and not value
    end
    arrays[position] = is_empty and "{}" or array(values, field.is_bytes, false) -- unnest fills it up with nulls
  end
  return arrays
end

---@param session weir.PostgresSession
---@param queue integer
---@param jobs weir.JobRow[]
local function send_run(session, queue, jobs)
  local first, ids, arguments = jobs[1], {}, {}
  for position = 1, #jobs do
    ids[position], arguments[position] = jobs[position].id, jobs[position].arguments
  end
  session:send(
    INSERT_RUN,
    queue,
    first.token,
    first.turn,
    first.pushed,
    { first.head },
    array(ids),
    array(arguments, true)
  )
end

---@param session weir.PostgresSession
---@param queue integer
function Changes:send_jobs(session, queue)
  if not (self.inserted[1] or self.runs[1] or self.started[1] or next(self.updated) or self.removed[1]) then return end
  self.has_sent = true
  for _, jobs in ipairs(self.runs) do
    send_run(session, queue, jobs)
  end
  if self.inserted[1] then session:send(INSERT, queue, table.unpack(as_arrays(self.inserted, NEW_FIELDS))) end
  for _, group in ipairs(self.started) do
    session:send(START, group.worker, group.attempts, group.holds_key, array(group))
  end
  if next(self.updated) then
    local jobs, sets, outcomes = {}, {}, {}
    for id, job in pairs(self.updated) do
      local row = #jobs + 1
      jobs[row], sets[row], outcomes[row] = job, self.outcomes[id] ~= nil, self.outcomes[id] or false
    end
    local arrays = as_arrays(jobs, FIELDS)
    arrays[#FIELDS + 1], arrays[#FIELDS + 2] = array(sets, false, false), array(outcomes, true, false)
    session:send(UPDATE, queue, table.unpack(arrays))
  end
  if self.removed[1] then session:send(REMOVE, array(self.removed)) end
  self.inserted, self.runs, self.started, self.updated, self.outcomes, self.removed = {}, {}, {}, {}, {}, {}
end

---@param session weir.PostgresSession
---@param queue integer
function Changes:send_entries(session, queue)
  if not (self.cleared[1] or next(self.entries)) then return end
  self.has_sent = true
  if self.cleared[1] then session:send(CLEAR, queue, array(self.cleared)) end
  local set, removed = { kinds = {}, names = {}, values = {} }, { kinds = {}, names = {}, values = {} }
  for kind, by_name in pairs(self.entries) do
    for name, bytes in pairs(by_name) do
      local lists = bytes and set or removed
      local row = #lists.kinds + 1
      lists.kinds[row], lists.names[row], lists.values[row] = kind, name, bytes
    end
  end
  if set.kinds[1] then
    session:send(SET_ENTRIES, queue, array(set.kinds), array(set.names, true), array(set.values, true))
  end
  if removed.kinds[1] then session:send(REMOVE_ENTRIES, queue, array(removed.kinds), array(removed.names, true)) end
  self.entries, self.cleared = {}, {}
end

---@param kind string
---@param name string
---@param value? table
---@return string|false bytes
function Changes:set_entry(kind, name, value)
  self.entries[kind] = self.entries[kind] or {}
  self.entries[kind][name] = value and codec.seal(kind, value) or false
  return self.entries[kind][name]
end

return Changes
