-- A store on Redis behind sentinels.
local command = require "support.command"
local lu = require "luaunit"
local new_certificate = require "support.certificate"
local start_redis = require "support.redis"
local stores = require "support.stores"
local suite = require "support.suite"
local weir = require "weir"

local eventually, expect, fs = command.eventually, command.expect, weir.fs
local opening = stores.opening

local Sentinel = {}
Sentinel.__index = Sentinel

function Sentinel:start()
  self.process = command.launch { "redis-sentinel", self.path }
  repeat
  until self.process:next_line():find "+monitor"
end

function Sentinel:cli(...)
  local words = { "redis-cli", "-h", "127.0.0.1", "-p", self.port, "-a", "watchw0rd", ... }
  return weir.capture(words, { stderr = "discard" })
end

---`settings` are further lines of its configuration.
local function start_sentinel(master_port, quorum, settings)
  local self = setmetatable({ port = command.free_port(), path = fs.tempdir() .. "/sentinel.conf" }, Sentinel)
  local text = "bind 127.0.0.1\nport %d\nrequirepass watchw0rd\nsentinel monitor main 127.0.0.1 %d %d\n%s\n"
  fs.write(self.path, text:format(self.port, master_port, quorum, settings or ""))
  weir.defer(function() self.process:kill() end)
  self:start()
  return self
end

local function url_of(sentinels, name)
  local places = {}
  for position, sentinel in ipairs(sentinels) do
    places[position] = "127.0.0.1:" .. sentinel.port
  end
  return ("redis+sentinel://%s/%s/2?sentinel_password=watchw0rd"):format(table.concat(places, ","), name or "main")
end

local function start_pair()
  local master = start_redis("--repl-diskless-sync-delay", "0")
  local replica = start_redis("--replicaof", "127.0.0.1", master.port)
  -- A replica counts as online up to a second before the master begins to send it writes.
  eventually(function() return master:cli("info", "replication"):find "state=online" end)
  master:cli("set", "replicating", "yes")
  eventually(function() return replica:cli("get", "replicating") == "yes" end)
  return master, replica
end

local function fail_over(sentinel)
  eventually(function() return sentinel:cli("sentinel", "failover", "main") == "OK\n" end)
end

local function await_master(sentinel, server)
  eventually(
    function() return sentinel:cli("sentinel", "get-master-addr-by-name", "main"):find("\n" .. server.port) end
  )
end

TestSentinels = {}

function TestSentinels.test_what_is_wrong_with_the_settings_is_said()
  local master = start_redis()
  local sentinel = start_sentinel(master.port, 1)
  local url = url_of { sentinel }
  for wrong, expected in pairs {
    [url:gsub("%?.*", "")] = "it needs sentinel_password in its URL",
    [url:gsub("watchw0rd", "watchw0rd2")] = "WRONGPASS",
    [url_of({ sentinel }, "other")] = "No such master",
    [url_of({ master }):gsub("%?.*", "")] = "it is not a sentinel",
  } do
    local stderr = expect(command.script(opening(wrong)), 1).stderr
    lu.assertStrContains(stderr, expected)
    lu.assertNotStrContains(stderr, "watchw0rd")
  end
end

function TestSentinels.test_a_sentinel_that_is_away_or_behind_is_passed_over()
  local stale, master = start_redis(), start_redis()
  local frozen = start_sentinel(stale.port, 2)
  frozen.process:signal "STOP"
  local sentinels = { frozen, { port = command.free_port() }, start_sentinel(stale.port, 2) }
  sentinels[4] = start_sentinel(master.port, 2, "sentinel config-epoch main 5")
  expect(command.script(opening(url_of(sentinels)) .. "q:push 'a'"), 0, "", "")
  lu.assertEquals(
    { stale:cli("-n", 2, "exists", "weir:format"), master:cli("-n", 2, "exists", "weir:format") },
    { "0", "1" }
  )
end

function TestSentinels.test_a_server_that_is_no_master_is_not_used()
  local _, replica = start_pair()
  local result = command.run { "jobs", url_of { start_sentinel(replica.port, 2) }, "stats" }
  lu.assertStrContains(expect(result, 1).stderr, "which is not a master")
end

