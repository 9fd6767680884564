-- Customers push jobs and await their results, while Redis fails over to a replica that lags: weir failover.lua FAILOVERS
-- Jobs may be lost then. But nobody gets another's result, and nobody waits for ever.
local command = require "support.command"
local start_redis = require "support.redis"
local weir = require "weir"

local FAILOVERS, WORKERS, CUSTOMERS, STORES = tonumber(arg[1]), 2, 24, 3

local function start_relay(port)
  local relay = command.launch { "python3", "tests/support/relay.py", port }
  weir.defer(function() relay:kill() end)
  return relay, relay:next_line()
end

local function start_server(...) return start_redis("--repl-diskless-sync-delay", "0", ...) end

local primary = start_server()
local front, port = start_relay(primary.port)
local url = "redis://127.0.0.1:" .. port

for _ = 1, WORKERS do
  local worker =
    command.launch { command.weir, "tests/crash/fleet_member.lua", url, "work", weir.fs.tempdir() .. "/log" }
  weir.defer(function() worker:kill() end)
end

local queues = {}
for position = 1, STORES do
  local store = weir.jobs.open(url)
  weir.defer(function() store:close() end)
  queues[position] = store:queue "q"
end

local last_number, answered, lost, is_over = 0, 0, 0, false

local function customer(position)
  while not is_over do
    last_number = last_number + 1
    local number = last_number
    local task = queues[position % STORES + 1]:push("square", { number })
    weir.sleep(math.random() * 0.2)
    local ok, result = pcall(weir.timeout, "1m", task.await, task)
    if ok then
      assert(result == number ^ 2, ("the job of %d gave %s"):format(number, result))
      answered = answered + 1
    else
      assert(tostring(result):find "has lost data", result)
      lost = lost + 1
    end
  end
end

local function await_answers(count)
  local wanted = answered + count
  command.eventually(function() return answered >= wanted end)
end

local function fail_over()
  local link, link_port = start_relay(primary.port)
  local replica = start_server("--replicaof", "127.0.0.1", link_port)
  command.eventually(function() return replica:cli("info", "replication"):find "master_link_status:up" end)
  await_answers(20)
  link:kill()
  await_answers(50)
  primary:kill()
  replica:cli("replicaof", "no", "one")
  front:send("target " .. replica.port)
  primary = replica
  await_answers(50)
end

local customers = weir.queue { limit = CUSTOMERS, on_error = "stop" }
for position = 1, CUSTOMERS do
  customers:push(customer, position)
end
for _ = 1, FAILOVERS do
  fail_over()
end
is_over = true
customers:wait()
assert(lost > 0, "no failover has lost anything")
print(
  ("failover: %d replicas promoted while they lagged; %d right results, %d jobs known to be lost"):format(
    FAILOVERS,
    answered,
    lost
  )
)
