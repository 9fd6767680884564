-- Starts threads that each serve a module, and calls its functions.
local codec = require "weir.driver.codec"
local driver = require "weir.driver.threads"
local support = require "weir.support"

local pool = {}

---@class weir.PoolSettings
---@field size integer
---@field memory integer of each thread
---@field charged integer against the caller's --memory, for all of them
---@field is_private? boolean the module is one of weir's own

---@return any
local function raise_unstarted() return support.raise("io", "cannot start a thread", { code = "EAGAIN" }) end

---@param module string
---@param settings weir.PoolSettings
---@return weir.DriverPool
function pool.start(module, settings)
  local setup = codec.copy(module, settings.is_private, package.path, package.cpath)
  return driver.pool(settings.size, settings.memory, settings.charged, setup) or raise_unstarted()
end

---@param ok boolean
---@return any ...
local function deliver(ok, ...)
  if not ok then error(..., 0) end
  return ...
end

---@async
---@param threads weir.DriverPool
---@param thread? integer
---@param method string
---@return any ...
function pool.call(threads, thread, method, ...)
  local reply, failed_to_start = threads:call(thread, codec.copy(method, ...))
  if failed_to_start then raise_unstarted() end
  return deliver(codec.decode(reply or support.raise("closed", "the pool is closed, or a thread of it has ended")))
end

return pool
