-- How a failed job's error is stored, and read back.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local present = require "weir.common.present"
local support = require "weir.support"

local outcome = {}

---@param kind string
---@param message string
---@return table
function outcome.error(kind, message) return setmetatable({ kind = kind, message = message }, core.error_metatable) end

---An error that cannot be stored as it is keeps its plain fields, or at least its text.
---@param err any
---@param traceback? string
---@return string
local function encode(err, traceback)
  local storable, bytes = pcall(codec.seal, "error", err, traceback)
  if storable then return bytes end
  local text = core.error_text(err):sub(1, limits.SMALL)
  if type(err) ~= "table" then return codec.seal("error", text, traceback) end
  local kept = outcome.error("failed", text)
  for key, value in next, err do
    if key ~= "message" and pcall(codec.seal, "error", { [key] = value }) then kept[key] = value end
  end
  return codec.seal("error", kept, traceback)
end

---A copy with its secrets masked. The value must be one that can be stored, which rules out cycles.
---@param value any
---@return any
local function masked(value)
  if type(value) == "string" then return support.mask(value) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, entry in next, value do
    copy[masked(key)] = present.is_secret_entry(value, key) and present.MASK or masked(entry)
  end
  return setmetatable(copy, debug.getmetatable(value))
end

---@param err any
---@param traceback? string
---@return string bytes with secrets masked
function outcome.encode_failure(err, traceback)
  local storable = codec.decode(encode(err, traceback))
  return encode(masked(storable), masked(traceback))
end

---@return table
function outcome.lost_too_often()
  return outcome.error("failed", ("its worker died or froze %d times while running it"):format(limits.MAX_LOSSES))
end

---@param record { outcome: string? } of a job that has failed, now or in an earlier attempt
---@return any err
---@return string? traceback
function outcome.decode_failure(record)
  local bytes = record.outcome or ""
  if bytes == "" then return outcome.lost_too_often(), nil end
  if bytes:sub(1, #limits.SKIPPED) ~= limits.SKIPPED then return codec.decode(bytes) end
  local cause = outcome.decode_failure { outcome = bytes:sub(#limits.SKIPPED + 1) }
  local err = outcome.error("skipped", "skipped, since a job that it needs has failed: " .. core.error_text(cause))
  err.cause = cause
  return err, nil
end

return outcome