-- For seconds after such a failover, the old master still takes writes.
function TestSentinels.test_a_planned_failover_loses_no_push()
  local master, replica = start_pair()
  local sentinel = start_sentinel(master.port, 1)
  local store <close> = weir.jobs.open(url_of { sentinel })
  local q, count, is_over = store:queue "q", 0, false
  local pusher = weir.spawn(function()
    repeat
      q:push "a"
      count = count + 1
      weir.sleep(0.002)
    until is_over
  end)
  fail_over(sentinel)
  await_master(sentinel, replica)
  is_over = true
  pusher:await()
  q:push "a"
  local direct <close> = weir.jobs.open(replica.url .. "/2")
  lu.assertEquals(#direct:queue "q", count + 1)
end

function TestSentinels.test_a_worker_its_leases_and_its_subscriber_leave_a_frozen_master()
  local master, replica = start_pair()
  local settings, sentinels = "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000", {}
  for position = 1, 3 do
    sentinels[position] = start_sentinel(master.port, 2, settings)
  end
  for _, sentinel in ipairs(sentinels) do
    eventually(
      function() return sentinel:cli("sentinel", "master", "main"):find "num%-slaves\n1\nnum%-other%-sentinels\n2" end
    )
  end
  local source = opening(url_of(sentinels))
  -- The handler blocks the loop, so only the lease thread can talk to Redis meanwhile.
  local busy <close> = command.start(
    source
      .. "q:push 'hold' q:work({ hold = function() print 'began' io.read() end }, { lease = 8, until_empty = true })"
  )
  local idle <close> = command.start(source .. "store:queue('idle'):work({ say = print }, { lease = '1h' })")
  busy:expect "began"
  eventually(function() return master:cli("pubsub", "channels", "*idle*") ~= "" end)
  master.process:signal "STOP"
  await_master(sentinels[2], replica)
  eventually(function() return replica:cli("pubsub", "channels", "*idle*") ~= "" end)
  expect(command.script(source .. "store:queue('idle'):push('say', 'woken'):await()"), 0)
  idle:expect "woken"
  idle:kill()
  replica:cli("config", "resetstat")
  eventually(function() return replica:cli("info", "commandstats"):find "evalsha" end)
  expect(busy:finish(), 0, "")
end

function TestSentinels.test_work_goes_on_without_sentinels_and_follows_them_when_they_are_back()
  local master, replica = start_pair()
  local sentinel = start_sentinel(master.port, 1)
  local source = "for line in io.lines() do weir.sleep(line) q:push 'a' print(#q) end"
  local child <close> = command.start(opening(url_of { sentinel }) .. source, "--virtual-time")
  child:send "1s"
  child:expect "1"
  sentinel.process:kill()
  child:send "1m"
  child:expect "2"
  sentinel:start()
  fail_over(sentinel)
  await_master(sentinel, replica)
  child:send "1m"
  child:expect "3"
  local direct <close> = weir.jobs.open(replica.url .. "/2")
  lu.assertEquals(#direct:queue "q", 3)
end

function TestSentinels.test_with_tls_and_a_password()
  local certificate, key = new_certificate()
  local master_port, port = command.free_port(), command.free_port()
  local tls = ("tls-cert-file %s\ntls-key-file %s\ntls-ca-cert-file %s\n"):format(certificate, key, certificate)
  -- stylua: ignore
  start_redis(
    "--tls-port", master_port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate,
    "--user", "ada", "on", ">s3cret", "~weir:*", "&weir:*", "+@all", "-@dangerous"
  )
  start_sentinel(master_port, 1, ("%stls-replication yes\ntls-port %d"):format(tls, port))
  local url = ("rediss+sentinel://ada:s3cret@127.0.0.1:%d/main?sentinel_password=watchw0rd"):format(port)
    .. ("&cert_file=%s&key_file=%s"):format(certificate, key)
  local source = "q:push('say', 'ran') q:work({ say = print }, { until_empty = true })"
  expect(command.script(opening(url .. "&ca_file=" .. certificate) .. source), 0, "ran\n", "")
  lu.assertStrContains(expect(command.script(opening(url)), 1).stderr, "self-signed certificate")
end

suite.run()
