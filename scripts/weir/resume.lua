-- weir.resume: opens the file in which bindings/task/record.c keeps results.
local core = require "weir.core"
local sqlite = require "weir.driver.sqlite"
local support = require "weir.support"

local resume = {}

---@param path string
---@return weir.DatabaseSettings
function resume.settings(path)
  return {
    path = path,
    what = "a resume file",
    application_id = 0x77656952, -- "weiR"
    version = 1,
    schema = [[
      CREATE TABLE records (id INTEGER PRIMARY KEY, label TEXT NOT NULL, identity BLOB NOT NULL, value BLOB NOT NULL)
    ]],
    exclusive = true,
    full_sync = core.full_sync,
  }
end

---@type string?
local open_path
local overridden = false

---@async
---@param path string
function resume.open(path)
  support.path(path, "resume file")
  if overridden or path == open_path then return end
  if open_path then support.misuse(("a run has one resume file, and this one's is '%s'"):format(open_path)) end
  local settings = resume.settings(path)
  settings.create = true
  core.record_in(sqlite.journal(settings))
  open_path = path
end

---For `--resume`, which goes before what the script says.
---@async
---@param path string
function resume.override(path)
  resume.open(path)
  overridden = true
end

return resume
