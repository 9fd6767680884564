-- Processes that share a store in memory, on virtual time. They run weir's real clients and workers, over a network that
-- delays, drops and repeats requests, and loses answers. The store's invariants are checked after each batch.
local MemoryStore = require "support.memory_storage"
local check_invariants = require "support.store_invariants"
local suite = require "support.suite"
local weir = require "weir"

local Client, random = suite.private "weir.jobs.store.client", math.random

local Process = {}
Process.__index = Process

function Process:hang_up() end

local function deliver(fleet, batch)
  batch.now = nil -- the store has the virtual clock for its own
  local ok, answer = xpcall(function()
    local answer = fleet.store:apply(batch)
    check_invariants(fleet.store.data)
    return answer
  end, debug.traceback)
  fleet.problem = fleet.problem or not ok and answer or nil
  return ok and answer or nil
end

---A process is its client's backend.
function Process:apply(batch)
  local fleet = self.fleet
  weir.sleep(0.001 + random() * 0.01)
  if self.is_dead or weir.now() < self.cut_off_until or random() < fleet.loss then return nil end
  if fleet.stray and random() < 0.2 then deliver(fleet, fleet.stray) end
  local answer = deliver(fleet, batch)
  if batch.client and random() < fleet.loss then fleet.stray = MemoryStore.copy(batch) end
  weir.sleep(random() * 0.01)
  if self.is_dead or random() < fleet.loss then return nil end
  return answer
end

---Nothing more reaches the store from it.
function Process:kill()
  self.is_dead = true
  self.task:cancel()
end

function Process:cut_off(seconds) self.cut_off_until = weir.now() + seconds end

-- The address of a store is the number of the process that opens it.
local processes = {}

function Client:connect() self.backend = processes[tonumber(self.address)] end

---The renewals that a store's thread would make.
function Client:on_thread(method, request)
  local renewers = self.backend.renewers
  if method == "stop_renewing" then return renewers[request] and renewers[request]:cancel() end
  renewers[request.worker] = weir.spawn(function()
    repeat
      weir.sleep(request.lease / 4)
      local answer = self.backend:apply { requests = { request } }
    until answer and not answer.replies[1]
  end)
end

local Fleet = {}
Fleet.__index = Fleet

---`loss` is the chance that a request or an answer is lost.
function Fleet.new(loss) return setmetatable({ store = MemoryStore.new(), loss = loss, processes = {} }, Fleet) end

---Starts a process that runs `main(store, process)`.
function Fleet:start(main)
  local process = setmetatable({ fleet = self, cut_off_until = 0, renewers = {} }, Process)
  table.insert(processes, process)
  table.insert(self.processes, process)
  local address = tostring(#processes)
  process.task = weir.spawn(function()
    local store = weir.jobs.open(address)
    weir.defer(function() store:close() end)
    return main(store, process)
  end)
  return process
end

---Returns a function that takes the store back to now, as a failover to a replica that lags would.
function Fleet:replicate()
  local replica = MemoryStore.copy(self.store.data)
  return function()
    self.store.data, self.stray = replica, nil
  end
end

---Raises if an invariant was ever broken.
function Fleet:__close()
  weir.shield(function()
    for _, process in ipairs(self.processes) do
      process:kill()
      local ok, err = process.task:result()
      self.problem = self.problem or not ok and err.kind ~= "cancelled" and err or nil
      for _, renewer in pairs(process.renewers) do
        renewer:cancel()
        renewer:result()
      end
    end
  end)
  processes = {}
  if self.problem then error(self.problem, 0) end
end

return Fleet
