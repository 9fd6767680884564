-- Requests that have to wait for a store. Nothing can wait between tasks, so each gets a task that no observer sees.
local answer = require "weir.dashboard.answer"
local core = require "weir.core"
local present = require "weir.common.present"

local MAX_AT_ONCE, MAX_BODY = 16, 64 << 10

---@class weir.LaterExchange: weir.HttpExchange
---@field listener weir.HttpServer
---@field work async fun(body: string): integer, any
---@field pieces string[]
---@field size integer
local Exchange = {}
Exchange.__index = Exchange

---@type table<weir.Task, true>
local tasks = {}

---@return integer
local function count_unfinished()
  local count = 0
  for task in pairs(tasks) do
    tasks[task] = not core.ending(task) or nil
    count = count + (tasks[task] and 1 or 0)
  end
  return count
end

---@param bytes string
function Exchange:on_data(bytes)
  self.size = self.size + #bytes
  if self.size <= MAX_BODY then table.insert(self.pieces, bytes) end
end

---@async
---@param self weir.LaterExchange
local function perform(self)
  local ok, status, body = pcall(function() return self.work(table.concat(self.pieces)) end)
  if not ok then
    status, body = 503, present.plain(core.error_text(status))
  end
  local is_sent = pcall(function() self.listener:answer(self, answer(status, body)) end)
  if not is_sent then self.listener:answer(self, 503, "", {}) end -- for lack of memory
end

function Exchange:on_end()
  if self.size > MAX_BODY then return self.listener:answer(self, answer(413, "a value may have up to 64 KiB here")) end
  if count_unfinished() >= MAX_AT_ONCE then return self.listener:answer(self, answer(503, "the store is busy")) end
  tasks[core.spawn_unwatched({ perform, name = "the dashboard" }, self)] = true
end

function Exchange.on_hang_up() end

function Exchange.on_close() end

---@param listener weir.HttpServer
---@param work async fun(body: string): integer, any
---@return weir.HttpExchange
local function later(listener, work)
  return setmetatable({ listener = listener, work = work, pieces = {}, size = 0 }, Exchange)
end

return later
