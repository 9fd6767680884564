-- support.forwarder and support.lend_terminal: sharing weir's stdout, stderr and terminal with other programs.
local core = require "weir.core"
local support = require "weir.support"

local EPIPE = 32

-- The runtime ends a writer's unfinished line before another writer's text, except for the writer with this number.
local BINARY_WRITER = 0

local stdout = io.stdout

local output = {}

local writers = 0

---A slow reader of the stream holds up the task that calls the result, and no other.
---@param name "stdout"|"stderr"
---@param is_binary? boolean
---@return async fun(text: string)
function output.forwarder(name, is_binary)
  if name ~= "stdout" and name ~= "stderr" then support.bad(name, "stream", '"stdout" or "stderr"') end
  writers = writers + 1
  local writer = support.flag(is_binary, "binary") and BINARY_WRITER or writers
  ---@async
  return function(text)
    if type(text) ~= "string" then support.bad(text, "text", "a string") end
    local ok, problem, number = core.pass_on(name, text, writer)
    -- A reader that has gone is no error: that ends the whole run, quietly.
    if not ok and number ~= EPIPE then support.raise("io", ("cannot write to %s: %s"):format(name, problem)) end
  end
end

local Loan = {}

function Loan:__close()
  if self.is_open then core.screen_lend(-1) end
  self.is_open = false
end

---What the script has written reaches the terminal first.
---@async
---@return table
function output.lend_terminal()
  stdout:flush()
  local loan = setmetatable({ is_open = true }, Loan)
  core.screen_lend(1)
  return loan
end

return output
