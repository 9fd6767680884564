-- The job store on SQLite: a weir.Backend. The requests of one call share a transaction.
local Line = require "weir.jobs.sqlite.line"
local driver = require "weir.driver.sqlite"
local operations = require "weir.jobs.sqlite.operations"
local support = require "weir.support"
local weir = require "weir"

-- docs/formats.md explains the columns. 9e999 is infinity.
local SCHEMA = [[
  CREATE TABLE queues (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE,
    slots NOT NULL DEFAULT 9e999, rate NOT NULL DEFAULT 9e999, key_limit NOT NULL DEFAULT 9e999,
    capacity NOT NULL DEFAULT 9e999, keep NOT NULL DEFAULT 604800, paused NOT NULL DEFAULT 0,
    next_start NOT NULL DEFAULT 0, held_until NOT NULL DEFAULT 0, last_turn NOT NULL DEFAULT 0,
    waiting NOT NULL DEFAULT 0, running NOT NULL DEFAULT 0, done NOT NULL DEFAULT 0, failed NOT NULL DEFAULT 0,
    cancelled NOT NULL DEFAULT 0, retried NOT NULL DEFAULT 0, bytes NOT NULL DEFAULT 0);
  CREATE TABLE workers (id INTEGER PRIMARY KEY AUTOINCREMENT, queue INTEGER NOT NULL, expires REAL NOT NULL);
  CREATE TABLE holds (queue INTEGER, key TEXT, ends REAL NOT NULL, PRIMARY KEY (queue, key)) WITHOUT ROWID;
  CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, queue INTEGER NOT NULL, state TEXT NOT NULL,
    priority INTEGER NOT NULL, rank INTEGER NOT NULL, turn INTEGER NOT NULL,
    at REAL, worker INTEGER, key TEXT, uniq TEXT,
    step INTEGER NOT NULL DEFAULT 1, attempts INTEGER NOT NULL DEFAULT 0, failures INTEGER NOT NULL DEFAULT 0,
    losses INTEGER NOT NULL DEFAULT 0, pushed REAL NOT NULL,
    name TEXT NOT NULL, plan BLOB NOT NULL, arguments BLOB NOT NULL, outcome BLOB);
  CREATE INDEX by_end ON holds (queue, ends);
  CREATE INDEX by_turn ON jobs (queue, rank, turn) WHERE state = 'ready';
  CREATE INDEX by_key ON jobs (queue, key, rank, turn) WHERE key NOT NULL AND state IN ('ready', 'parked');
  CREATE INDEX by_worker ON jobs (worker, state) WHERE worker NOT NULL;
  CREATE INDEX by_busy_key ON jobs (queue, key) WHERE key NOT NULL AND worker NOT NULL;
  CREATE INDEX by_time ON jobs (queue, state, at) WHERE at NOT NULL;
  CREATE UNIQUE INDEX by_uniq ON jobs (queue, uniq) WHERE uniq NOT NULL;
]]

-- Seconds. While the file is locked nobody can renew a lease, so after a stall all get a moment to do it. The stall may
-- be this process's own, if it was frozen.
local STALL, AMNESTY = 0.1, 0.5

-- Seconds. Until then a lock is just another process at work, and nothing to speak of.
local LONG_LOCK = 1

---@class weir.SqliteStore: weir.Backend
---@field private path string
---@field private db weir.Connection
---@field private amnesty_ends number
---@field private locked_since? number
local Store = {}
Store.__index = Store

---@param path string
---@param options { create: boolean, full_sync: boolean }
---@return weir.Backend
function Store.open(path, options)
  local db = driver.connect {
    path = path,
    what = "a job store",
    application_id = 0x7765694A, -- "weiJ"
    version = 1,
    schema = SCHEMA,
    create = options.create,
    full_sync = options.full_sync,
  }
  return setmetatable({ path = path, db = db, amnesty_ends = 0 }, Store)
end

---@param db weir.Connection
---@return string[]
local function queue_names(db)
  local names = db:rows "SELECT name FROM queues ORDER BY name"
  for i, row in ipairs(names) do
    names[i] = row.name
  end
  return names
end

---@private
---@param requests weir.StoreRequest[]
---@param now? number
---@return any[]
function Store:transact(requests, now)
  local lines, replies, clock = {}, {}, weir.time()
  local may_reap = weir.now() >= self.amnesty_ends
  for i, request in ipairs(requests) do
    local name = request[2]
    if name and not lines[name] then lines[name] = Line.load(self.db, name, now or clock, clock) end
    replies[i] = not name and queue_names(self.db) or operations.run(request, lines[name], may_reap)
  end
  for _, line in pairs(lines) do
    line:save()
  end
  self.db:commit()
  return replies
end

---@param requests weir.StoreRequest[]
---@param now? number
---@return any[]? replies
---@return string? away
function Store:apply(requests, now)
  local began = weir.now()
  local begun, reason = self.db:begin()
  if not begun or weir.now() - began > STALL then self.amnesty_ends = weir.now() + AMNESTY end
  self.locked_since = not begun and (self.locked_since or began) or nil
  if not begun then return nil, weir.now() - self.locked_since > LONG_LOCK and reason or nil end
  local ok, replies = pcall(self.transact, self, requests, now)
  if weir.now() - began > STALL then self.amnesty_ends = weir.now() + AMNESTY end
  if ok then return replies, nil end
  self.db:roll_back()
  if type(replies) == "table" or replies == "not enough memory" then error(replies, 0) end
  -- SQLite lets any column hold anything.
  return support.raise(
    "parse",
    ("cannot use '%s': it is damaged (%s)"):format(self.path, replies),
    { path = self.path }
  )
end

return Store
