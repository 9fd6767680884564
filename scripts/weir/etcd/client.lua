-- Fail-over: keeps to one endpoint while it answers, and otherwise goes round them all.
local support = require "weir.support"
local weir = require "weir"

local ROUND_PAUSE = 0.1

-- Failures of an endpoint. Any other error is about the request, and would be the same everywhere.
local ENDPOINT_FAULTS = { io = true, timeout = true, parse = true }

---How long to go round: twice at most; for as long as the members may need to elect a leader; or until cancelled.
---@alias weir.EtcdPersistence "briefly"|"awhile"|"forever"

---@class weir.EtcdRotation
---@field endpoints weir.EtcdEndpoint[]
---@field current integer
---@field away boolean the user has been told

---@class weir.EtcdClient
---@field timeout number seconds that one endpoint has to answer
---@field private persistence weir.EtcdPersistence
---@field private rotation weir.EtcdRotation
local Client = {}
Client.__index = Client

---@param endpoints weir.EtcdEndpoint[]
---@param timeout number
---@return weir.EtcdClient
function Client.new(endpoints, timeout)
  local rotation = { endpoints = endpoints, current = 1, away = false }
  return setmetatable({ rotation = rotation, persistence = "awhile", timeout = timeout }, Client)
end

---A client of the same cluster, with other settings.
---@param persistence weir.EtcdPersistence
---@param timeout? number if that is shorter
---@return weir.EtcdClient
function Client:with(persistence, timeout)
  timeout = math.min(self.timeout, timeout or math.huge)
  return setmetatable({ rotation = self.rotation, persistence = persistence, timeout = timeout }, Client)
end

---Raises, unless the failures of this round call for another.
---@private
---@param failures table[]
---@param round integer
---@param elapsed number seconds
function Client:judge(failures, round, elapsed)
  local reasons, is_permanent = {}, true
  for i, failure in ipairs(failures) do
    reasons[i], is_permanent = failure.message, is_permanent and failure.retryable == false
  end
  if is_permanent then error(failures[1], 0) end
  local summary = table.concat(reasons, "; ")
  local is_late = elapsed >= self.timeout
  local overdue = round > 1 and is_late
  -- A first round that fails quickly may only have met a kept connection that has died.
  local gives_up = false
  if self.persistence == "briefly" then
    gives_up = round > 1 or is_late
  elseif self.persistence == "awhile" then
    gives_up = overdue
  end
  if gives_up then
    support.raise("io", "no etcd endpoint answers: " .. summary, { retryable = true })
  elseif overdue and not self.rotation.away then
    self.rotation.away = true
    io.stderr:write(("weir: waiting for etcd: %s\n"):format(summary))
  end
end

---Calls `try` with one endpoint after another, until it returns.
---@async
---@param try async fun(endpoint: weir.EtcdEndpoint): any
---@return any
function Client:fail_over(try)
  local rotation, began = self.rotation, weir.now()
  for round = 1, math.maxinteger do
    local failures, index = {}, rotation.current
    for _ = 1, #rotation.endpoints do
      local ok, result = pcall(try, rotation.endpoints[index])
      if ok then
        rotation.current = index
        return result
      end
      support.check_cancelled() -- the timeout may be the caller's
      if not ENDPOINT_FAULTS[result.kind] then error(result, 0) end
      table.insert(failures, result)
      local following = index % #rotation.endpoints + 1
      if rotation.current == index then rotation.current = following end
      index = following
    end
    self:judge(failures, round, weir.now() - began)
    weir.sleep(ROUND_PAUSE)
  end
end

---One try at one endpoint.
---@async
---@param endpoint weir.EtcdEndpoint
---@param path string
---@param request table
---@return table reply
function Client:ask(endpoint, path, request)
  local ok, result = pcall(weir.timeout, self.timeout, endpoint.call, endpoint, path, request)
  if not ok then
    support.check_cancelled()
    if result.kind == "timeout" then endpoint:fail("timeout", ("no reply in %gs"):format(self.timeout), {}) end
    error(result, 0)
  end
  self.rotation.away = false
  return result
end

---The request may be carried out more than once, since a reply can be lost.
---@async
---@param path string
---@param request table
---@return table reply
---@return { count: integer, last_at: number } tries
function Client:call(path, request)
  local tries = { count = 0 }
  ---@async
  local function try(endpoint)
    tries.count, tries.last_at = tries.count + 1, weir.now()
    return self:ask(endpoint, path, request)
  end
  return self:fail_over(try), tries
end

return Client
