-- Runs on a store's own thread. It passes requests to the backend, and renews leases whatever the handlers are doing.
local core = require "weir.core"
local weir = require "weir"

local RENEWALS_A_LEASE = 4
local RETRY_PAUSE, PATIENCE = 0.05, 0.2

local keeper = {}

---@type weir.Backend
local backend

---@type table<string, weir.Task> by worker and queue
local renewers = {}

---@type weir.Task? the latest call of the backend
local flight

---@type string? why that found the store away
local absence

---@type table<integer, { reply: any, error: any }> by serial number
local answers = {}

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
---@param address any
---@param options table
function keeper.open(module, address, options) backend = require(module).open(address, options) end

---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@param floor integer
local function fly(requests, now, floor)
  local ok, replies, away = pcall(backend.apply, backend, requests, now, floor)
  for i, request in ipairs(requests) do
    answers[request.serial] = not ok and { error = replies } or replies and { reply = replies[i] } or nil
  end
  absence = away
end

---@async
---@return boolean
local function has_landed()
  if flight and not core.ending(flight) then pcall(weir.timeout, PATIENCE, core.join, flight) end
  return not flight or core.ending(flight) ~= nil
end

---@param request weir.StoreRequest
local function stop_renewing(request)
  local name = request[1] == "resign" and request[3] .. " " .. request[2]
  if not name or not renewers[name] then return end
  renewers[name]:cancel()
  renewers[name] = nil
end

---@param request weir.StoreRequest
---@return any
local function hand_out(request)
  local answer = answers[request.serial]
  answers[request.serial] = nil
  if answer.error then error(answer.error, 0) end
  if request[1] == "enlist" then
    renewers[answer.reply .. " " .. request[2]] = weir.spawn(keep_renewing, request[2], answer.reply, request[3])
  end
  return answer.reply
end

---As a backend's, but it gives neither replies nor a reason if they are merely slow to come. They are then kept for
---the next time that the requests are made, which lets their callers be cancelled in between.
---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@param floor integer
---@return any[]? replies
---@return string? away
function keeper.apply(requests, now, floor)
  for _, request in ipairs(requests) do
    stop_renewing(request) -- first, so that the lease runs out if the store cannot be told
  end
  if not has_landed() then return nil, nil end
  for serial in pairs(answers) do
    if serial < floor then answers[serial] = nil end
  end
  local unanswered, replies = {}, {}
  for _, request in ipairs(requests) do
    if not answers[request.serial] then table.insert(unanswered, request) end
  end
  if unanswered[1] then
    local earlier = absence
    flight = weir.spawn(fly, unanswered, now, floor)
    if not has_landed() then return nil, earlier end
    if absence then return nil, absence end
  end
  for i, request in ipairs(requests) do
    replies[i] = hand_out(request)
  end
  return replies, nil
end

return keeper
