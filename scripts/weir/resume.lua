-- weir.resume: opens the file in which bindings/record keeps results, and answers that code's calls.
local Codes = require "weir.resume.codes"
local Quotas = require "weir.resume.quotas"
local Rows = require "weir.resume.rows"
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
local rows ---@type weir.KeptRows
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
  local last_record_id = file.tidy(db)
  codes, quotas = Codes.read(db, path), Quotas.read(db)
  db:commit()
  journal = sqlite.journal(db)
  rows = Rows.new(journal, path)
  core.record_in(journal, last_record_id)
  open_path = path
end

---For `--resume`, which goes before what the script says.
---@async
---@param path string
function resume.override(path)
  resume.open(path)
  overridden = true
end

---The run's resume file, if it has one.
---@return weir.Journal?
---@return string? path
function resume.current() return journal, open_path end

---@return integer
function resume.check_code(...) return codes:check(journal, ...) end

---@return weir.StoredQuota
---@return number[]
function resume.claim_quota(...) return quotas:claim(...) end

---@async
---@param of_queue weir.StoredQuota[]
---@param age number seconds since the start
---@param ... number a cost for each
function resume.store_costs(of_queue, age, ...)
  for position, quota in ipairs(of_queue) do
    local cost = select(position, ...)
    if cost > 0 then Quotas.store(journal, quota, age, cost) end
  end
  journal:commit()
end

function resume.store_change(...) Quotas.store(journal, ...) end

function resume.keep_row(...) rows:add(...) end

---@async
function resume.pace_rows() rows:pace() end

function resume.link_rows(...) rows:link(...) end

---@async
---@param label string
---@param record_id integer of the result that is reused
---@param outer_id integer of the running work, or 0
---@param are_written boolean by an earlier attempt
function resume.reuse_rows(label, record_id, outer_id, are_written)
  if outer_id > 0 then rows:link(outer_id, record_id, are_written) end
  if not are_written then rows:write_again(label, record_id) end
end

---@param count integer
---@param format string
local function say_count(count, format)
  if count > 0 then stderr:write(support.mask(format:format(count, count == 1 and "" or "s", open_path)), "\n") end
end

function resume.close()
  rows:close()
  local reused, damaged = journal:close()
  core.flush_stdout()
  say_count(damaged, "weir: dropped %d damaged result%s from %s, so that the work is done again")
  say_count(reused, "weir: reused %d result%s from %s")
end

return resume
