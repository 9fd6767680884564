-- Runs on a store's own thread. It passes requests to the backend, and renews leases whatever the handlers are doing.
local weir = require "weir"

local RENEWALS_A_LEASE = 4
local RETRY_PAUSE = 0.05

local keeper = {}

---@type weir.Backend
local backend

---@type table<string, weir.Task> by worker and queue
local renewers = {}

---@async
---@param queue string
---@param worker integer
---@param lease number
local function keep_renewing(queue, worker, lease)
  local pause = lease / RENEWALS_A_LEASE
  repeat
    weir.sleep(pause)
    -- The worker meets any error itself, in its next request.
    local ok, replies = pcall(backend.apply, backend, { { "renew", queue, worker, lease } })
    local renewed = ok and replies and replies[1]
    pause = math.min(lease / RENEWALS_A_LEASE, renewed and math.huge or RETRY_PAUSE)
  until ok and renewed == false
  renewers[worker .. " " .. queue] = nil
end

---@async
---@param module string
---@param address string
---@param options table
function keeper.open(module, address, options) backend = require(module).open(address, options) end

---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@return any[]? replies
---@return string? away
function keeper.apply(requests, now)
  -- First, so that the lease runs out if the store cannot be told.
  for _, request in ipairs(requests) do
    local name = request[1] == "resign" and request[3] .. " " .. request[2]
    if name and renewers[name] then
      renewers[name]:cancel()
      renewers[name] = nil
    end
  end
  local replies, away = backend:apply(requests, now)
  for i, reply in ipairs(replies or {}) do
    local operation, queue, lease = table.unpack(requests[i], 1, 3)
    if operation == "enlist" then renewers[reply .. " " .. queue] = weir.spawn(keep_renewing, queue, reply, lease) end
  end
  return replies, away
end

return keeper
