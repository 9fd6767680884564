local command = require "support.command"
local etcd = require "support.etcd"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local function new_store_address() return require "support.redis"().url end

-- Runs the example on a calendar where a minute takes 100 ms. Leases keep to the real clock.
local FAST_CALENDAR = [[
  local weir = require "weir"
  local SPEED, origin, time, sleep = 600, %d, weir.time, weir.sleep
  function weir.time() return origin + (time() - origin) * SPEED end
  function weir.sleep(duration) return sleep(weir.current().name:find "^cron " and duration / SPEED or duration) end]]

local Fleet = {}
Fleet.__index = Fleet

local function start_fleet(size, address, urls)
  local self = setmetatable({ replicas = {}, readers = {}, lines = weir.channel(math.huge), fences = {} }, Fleet)
  local calendar = FAST_CALENDAR:format(os.time())
  for i = 1, size do
    local replica = command.launch {
      command.weir,
      "-e",
      calendar,
      "examples/scheduler.lua",
      address,
      "* * * * *",
      table.unpack(urls),
    }
    self.replicas[i] = replica
    self.readers[i] = weir.spawn(function()
      for line in replica.lines do
        self.lines:send { replica = replica, text = line }
      end
    end)
  end
  return self
end

---Reads what the replicas print until `is_enough()`.
function Fleet:follow(is_enough)
  repeat
    local line = weir.timeout("1m", self.lines)
    local fence, tick = line.text:match "^leading with fence (%d+)", line.text:match "^pushed (%d+)"
    if fence then
      self.leader = line.replica
      table.insert(self.fences, tonumber(fence))
    else
      self.latest = math.max(self.latest or 0, tonumber(tick))
      self.first = self.first or self.latest
    end
  until is_enough()
end

function Fleet:await_ticks(count)
  local goal = self.latest + 60 * count
  self:follow(function() return self.latest >= goal end)
end

function Fleet:kill_leader()
  local victim = self.leader
  victim:kill()
  self:follow(function() return self.leader ~= victim end)
end

function Fleet:__close()
  for i, replica in ipairs(self.replicas) do
    weir.shield(replica.kill, replica)
    self.readers[i]:cancel()
  end
end

local function stored_ticks(address)
  local store <close> = weir.jobs.open(address)
  local ticks = {}
  store:queue("reports"):work({ report = function(tick) table.insert(ticks, tick) end }, { until_empty = true })
  table.sort(ticks)
  return ticks
end

TestScheduler = {}

function TestScheduler.test_each_tick_is_pushed_once_though_a_leader_and_an_etcd_member_die()
  local servers <close> = etcd.start(3)
  local address, urls = new_store_address(), servers:leader_first()
  local fleet <close> = start_fleet(3, address, urls)
  fleet:follow(function() return fleet.latest end)
  fleet:await_ticks(5)

  fleet:kill_leader()
  fleet:await_ticks(70) -- more than pass while the lease runs out

  servers.members[urls[1]]:kill()
  fleet:await_ticks(30)

  -- The last replica can still be elected by the two members that are left.
  local leader = fleet.leader
  leader:signal "TERM"
  command.expect(leader:finish(), 0)
  fleet:follow(function() return fleet.leader ~= leader end)
  fleet:await_ticks(10)
  fleet.leader:signal "TERM"
  command.expect(fleet.leader:finish(), 0)

  local ticks = stored_ticks(address)
  lu.assertTrue(ticks[1] <= fleet.first and ticks[#ticks] >= fleet.latest)
  for i, tick in ipairs(ticks) do
    lu.assertEquals(tick, ticks[1] + 60 * (i - 1))
  end
  for i = 2, #fleet.fences do
    lu.assertTrue(fleet.fences[i] >= fleet.fences[i - 1]) -- a retry prints its fence again
  end
end

suite.run()
