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

---@alias weir.Answer { reply: any, error: any }

---@type table<integer, weir.Answer> by serial number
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
---@return weir.Answer|false
local function hand_out(request)
  local answer = answers[request.serial]
  answers[request.serial] = nil
  if answer and answer.reply and request[1] == "enlist" then
    renewers[answer.reply .. " " .. request[2]] = weir.spawn(keep_renewing, request[2], answer.reply, request[3])
  end
  return answer or false
end

---A request whose answer is slow to come gets false. That is kept for the next time that it is made, which lets its
---caller be cancelled in between.
---@async
---@param requests weir.StoreRequest[]
---@param now? number
---@param floor integer
---@return (weir.Answer|false)[]
---@return string? away
function keeper.apply(requests, now, floor)
  local unanswered, given = {}, {}
  for _, request in ipairs(requests) do
    stop_renewing(request) -- first, so that the lease runs out if the store cannot be told
  end
  if has_landed() then
    for serial in pairs(answers) do
      if serial < floor then answers[serial] = nil end
    end
    for _, request in ipairs(requests) do
      if not answers[request.serial] then table.insert(unanswered, request) end
    end
  end
  if unanswered[1] then
    flight = weir.spawn(fly, unanswered, now, floor)
    has_landed()
  end
  for i, request in ipairs(requests) do
    given[i] = hand_out(request)
  end
  return given, absence
end

return keeper
