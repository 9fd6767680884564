-- weir.threads.
local core = require "weir.core"
local driver = require "weir.driver.threads"
local support = require "weir.support"
local weir = require "weir"

local MOST_THREADS = 1024

-- A pool's threads share this part of what is left of --memory, but each has at least a megabyte.
local POOL_SHARE, LEAST_SHARE = 1 / 4, 1 << 20

---A thread's main task. It goes there as bytecode, so it can use no local of this file.
---@async
---@param port weir.DriverPort
---@param setup string
local function serve(port, setup)
  local own = require "weir"
  local name
  name, package.path, package.cpath = port.unpack(setup)
  local function dispatch(method, ...)
    local module = require(name)
    local fn = type(module) == "table" and module[method]
    if not fn then error(("module '%s' has no function '%s'"):format(name, method), 0) end
    return port.pack(true, fn(...))
  end
  local function run() return dispatch(port.unpack(port.begin())) end
  while port.take() do
    local ok, result = own.spawn(run):result()
    port.finish()
    if not ok then
      local copied, bytes = pcall(port.pack, false, result, type(result) == "table" and getmetatable(result) ~= nil)
      result = copied and bytes or port.pack(false, tostring(result))
    end
    port.reply(result)
  end
  os.exit(0)
end

local PROGRAM = string.dump(serve)

---@param ok boolean
---@return any ...
local function deliver(ok, ...)
  if ok then return ... end
  local err, had_metatable = ...
  if had_metatable and type(err.kind) == "string" and type(err.message) == "string" then
    support.raise(err.kind, err.message, err)
  end
  error(err, 0)
end

---A pool, or one thread of it.
---@class weir.ThreadsState
---@field pool weir.DriverPool
---@field size integer
---@field thread? integer
local Threads = { __name = "weir.threads" }
Threads.__index = Threads

---@param self any
local function check_self(self)
  if getmetatable(self) ~= Threads then support.bad(self, "self", "a pool (call its methods with ':')") end
end

---@async
---@param method string
---@return any ...
function Threads:call(method, ...)
  check_self(self)
  if type(method) ~= "string" then support.bad(method, "function name", "a string") end
  local reply = self.pool:call(self.thread, driver.pack(method, ...))
  return deliver(driver.unpack(reply or support.raise("closed", "the pool is closed, or a thread of it has ended")))
end

---@param key string|number|boolean
---@return weir.ThreadsState
function Threads:keyed(key)
  check_self(self)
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
  return setmetatable(
    { pool = self.pool, size = self.size, thread = (hash * 0x9e3779b97f4a7c15 >> 33) % self.size + 1 },
    Threads
  )
end

---@async
function Threads:close()
  check_self(self)
  self.pool:close()
end

---@async
---@param err any
function Threads:__close(err) self.pool:close(err ~= nil or not pcall(core.check_cancelled)) end

---@param module string
---@param options? { size: integer? }
---@return weir.ThreadsState
local function new(module, options)
  if type(module) ~= "string" then support.bad(module, "module", "a name for `require`") end
  local wanted = support.options(options, { "size" }).size
  local size = wanted == nil and weir.cores or math.tointeger(core.count(wanted, "size", 1))
  if not size or size > MOST_THREADS then return support.bad(wanted, "size", "at most " .. MOST_THREADS) end
  local used, cap = weir.memory()
  local share = math.max(math.floor((cap - used) * POOL_SHARE / size), LEAST_SHARE)
  local pool = driver.pool(size, share, PROGRAM, driver.pack(module, package.path, package.cpath))
  return setmetatable(
    { pool = pool or support.raise("io", "cannot start a thread", { code = "EAGAIN" }), size = size },
    Threads
  )
end

return new
