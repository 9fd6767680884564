-- How a failed job's error is stored, and read back.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local rules = require "weir.jobs.rules"

local outcome = {}

---@param kind string
---@param message string
---@return table
function outcome.error(kind, message) return setmetatable({ kind = kind, message = message }, core.error_metatable) end

---An error that cannot be stored as it is keeps its plain fields, or at least its text.
---@param err any
---@param traceback? string
---@return string
function outcome.encode_failure(err, traceback)
  local storable, bytes = pcall(codec.store, "error", err, traceback)
  if storable then return bytes end
  local text = core.error_text(err):sub(1, rules.SMALL)
  if type(err) ~= "table" then return codec.store("error", text, traceback) end
  local kept = outcome.error("failed", text)
  for key, value in next, err do
    if key ~= "message" and pcall(codec.store, "error", { [key] = value }) then kept[key] = value end
  end
  return codec.store("error", kept, traceback)
end

---@param record weir.JobRecord that has failed, now or in an earlier attempt
---@return any err
---@return string? traceback
function outcome.decode_failure(record)
  if record.outcome then return codec.decode(record.outcome) end
  return outcome.error("failed", ("its worker died or froze %d times while running it"):format(rules.MOST_LOSSES)), nil
end

return outcome
