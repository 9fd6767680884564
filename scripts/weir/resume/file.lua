-- The format of a resume file. docs/formats.md describes it.
local core = require "weir.core"

local file = {}

local SINCE_FORMAT_2 = [[
  CREATE TABLE held (id INTEGER PRIMARY KEY, outer_id INTEGER NOT NULL);
  CREATE TABLE codes (
    label TEXT NOT NULL, fingerprint INTEGER NOT NULL, since INTEGER NOT NULL, PRIMARY KEY (label, fingerprint)
  ) WITHOUT ROWID;
  CREATE TABLE spends (
    quota TEXT NOT NULL, slice INTEGER NOT NULL, expires REAL NOT NULL, cost REAL NOT NULL, PRIMARY KEY (quota, slice)
  ) WITHOUT ROWID;
  CREATE TABLE written (
    record_id INTEGER NOT NULL, position INTEGER NOT NULL, inner_id INTEGER,
    reach INTEGER, writer TEXT, row BLOB, checksum INTEGER, PRIMARY KEY (record_id, position)
  ) WITHOUT ROWID;
  CREATE TABLE nodes (output TEXT PRIMARY KEY, value BLOB NOT NULL)
]]

local SCHEMA = [[
  CREATE TABLE records (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, identity BLOB NOT NULL, value BLOB NOT NULL,
    checksum INTEGER NOT NULL DEFAULT 0, record_id INTEGER NOT NULL DEFAULT 0
  );
]] .. SINCE_FORMAT_2

local FROM_FORMAT_1 = [[
  ALTER TABLE records ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
  ALTER TABLE records ADD COLUMN record_id INTEGER NOT NULL DEFAULT 0;
  UPDATE records SET checksum = checksum(identity, value);
]] .. SINCE_FORMAT_2

---@param path string
---@return weir.DatabaseSettings
function file.settings(path)
  return {
    path = path,
    what = "a resume file",
    application_id = 0x77656952, -- "weiR"
    version = 2,
    schema = SCHEMA,
    migrations = { FROM_FORMAT_1 },
    exclusive = true,
    full_sync = core.full_sync,
  }
end

---Drops the results that were still held when their run ended, and the codes and rows that no result has left. The
---caller has begun a transaction.
---@param db weir.Connection
---@return integer last_record_id
function file.tidy(db)
  db:change "DELETE FROM records WHERE id IN (SELECT id FROM held)"
  db:change "DELETE FROM held"
  db:change "DELETE FROM codes WHERE label NOT IN (SELECT label FROM records)"
  -- SQLite gives the ids of the last rows out again once those are gone.
  db:change "UPDATE codes SET since = (SELECT max(id) FROM records) WHERE since > (SELECT max(id) FROM records)"
  db:change [[
    WITH RECURSIVE live (id) AS (
      SELECT record_id FROM records WHERE record_id > 0
      UNION SELECT inner_id FROM written JOIN live ON record_id = live.id WHERE inner_id > 0
    ) DELETE FROM written WHERE record_id NOT IN live]]
  return db:first [[SELECT max(
    (SELECT coalesce(max(record_id), 0) FROM records),
    (SELECT coalesce(max(max(record_id, coalesce(inner_id, 0))), 0) FROM written))]]
end

return file
