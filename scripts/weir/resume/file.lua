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
  ) WITHOUT ROWID
]]

local SCHEMA = [[
  CREATE TABLE records (
    id INTEGER PRIMARY KEY, label TEXT NOT NULL, identity BLOB NOT NULL, value BLOB NOT NULL,
    checksum INTEGER NOT NULL DEFAULT 0
  );
]] .. SINCE_FORMAT_2

local FROM_FORMAT_1 = [[
  ALTER TABLE records ADD COLUMN checksum INTEGER NOT NULL DEFAULT 0;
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

---Drops the results that were still held when their run ended, and the codes of labels that have no result left. The
---caller has begun a transaction.
---@param db weir.Connection
function file.tidy(db)
  db:change "DELETE FROM records WHERE id IN (SELECT id FROM held)"
  db:change "DELETE FROM held"
  db:change "DELETE FROM codes WHERE label NOT IN (SELECT label FROM records)"
  -- SQLite gives the ids of the last rows out again once those are gone.
  db:change "UPDATE codes SET since = (SELECT max(id) FROM records) WHERE since > (SELECT max(id) FROM records)"
end

return file
