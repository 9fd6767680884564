-- The tables of a job store on SQLite. docs/formats.md explains them. 9e999 is infinity.
--
-- A new store is made in format 1 and migrated, so that there is one way to each table.
local FORMAT_1 = [[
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

-- Every transaction of format 1 begins by reading `queues`. Without that table, a process of that format which still
-- has the file open fails, and changes nothing. Its leases keep the time that they had left.
local FROM_FORMAT_1 = [[
  ALTER TABLE queues RENAME TO queue_states;
  ALTER TABLE queue_states ADD COLUMN ends NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN last_end NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN next_due NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN next_expiry NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN first_end NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN lease_time NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN last_clock;
  ALTER TABLE queue_states ADD COLUMN delayed NOT NULL DEFAULT 0;
  ALTER TABLE queue_states ADD COLUMN more BLOB;
  UPDATE queue_states SET delayed = (
    SELECT count(*) FROM jobs WHERE queue = queue_states.id AND state = 'delayed' AND at NOT NULL);
  CREATE TABLE timers (
    queue INTEGER, kind TEXT, name TEXT, at REAL NOT NULL, PRIMARY KEY (queue, kind, name)) WITHOUT ROWID;
  CREATE INDEX by_due ON timers (queue, kind, at);
  CREATE TABLE entries (
    queue INTEGER, kind TEXT, name TEXT, value BLOB NOT NULL, PRIMARY KEY (queue, kind, name)) WITHOUT ROWID;
  INSERT INTO timers SELECT queue, 'hold', key, ends FROM holds;
  INSERT INTO timers SELECT queue, 'lease', 'w' || id, expires - (julianday() - 2440587.5) * 86400 FROM workers;
  DROP TABLE holds;
  DROP TABLE workers;
  ALTER TABLE jobs ADD COLUMN token INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE jobs ADD COLUMN since REAL;
  ALTER TABLE jobs ADD COLUMN lane TEXT NOT NULL DEFAULT '';
  ALTER TABLE jobs ADD COLUMN holds_key INTEGER;
  ALTER TABLE jobs ADD COLUMN key_rank;
  ALTER TABLE jobs ADD COLUMN fair_turn INTEGER;
  ALTER TABLE jobs ADD COLUMN continues INTEGER;
  ALTER TABLE jobs ADD COLUMN has_details INTEGER;
  UPDATE jobs SET token = random() >> 12 & 0xfffffffffffff, since = pushed;
  UPDATE jobs SET worker = 'w' || worker, holds_key = iif(key NOT NULL, 1, NULL) WHERE worker NOT NULL;
  DROP INDEX by_turn;
  DROP INDEX by_key;
  DROP INDEX by_worker;
  DROP INDEX by_busy_key;
  CREATE INDEX by_turn ON jobs (queue, lane, rank, ifnull(fair_turn, turn)) WHERE state = 'ready';
  CREATE INDEX by_key ON jobs (queue, key, ifnull(key_rank, rank), turn)
    WHERE key NOT NULL AND state IN ('ready', 'parked');
  CREATE INDEX by_since ON jobs (queue, since) WHERE state IN ('ready', 'parked');
  CREATE INDEX by_worker ON jobs (worker) WHERE worker NOT NULL;
  CREATE INDEX by_held_key ON jobs (queue, key) WHERE holds_key;
]]

return {
  what = "a job store",
  application_id = 0x7765694A, -- "weiJ"
  version = 2,
  schema = FORMAT_1 .. FROM_FORMAT_1,
  migrations = { FROM_FORMAT_1 },
}
