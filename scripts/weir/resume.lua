-- weir.resume: opens the file in which bindings/record keeps results, and answers that code's calls.
local Codes = require "weir.resume.codes"
local Quotas = require "weir.resume.quotas"
local core = require "weir.core"
local file = require "weir.resume.file"
local sqlite = require "weir.driver.sqlite"
local support = require "weir.support"

local stderr = io.stderr

local resume = {}

local open_path ---@type string?
local journal ---@type weir.Journal
local codes ---@type weir.Codes
local quotas ---@type weir.Quotas
local overridden = false

---@async
---@param path string
function resume.open(path)
  support.path(path, "resume file")
  if overridden or path == open_path then return end
  if open_path then support.misuse(("a run has one resume file, and this one's is '%s'"):format(open_path)) end
  local settings = file.settings(path)
  settings.create = true
  local db <close> = sqlite.connect(settings)
  assert(db:begin())
  file.tidy(db)
  codes, quotas = Codes.read(db, path), Quotas.read(db)
  db:commit()
  journal = sqlite.journal(db)
  core.record_in(journal)
  open_path = path
end

---For `--resume`, which goes before what the script says.
---@async
---@param path string
function resume.override(path)
  resume.open(path)
  overridden = true
end

---@return integer
function resume.check_code(...) return codes:check(journal, ...) end

---@return weir.StoredQuota
---@return number[]
function resume.claim_quota(...) return quotas:claim(...) end

---@async
---@param of_queue weir.StoredQuota[]
---@param ... number a cost for each
function resume.store_costs(of_queue, ...)
  for position, quota in ipairs(of_queue) do
    local cost = select(position, ...)
    if cost > 0 then Quotas.store(journal, quota, cost) end
  end
  journal:commit()
end

---@param count integer
---@param format string
local function say_count(count, format)
  if count > 0 then stderr:write(support.mask(format:format(count, count == 1 and "" or "s", open_path)), "\n") end
end

function resume.close()
  local reused, damaged = journal:close()
  core.flush_stdout()
  say_count(damaged, "weir: dropped %d damaged result%s from %s, so that the work is done again")
  say_count(reused, "weir: reused %d result%s from %s")
end

return resume
