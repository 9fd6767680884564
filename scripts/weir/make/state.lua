-- Where each node's last success is recorded: in .weir, or in the resume file. docs/formats.md describes both.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local driver = require "weir.driver.stamp"
local present = require "weir.common.present"
local sqlite = require "weir.driver.sqlite"
local system = require "weir.fs.system"
local weir = require "weir"

local DIRECTORY = ".weir"
local PATH = DIRECTORY .. "/state.db"
local POLL_SECONDS = 0.05

local stderr = io.stderr

---Each list of files has its paths joined by NUL, and its stamps and its digests one after another.
---@class weir.NodeRecord
---@field code string
---@field params string
---@field arguments string
---@field inputs string
---@field input_stamps string
---@field input_digests string
---@field outputs string
---@field output_stamps string
---@field output_digests string
---@field result any

---@class weir.NodeState
---@field path string
---@field private db? weir.Connection nil if nothing is recorded, and nothing will be
---@field private journal? weir.Journal of the resume file, which does all writing to that
---@field private is_read_only boolean
---@field private locks? weir.ByteLocks
---@field private has_waited? boolean
local State = {}
State.__index = State

---@param value any
local function close(value) local _ <close> = value end

function State:__close()
  close(self.locks)
  close(self.db)
end

---@private
function State:connect()
  self.db = sqlite.connect {
    path = PATH,
    what = "a state file",
    application_id = 0x77656947, -- "weiG"
    version = 1,
    schema = "CREATE TABLE nodes (output TEXT PRIMARY KEY, value BLOB NOT NULL)",
    create = not self.is_read_only,
    read_only = self.is_read_only,
    full_sync = core.full_sync,
  }
end

---All that .weir holds can be made again, so a damaged file is replaced. Any other error is raised.
---@private
---@param err any
function State:recover(err)
  local is_damage = type(err) == "table" and err.kind == "parse" and not err.message:find "from a newer weir"
  if self.journal or not is_damage then error(err, 0) end
  close(self.db)
  self.db = nil
  stderr:write(("weir: %s; so no node counts as up to date\n"):format(present.line(err.message)))
  if self.is_read_only then return end
  for _, ending in ipairs { "-wal", "-shm", "" } do
    os.remove(PATH .. ending)
  end
  self:connect()
end

---@async
---@param is_read_only boolean
---@return weir.NodeState
function State.open(is_read_only)
  local self = setmetatable({ path = PATH, is_read_only = is_read_only }, State)
  if core.is_resuming() then
    local journal, path = require("weir.resume").current()
    ---@cast path string
    local settings = require("weir.resume.file").settings(path)
    settings.read_only, settings.exclusive = true, false
    self.journal, self.path, self.db = journal, path, sqlite.connect(settings)
    return self
  end
  if not system.unless_missing("examine", PATH, require("weir.driver.fs").stat(PATH)) then
    if is_read_only then return self end
    weir.fs.mkdir(DIRECTORY)
    local ignored <close> = io.open(DIRECTORY .. "/.gitignore", "a")
    if ignored and ignored:seek "end" == 0 then ignored:write "*\n" end
  end
  local ok, err = pcall(self.connect, self)
  if not ok then self:recover(err) end
  return self
end

local Reading = { __close = function(self) return self.state.db and self.state.db:roll_back() end }

---Until the value is closed, all reads share one transaction, which is far quicker. Nothing may be written meanwhile.
---@return table
function State:reading()
  if self.db then self.db:change "BEGIN" end
  return setmetatable({ state = self }, Reading)
end

---Nil also if the record is damaged.
---@param key string
---@return weir.NodeRecord?
function State:find(key)
  local db = self.db
  if not db then return nil end
  local ok, value = pcall(db.first, db, "SELECT value FROM nodes WHERE output = ?", key)
  if not ok then return self:recover(value) end
  if not value then return nil end
  local is_sound, record = pcall(codec.decode, value)
  if not is_sound and type(record) ~= "table" then error(record, 0) end
  return is_sound and type(record) == "table" and record or nil
end

---@async
---@param db weir.Connection
---@param sql string
local function change(db, sql, ...)
  while not db:begin() do
    weir.sleep(POLL_SECONDS)
  end
  local _ <close> = setmetatable({ state = { db = db } }, Reading)
  db:change(sql, ...)
  db:commit()
end

---@private
---@async
---@param sql string
function State:write(sql, ...)
  if self.journal then
    self.journal:post(sql, ...)
    return self.journal:commit()
  end
  local ok, err = pcall(change, self.db, sql, ...)
  if ok then return end
  self:recover(err)
  change(self.db, sql, ...)
end

---@async
---@param key string
---@param record weir.NodeRecord
function State:keep(key, record)
  self:write("INSERT OR REPLACE INTO nodes VALUES (?, CAST(? AS BLOB))", key, codec.seal("record", record))
end

---@async
---@param key string
function State:forget(key) self:write("DELETE FROM nodes WHERE output = ?", key) end

local Lock = { __close = function(self) self.locks:release(self.offset) end }

---Waits until no other run is making the output, and keeps the others from that until the value is closed.
---@async
---@param key string
---@return table
function State:lock(key)
  local path = self.journal and self.path .. "-lock" or DIRECTORY .. "/locks"
  self.locks = self.locks or system.must("open", path, driver.locks(path))
  local lock = setmetatable({ locks = self.locks, offset = sqlite.hash(key) >> 2 }, Lock)
  while not system.must("lock", path, self.locks:take(lock.offset)) do
    if not self.has_waited then
      stderr:write(("weir: waiting for another run to make '%s'\n"):format(present.line(key)))
    end
    self.has_waited = true
    weir.sleep(POLL_SECONDS)
  end
  return lock
end

return State
