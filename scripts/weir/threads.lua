-- weir.threads.
local core = require "weir.core"
local pool = require "weir.threads.pool"
local support = require "weir.support"
local weir = require "weir"

local MAX_THREADS = 1024

-- A pool's threads share this part of what is left of --memory, but each has at least a megabyte.
local POOL_SHARE, MIN_SHARE = 1 / 4, 1 << 20

---A pool, or one thread of it.
---@class weir.ThreadsState
---@field pool weir.DriverPool
---@field size integer
---@field thread? integer
local Threads = { __name = "weir.threads" }

---@type fun(state: weir.ThreadsState): weir.Threads
local handle

---A thread knows nothing of the recorded work that calls it.
local function note_writes(...)
  core.note_print()
  for _, argument in pairs { ... } do
    core.note_write(argument)
  end
end

---@async
---@param method string
---@return any ...
function Threads:call(method, ...)
  if type(method) ~= "string" then support.bad(method, "function name", "a string") end
  if core.record_id() ~= 0 then note_writes(...) end
  return pool.call(self.pool, self.thread, method, ...)
end

---@param key string|number|boolean
---@return weir.Threads
function Threads:keyed(key)
  local kind = type(key)
  if kind ~= "string" and kind ~= "number" and kind ~= "boolean" then
    support.bad(key, "key", "a string or a number")
  end
  local hash = kind == "number" and math.tointeger(key) or nil
  if not hash then
    local text = tostring(key)
    hash = 0
    for i = 1, #text do
      hash = (hash ~ text:byte(i)) * 0x100000001b3
    end
  end
  return handle { pool = self.pool, size = self.size, thread = (hash * 0x9e3779b97f4a7c15 >> 33) % self.size + 1 }
end

---@async
function Threads:close() self.pool:close() end

---@async
---@param err any
function Threads:__close(err)
  core.wait_for_begun_tasks(err)
  self.pool:close(err ~= nil or not pcall(core.check_cancelled))
end

handle = support.facade(Threads, "a pool", { "call", "keyed", "close" })

---@param module string
---@param options? { size: integer? }
---@return weir.Threads
local function new(module, options)
  if type(module) ~= "string" then support.bad(module, "module", "a name for `require`") end
  local wanted = support.options(options, { "size" }).size
  local size = wanted == nil and weir.cores or math.tointeger(core.count(wanted, "size", 1))
  if not size or size > MAX_THREADS then return support.bad(wanted, "size", "at most " .. MAX_THREADS) end
  local used, cap = weir.memory()
  local share = math.max(math.floor((cap - used) * POOL_SHARE / size), MIN_SHARE)
  local threads = pool.start(module, { size = size, memory = share, charged = size * share })
  return handle { pool = threads, size = size }
end

return new
