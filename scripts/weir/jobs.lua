-- weir.jobs: opens a store, and names its queues.
local Client = require "weir.jobs.store.client"
local State = require "weir.jobs.queue_state"
local core = require "weir.core"
local queue_handle = require "weir.jobs.queue"
local support = require "weir.support"
local weir = require "weir"

---@class weir.StoreState
---@field package client weir.StoreClient
---@field package queues table<string, weir.StoredQueueState>
local Store = { __name = "weir.store" }
Store.__index = Store

---@param value any
---@param name string
---@return number
local function check_bound(value, name) return core.count(value, name, 1) end

local CHECKS =
  { limit = check_bound, rate = core.rate, key_limit = check_bound, capacity = check_bound, keep = support.duration }

-- stylua: ignore
local LOCAL_ONLY = {
  burst = true, quota = true, key_rate = true, max_bytes = true, on_error = true,
  retry = true, timeout = true, deadline = true,
}

---@async
---@param name string
---@param options? weir.StoredQueueOptions
---@return weir.StoredQueue
function Store:queue(name, options)
  if type(name) ~= "string" or not name:find "^[^%c]+$" or #name > 200 then
    support.bad(name, "queue name", "a string of 1 to 200 bytes, with no control character")
  end
  for option in pairs(type(options) == "table" and options or {}) do
    if LOCAL_ONLY[option] then support.misuse(("option '%s' is not for stored queues"):format(option)) end
  end
  local settings = {}
  for option, value in pairs(support.options(options, { "limit", "rate", "key_limit", "capacity", "keep" })) do
    settings[option] = CHECKS[option](value, option)
  end
  self.client:call("define", name, { settings = settings })
  local queue = self.queues[name] or State.new(self.client, name)
  self.queues[name], queue.handle = queue, queue.handle or queue_handle(queue)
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
local function open(address) return handle(setmetatable({ client = Client.open(address, true), queues = {} }, Store)) end

return { open = open }
