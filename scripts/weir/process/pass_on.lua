-- Writes a child's output to weir's own stdout or stderr. A slow reader there slows this child, and no other task.
local core = require "weir.core"
local support = require "weir.support"

local EPIPE = 32

local writers = 0

---@param name "stdout"|"stderr"
---@param tag? string put before each line
---@param in_one_block? boolean
---@return async fun(text: string)
local function passing_on(name, tag, in_one_block)
  writers = writers + 1
  -- Untagged blocks are joined as they are, so that they may be binary.
  local writer = in_one_block and not tag and 0 or writers
  local prefixed = tag and tag:gsub("%%", "%%%%") .. "%0"
  ---@async
  return function(text)
    if prefixed then text = (text:sub(-1) == "\n" and text or text .. "\n"):gsub("[^\n]*\n", prefixed) end
    local ok, problem, number = core.pass_on(name, text, writer)
    -- A reader that has gone is no error: that ends the whole run, quietly.
    if not ok and number ~= EPIPE then support.raise("io", ("cannot write to %s: %s"):format(name, problem)) end
  end
end

return passing_on
