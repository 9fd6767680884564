-- A stored job's head: its name, its plan and its next step, as the bytes that the rules pass around.
local codec = require "weir.driver.codec"

---@class weir.JobHead
---@field bytes string
---@field name string
---@field plan string
---@field step integer from 1

local head = {}

---@param name string
---@param plan string
---@param step integer
---@return string
function head.pack(name, plan, step) return codec.seal("job", name, plan, step) end

-- Jobs that are pushed together have the same.
local latest = {}

---A damaged one leaves a job that fails for its plan.
---@param bytes string
---@return weir.JobHead
function head.unpack(bytes)
  if bytes == latest.bytes then return latest end
  local is_sound, name, plan, step = pcall(codec.decode, bytes)
  if not is_sound and name == "not enough memory" then error(name, 0) end
  if not (is_sound and type(name) == "string" and type(plan) == "string" and math.type(step) == "integer") then
    name, plan, step = "(damaged)", "", 1
  end
  latest = { bytes = bytes, name = name, plan = plan, step = step }
  return latest
end

return head
