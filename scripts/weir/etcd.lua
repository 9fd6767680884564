-- weir.etcd.
local Client = require "weir.etcd.client"
local Endpoint = require "weir.etcd.endpoint"
local base64 = require "weir.base64"
local hold = require "weir.etcd.hold"
local support = require "weir.support"
local watch = require "weir.etcd.watch"
local weir = require "weir"
local wire = require "weir.etcd.wire"
local write = require "weir.etcd.write"

local DEFAULT_TIMEOUT, DEFAULT_TTL = 3, 10
local MAX_TTL = 365 * 86400

---@class weir.ClusterState
---@field package client weir.EtcdClient
local Cluster = { __name = "weir.etcd.cluster" }

---@param value any
---@param name string
local function check_name(value, name)
  if type(value) ~= "string" or value == "" then support.bad(value, name, "a string that is not empty") end
end

---@param key any
---@param is_prefix any
---@return weir.EtcdRange
local function check_range(key, is_prefix)
  support.flag(is_prefix, "prefix")
  if not (is_prefix and key == "") then check_name(key, "key") end
  return is_prefix and wire.prefix(key) or wire.key(key)
end

---@param name any
---@param options any
---@return integer ttl
local function check_hold(name, options)
  check_name(name, "name")
  local given = support.options(options, { "ttl" }).ttl
  local ttl = given == nil and DEFAULT_TTL or support.duration(given, "ttl")
  if ttl < 1 or ttl > MAX_TTL then support.bad(given, "ttl", "a duration from a second to a year") end
  if support.virtual_time then support.misuse "an etcd lease cannot be kept under --virtual-time" end
  return math.ceil(ttl)
end

---@async
---@param key string
---@param options? { prefix: boolean? }
---@return string|table<string, string>|nil
---@return integer revision
function Cluster:get(key, options)
  local is_prefix = support.options(options, { "prefix" }).prefix
  local reply, values = self.client:call("kv/range", check_range(key, is_prefix)), {}
  for _, entry in ipairs(reply.kvs or {}) do
    values[base64.decode(entry.key)] = base64.decode(entry.value or "")
  end
  return is_prefix and values or values[key], wire.revision(reply)
end

---@async
---@param key string
---@param value string
---@return integer? revision
function Cluster:put(key, value)
  check_name(key, "key")
  if type(value) ~= "string" then support.bad(value, "value", "a string") end
  return write(self.client, key, value)
end

---@async
---@param key string
---@return boolean existed
function Cluster:delete(key)
  check_name(key, "key")
  return write(self.client, key, nil) ~= nil
end

---@async
---@param key string
---@param options? { prefix: boolean?, after: integer? }
---@return weir.Iterator
function Cluster:watch(key, options)
  local given = support.options(options, { "prefix", "after" })
  local after = given.after ~= nil and support.count(given.after, "after", 0) or nil
  if after == math.huge then support.bad(after, "after", "a revision") end
  return watch.iterator(self.client:with "forever", check_range(key, given.prefix), after --[[@as integer?]])
end

---@async
---@param name string
---@param job weir.Job
---@param options? { ttl: weir.Duration? }
---@return any ...
function Cluster:lock(name, job, options)
  local task = hold(self.client, name, check_hold(name, options), weir.chain(job))
    or support.raise("io", ("lost the lock '%s': its lease was not renewed"):format(name), { retryable = true })
  return task:await()
end

---@async
---@param name string
---@param job weir.Job
---@param options? { ttl: weir.Duration? }
---@return any ...
function Cluster:lead(name, job, options)
  local ttl, chain = check_hold(name, options), weir.chain(job)
  while true do
    local ok, result = pcall(support.until_stop, hold, self.client, name, ttl, chain)
    if not ok and support.is_drain(result) then return end
    if not ok then error(result, 0) end
    if result then return result:await() end
    io.stderr:write(("weir: no longer leading '%s': its lease was not renewed\n"):format(support.mask(name)))
  end
end

local handle = support.facade(Cluster, "an etcd cluster", { "get", "put", "delete", "watch", "lock", "lead" })

---@param addresses string|string[]
---@param options? weir.EtcdOptions
---@return weir.Cluster
local function connect(addresses, options)
  local given = support.options(options, { "timeout", "ca_file" })
  local timeout = given.timeout == nil and DEFAULT_TIMEOUT or support.duration(given.timeout, "timeout")
  if timeout == 0 or timeout == math.huge then support.bad(given.timeout, "timeout", "a finite duration above 0") end
  if given.ca_file ~= nil then support.path(given.ca_file, "ca_file") end
  local endpoints = {}
  for i, address in ipairs(type(addresses) == "table" and addresses or { addresses }) do
    endpoints[i] = Endpoint.new(address, given.ca_file)
  end
  if #endpoints == 0 then support.bad(addresses, "endpoints", "a URL or a list of them") end
  return handle { client = Client.new(endpoints, timeout) }
end

return { connect = connect }
