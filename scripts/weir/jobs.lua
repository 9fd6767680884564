-- weir.jobs: opens a store, and names its queues.
local Client = require "weir.jobs.store.client"
local State = require "weir.jobs.queue_state"
local check_settings = require "weir.jobs.settings"
local core = require "weir.core"
local queue_handle = require "weir.jobs.queue"
local support = require "weir.support"
local weir = require "weir"

---@class weir.StoreState
---@field package client weir.StoreClient
---@field package queues table<string, weir.StoredQueueState>
local Store = { __name = "weir.store" }
Store.__index = Store

---@async
---@param name string
---@param options? weir.StoredQueueOptions
---@return weir.StoredQueue
function Store:queue(name, options)
  if type(name) ~= "string" or not name:find "^[^%c]+$" or #name > 200 then
    support.bad(name, "queue name", "a string of 1 to 200 bytes, with no control character")
  end
  self.client:call("define", name, { settings = check_settings(options) })
  local queue = self.queues[name] or State.new(self.client, name)
  self.queues[name], queue.handle = queue, queue.handle or queue:expose(queue_handle(queue))
  return queue.handle
end

---Workers go first, while they can still give their jobs back. In a drain they end by themselves.
---@async
---@param self weir.StoreState
local function close(self)
  local workers = {}
  for _, queue in pairs(self.queues) do
    for _, task in pairs(queue.workers) do
      table.insert(workers, task)
      if not weir.stopping() then task:cancel() end
    end
  end
  for _, task in ipairs(workers) do
    core.join(task)
  end
  self.client:close()
end

---@async
function Store:close()
  for _, queue in pairs(self.queues) do
    if queue:is_own() then support.misuse "a handler cannot close its own store; see weir.stop()" end
  end
  weir.shield(close, self)
end

---@async
---@param err any
function Store:__close(err)
  core.wait_for_begun_tasks(err)
  self:close()
end

local handle = support.facade(Store, "a job store", { "queue", "close" })

---@async
---@param address string
---@return weir.Store
local function open(address)
  local self = { client = Client.open(address, true), queues = {} }
  return handle(setmetatable(self, Store))
end

---@return weir.CurrentJob?
local function current() return require "weir.jobs.workflow.handle"() end

return { open = open, current = current }
