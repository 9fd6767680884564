-- Traces the error that ends an attempt back to the failures of steps.
local core = require "weir.core"

-- An error is the script's own value, and may be its own cause.
local MAX_CAUSES = 1000

local causes = {}

---The error and all that it wraps, as the error of a `map` or a `graph` does.
---@param err any
---@return any[]
function causes.list(err)
  local list, position = { err }, 1
  while list[position] ~= nil and #list < MAX_CAUSES do
    local outer = list[position]
    local errors = type(outer) == "table" and rawget(outer, "errors")
    if type(errors) == "table" then
      for _, failure in next, errors do
        if type(failure) == "table" then list[#list + 1] = rawget(failure, "error") end
      end
    elseif type(outer) == "table" then
      list[#list + 1] = rawget(outer, "cause")
    end
    position = position + 1
  end
  return list
end

---@param cause any
---@param failure any
---@return boolean
local function stems_from(cause, failure)
  if rawequal(cause, failure) then return true end
  if type(cause) ~= "string" then return false end
  local has_text, text = pcall(core.error_text, failure)
  return has_text and text ~= "" and cause:find(text, 1, true) ~= nil
end

---Removes one cause from the list that is this failure, or quotes it. Returns whether there was one.
---@param list any[]
---@param failure any
---@return boolean
function causes.take(list, failure)
  for position, cause in ipairs(list) do
    if stems_from(cause, failure) then
      table.remove(list, position)
      return true
    end
  end
  return false
end

return causes
