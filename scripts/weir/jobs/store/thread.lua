-- Runs on a store's own thread. It renews leases whatever the handlers are doing, and serves a backend that blocks or
-- holds locks.
local weir = require "weir"

local RENEWALS_A_LEASE, RETRY_PAUSE = 4, 0.05

local thread = {}

local backend ---@type weir.Backend
local turn = weir.semaphore(1)
local renewers = {} ---@type table<string, weir.Task> by worker

---@param module string
---@param address any
---@param options weir.StoreOptions
function thread.open(module, address, options) backend = require(module).open(address, options) end

---@async
local function prepare_next()
  local _ <close> = turn:acquire()
  backend:prepare_next()
end

---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
---@return string? away
function thread.apply(batch)
  local _ <close> = turn:acquire()
  local answer, away = backend:apply(batch)
  if backend.prepare_next then weir.spawn(prepare_next) end
  return answer, away
end

---@async
---@param request weir.StoreRequest
---@return boolean?
local function renew(request)
  local answer = thread.apply { requests = { request } }
  return answer and answer.replies[1]
end

---@async
---@param request weir.StoreRequest
local function keep_renewing(request)
  local pause = request.lease / RENEWALS_A_LEASE
  repeat
    weir.sleep(pause)
    -- The worker meets any error itself, in its next request.
    local ok, renewed = pcall(renew, request)
    pause = request.lease / RENEWALS_A_LEASE
    if not (ok and renewed) then pause = math.min(pause, RETRY_PAUSE) end
  until ok and renewed == false
  renewers[request.worker] = nil
end

---@param request { op: "renew", queue: string, worker: string, lease: number }
function thread.start_renewing(request)
  renewers[request.worker] = renewers[request.worker] or weir.spawn(keep_renewing, request)
end

---@param worker string
function thread.stop_renewing(worker)
  if renewers[worker] then renewers[worker]:cancel() end
  renewers[worker] = nil
end

return thread
