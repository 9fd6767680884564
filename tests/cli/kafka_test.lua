-- weir.kafka on librdkafka's mock cluster. Joining a group takes seconds there, so the scenarios run side by side,
-- each with a cluster of its own.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local kafka = weir.kafka

local Cluster = {}
Cluster.__index = Cluster

local function start_cluster()
  local process = command.launch { command.build .. "/tests/kafka_cluster" }
  weir.defer(function() process:kill() end)
  return setmetatable({ process = process, address = process:next_line() }, Cluster)
end

function Cluster:order(line)
  self.process:send(line)
  self.process:expect "ok"
end

local CODES = {
  MSG_SIZE_TOO_LARGE = 10,
  NOT_ENOUGH_REPLICAS = 19,
  TOPIC_AUTHORIZATION_FAILED = 29,
  OUT_OF_ORDER_SEQUENCE_NUMBER = 45,
}

function Cluster:refuse(name) self:order("refuse " .. CODES[name]) end

function Cluster:config(extra)
  local config = {
    ["bootstrap.servers"] = self.address,
    ["group.id"] = "readers",
    ["session.timeout.ms"] = 6000, -- the mock takes this long, less a second, over each later rebalance
    ["heartbeat.interval.ms"] = 200,
    ["auto.commit.interval.ms"] = 50,
    ["reconnect.backoff.max.ms"] = 200,
  }
  for name, value in pairs(extra or {}) do
    config[name] = value
  end
  return config
end

---Sends the numbers from 1 to `count` for each key to the topic "events".
function Cluster:fill(keys, count, padding)
  local producer <close> = kafka.producer(self:config())
  local senders <close> = weir.queue { limit = 500 }
  for number = 1, count do
    for _, key in ipairs(keys) do
      senders:push(producer.send, producer, "events", number .. (" "):rep(padding or 0), key)
    end
  end
end

---Starts a script that has `config`.
function Cluster:start(source, extra, ...)
  local prelude = ("local config = weir.json.decode %q "):format(weir.json.encode(self:config(extra)))
  return command.start(prelude .. source, ...)
end

---Consumes in the background until the scenario ends.
function Cluster:consume(extra, topics, queue, job)
  local task = weir.spawn(kafka.consume, self:config(extra), topics, queue, job)
  weir.defer(function()
    task:cancel()
    task:result()
  end)
  return task
end

---The first `count` messages that a consumer gets.
function Cluster:read(topic, count, extra)
  local messages = {}
  local task = self:consume(extra, topic, weir.queue { limit = 1 }, function(m) table.insert(messages, m) end)
  command.eventually(function() return #messages >= count end)
  task:cancel()
  task:result()
  return messages
end

local KEYS = { "a", "b", "c", "d", "e", "f", "g", "h" }

local Progress = {}
Progress.__index = Progress

---Checks that each key's numbers come without a gap. Those that come again must do so in order too.
local function new_progress() return setmetatable({ highest = {}, latest = {}, distinct = 0, repeats = 0 }, Progress) end

function Progress:note(key, value)
  local number, highest = math.tointeger(tonumber(value)), self.highest[key] or 0
  lu.assertTrue(number <= highest + 1, ("%s skips from %d to %d"):format(key, highest, number))
  if self.latest[key] then lu.assertEquals(number, self.latest[key] + 1, "the order of " .. key) end
  self.latest[key], self.highest[key] = number, math.max(number, highest)
  if number > highest then self.distinct = self.distinct + 1 end
  if number <= highest then self.repeats = self.repeats + 1 end
end

function Progress:note_lines(text)
  for key, value in text:gmatch "(%a) (%d+)" do
    self:note(key, value)
  end
end

function Progress:follow(process, distinct)
  while self.distinct < distinct do
    self:note_lines(process:next_line())
  end
end

---Another consumer takes over, and may go back.
function Progress:hand_over() self.latest = {} end

-- Prints each message as it ends. Three in ten attempts fail.
local UNSTEADY_CONSUMER = [[
  local q = weir.queue { limit = 6, capacity = 4, retry = { retries = 100, delay = "2ms", factor = 1 } }
  weir.kafka.consume(config, "events", q, function(message)
    weir.sleep(math.random() * 0.02)
    if math.random() < 0.3 then error "again" end
    print(message.key .. " " .. message.value)
  end)
  print "returned"]]

local scenarios = {}

function scenarios.a_killed_consumer_loses_no_message_and_keeps_each_keys_order(cluster)
  cluster:fill(KEYS, 100)
  local progress = new_progress()
  local first <close> = cluster:start(UNSTEADY_CONSUMER)
  progress:follow(first, 400)
  progress:note_lines(first:kill().stdout)
  local before = progress.distinct
  progress:hand_over()
  cluster:fill({ "z" }, 1) -- so that the second has work, however far the first came
  local second <close> = cluster:start(UNSTEADY_CONSUMER)
  progress:follow(second, 801)
  lu.assertTrue(progress.repeats < before, "nothing was committed")
end

function scenarios.no_commit_passes_a_message_that_has_not_ended(cluster)
  cluster:fill(KEYS, 5)
  local first <close> = cluster:start [[
    weir.kafka.consume(config, "events", weir.queue { limit = 8 }, function(message)
      if message.key == "a" and message.value == "2" then weir.sleep "1h" end
      print(message.key .. " " .. message.value)
    end)]]
  local progress = new_progress()
  progress:follow(first, 36)
  first:signal "INT"
  command.expect(first:finish(), 130, "", "")
  progress:hand_over()
  local second <close> = cluster:start(UNSTEADY_CONSUMER)
  progress:follow(second, 40)
end

function scenarios.sigterm_drains_commits_and_returns(cluster)
  cluster:fill(KEYS, 40)
  local progress, no_timed_commit = new_progress(), { ["auto.commit.interval.ms"] = 3600000 }
  local first <close> = cluster:start(UNSTEADY_CONSUMER, no_timed_commit, "--grace", "1m")
  progress:follow(first, 20)
  first:signal "TERM"
  local rest = command.expect(first:finish(), 0, nil, "").stdout
  lu.assertStrMatches(rest, ".*returned\n")
  progress:note_lines(rest)
  local second <close> = cluster:start(UNSTEADY_CONSUMER) -- no hand-over: it must repeat nothing
  progress:follow(second, 320)
end

local function rebalance(cluster, strategy)
  cluster:fill(KEYS, 1000)
  local highest, running, joined, counts = {}, {}, false, { 0, 0 }
  local function join(member)
    local extra = { ["partition.assignment.strategy"] = strategy }
    return cluster:consume(extra, "events", weir.queue { limit = 8 }, function(message)
      local key, number = message.key, tonumber(message.value)
      lu.assertNil(running[key], "two at once")
      lu.assertTrue(number <= (highest[key] or 0) + 1, "a gap")
      running[key] = true
      weir.defer(function() running[key] = nil end)
      weir.sleep(joined and 0 or 0.05)
      highest[key], counts[member] = math.max(number, highest[key] or 0), counts[member] + 1
      joined = joined or member == 2
    end)
  end
  local first = join(1)
  command.eventually(function() return counts[1] > 0 end)
  local second = join(2)
  command.eventually(function()
    for _, key in ipairs(KEYS) do
      if highest[key] ~= 1000 then return false end
    end
    return joined
  end)
  lu.assertEquals({ first.state, second.state }, { "running", "running" })
end

function scenarios.a_rebalance_waits_for_running_messages(cluster) rebalance(cluster, "range") end

function scenarios.so_does_a_cooperative_one(cluster) rebalance(cluster, "cooperative-sticky") end

function scenarios.a_message_arrives_as_it_was_sent(cluster)
  local producer <close> = kafka.producer(cluster:config())
  local partition, offset = producer:send("events", "\0\xff", "k\0", { headers = { trace = "\0t" } })
  lu.assertEquals({ producer:send("events", nil, "k\0") }, { partition, offset + 1 })
  producer:send("events", "", "k\0")
  local messages = cluster:read("events", 3)
  lu.assertAlmostEquals(messages[1].time, weir.time(), 600)
  messages[1].time = nil
  lu.assertEquals(
    messages[1],
    { topic = "events", partition = partition, offset = 0, key = "k\0", value = "\0\xff", headers = { trace = "\0t" } }
  )
  lu.assertEquals({ messages[2].value, messages[3].value }, { nil, "" })
end

function scenarios.a_failure_stops_the_consumer_at_that_message(cluster)
  cluster:fill({ "a" }, 5)
  local seen = {}
  local function handle(message)
    table.insert(seen, weir.current().key .. message.value)
    if message.value == "3" then error("poison", 0) end
  end
  local err = suite.raises("failed", kafka.consume, cluster:config(), "events", weir.queue(), { handle, retry = 1 })
  lu.assertEquals(seen, { "a1", "a2", "a3", "a3" })
  lu.assertEquals({ err.cause, err.topic, err.offset }, { "poison", "events", 2 })
  lu.assertEquals(cluster:read("events", 1)[1].value, "3")
end

function scenarios.a_failure_goes_to_the_dead_letter_topic(cluster)
  cluster:fill({ "a" }, 3)
  local consumer <close> = cluster:start(
    [[weir.kafka.consume(config, { "events" }, weir.queue { retry = 1 }, function(message)
      if message.offset == 1 then message.value = "changed" error("poison", 0) end
      print(message.value)
      if message.value == "3" then weir.stop() end
    end)]],
    { dead_letter = "dead" }
  )
  local result = command.expect(consumer:finish(), 0, "1\n3\n")
  lu.assertStrContains(result.stderr, "failed and went to 'dead': poison\n")
  local letter = cluster:read("dead", 1, { ["group.id"] = "undertakers" })[1]
  lu.assertEquals({ letter.key, letter.value }, { "a", "2" })
  local headers = letter.headers
  lu.assertEquals({ headers["weir-topic"], headers["weir-offset"], headers["weir-error"] }, { "events", "1", "poison" })
end

function scenarios.a_dead_letter_that_is_refused_stops_the_consumer(cluster)
  cluster:fill({ "a" }, 2)
  cluster:refuse "TOPIC_AUTHORIZATION_FAILED"
  local config = cluster:config { dead_letter = "dead" }
  local err = suite.raises("failed", kafka.consume, config, "events", weir.queue(), suite.failing "poison")
  lu.assertEquals({ err.offset, err.cause.code, err.cause.retryable }, { 0, "TOPIC_AUTHORIZATION_FAILED", false })
end

-- Fails each message, and ends once the first has been dealt with.
local POISONED_CONSUMER = [[
  weir.kafka.consume(config, "events", weir.queue(), function(message)
    print(#(message.value or ""), message.headers.via, message.headers.flag)
    weir.stop()
    error("poison", 0)
  end)]]

function scenarios.a_dead_letter_keeps_repeated_and_null_headers(cluster)
  cluster:order "odd"
  command.expect(cluster:start(POISONED_CONSUMER, { dead_letter = "dead" }):finish(), 0, "0\tb\t\n")
  cluster.process:send "headers"
  lu.assertStrMatches(
    cluster.process:next_line(),
    "via=a flag=null via=b weir%-topic=events weir%-partition=%d weir%-offset=0 weir%-error=poison "
  )
end

function scenarios.only_the_broker_limits_a_dead_letters_size_and_weirs_headers_give_way(cluster)
  local producer <close> = kafka.producer(cluster:config { ["message.max.bytes"] = 2000000 })
  producer:send("events", ("x"):rep(1048000), "")
  cluster:refuse "MSG_SIZE_TOO_LARGE"
  local result = command.expect(cluster:start(POISONED_CONSUMER, { dead_letter = "dead" }):finish(), 0)
  lu.assertStrContains(result.stderr, "went to 'dead' without weir's headers")
  local letter = cluster:read("dead", 1, { ["group.id"] = "undertakers" })[1]
  lu.assertEquals({ #letter.value, letter.key, letter.headers }, { 1048000, "", {} })
end

function scenarios.dead_letters_that_wait_count_against_the_partitions_share(cluster)
  local producer <close> = kafka.producer(cluster:config { partitioner = "consistent" }) -- no key, yet one partition
  weir.queue({ limit = 500 }):map({ ("x"):rep(6000):byte(1, -1) }, function() producer:send("events", "x") end)
  cluster:order "stall"
  local failures, has_marker = 0, false
  cluster:consume({ dead_letter = "dead" }, "events", weir.queue { limit = 4, capacity = 4 }, function(message)
    has_marker, failures = has_marker or message.key ~= nil, failures + 1
    assert(message.key, "poison")
  end)
  command.eventually(function() return failures >= 1024 end)
  lu.assertNotEquals(producer:send("events", "marker", "a"), 0)
  command.eventually(function() return has_marker end)
  lu.assertTrue(failures < 1100, failures)
end

function scenarios.an_empty_key_keeps_to_one_partition(cluster)
  local producer <close> = kafka.producer(cluster:config { ["sticky.partitioning.linger.ms"] = 0 })
  for offset = 0, 19 do
    lu.assertEquals({ producer:send("events", "x", "") }, { 0, offset })
  end
end

function scenarios.a_retry_keeps_the_order_without_idempotence(cluster)
  local producer <close> = kafka.producer(cluster:config { acks = 1, ["batch.num.messages"] = 1 })
  producer:send("events", "first", "k")
  local function send(value) return (select(2, producer:send("events", value, "k"))) end
  for last = 0, 36, 4 do
    cluster:refuse "NOT_ENOUGH_REPLICAS"
    local offsets = weir.queue({ limit = 4 }):map({ "a", "b", "c", "d" }, send)
    lu.assertEquals(offsets, { last + 1, last + 2, last + 3, last + 4 })
  end
end

function scenarios.the_message_of_a_cancelled_send_is_not_overtaken_without_idempotence(cluster)
  local producer <close> = kafka.producer(cluster:config { acks = 1, ["batch.num.messages"] = 1 })
  producer:send("events", "first", "k")
  for last = 0, 18, 2 do
    cluster:refuse "NOT_ENOUGH_REPLICAS"
    local begun = weir.channel(1)
    local sender = weir.spawn(function()
      begun:send(true)
      producer:send("events", "given up", "k")
    end)
    begun:receive()
    sender:cancel()
    lu.assertEquals(select(2, producer:send("events", "next", "k")), last + 2)
  end
end

function scenarios.no_error_is_retryable_after_a_fatal_one(cluster)
  local sender <close> = cluster:start [[
    local producer <close> = weir.kafka.producer(config)
    print((select(2, producer:send("events", "x", "k"))))
    io.read()
    for _ = 1, 2 do
      local _, err = pcall(producer.send, producer, "events", "x", "k")
      print(err.code, err.retryable, err.message:match "make a new one")
    end]]
  sender:expect "0"
  cluster:refuse "OUT_OF_ORDER_SEQUENCE_NUMBER"
  sender:send ""
  command.expect(sender:finish(), 0, ("OUT_OF_ORDER_SEQUENCE_NUMBER\tfalse\tmake a new one\n"):rep(2))
end

function scenarios.a_cancelled_queue_stops_the_consumer(cluster)
  cluster:fill({ "a" }, 2)
  local queue = weir.queue()
  suite.raises("cancelled", kafka.consume, cluster:config(), "events", queue, function() queue:cancel() end)
end

-- Held at once, the backlog would pass the cap. The stall is longer than the group lets a member go without polling.
function scenarios.a_stalled_consumer_holds_little_and_stays_in_its_group(cluster)
  cluster:fill(KEYS, 2000)
  local consumer <close> = cluster:start(
    [[local q, stalled = weir.queue { limit = 2, capacity = 2 }, false
    weir.kafka.consume(config, "events", q, function(message)
      if not stalled then
        stalled = true
        q:pause()
        weir.sleep "7s"
        q:resume()
      end
      print(message.key .. " " .. message.value)
    end)]],
    { ["max.poll.interval.ms"] = 6000 },
    "--memory",
    "8M"
  )
  new_progress():follow(consumer, 16000)
end

function scenarios.a_hot_key_holds_up_only_its_partition(cluster)
  cluster:fill({ "a" }, 3000, 1000)
  local consumer <close> = cluster:start [[
    weir.kafka.consume(config, "events", weir.queue(), function(message)
      print(message.key)
      if message.key == "a" then weir.sleep "1h" end
      print(weir.memory() < 6e6)
    end)]]
  consumer:expect "a"
  cluster:fill({ "d" }, 1)
  consumer:expect "d"
  consumer:expect "true"
end

function scenarios.a_broker_that_is_away_is_said_once(cluster)
  cluster:order "down"
  local sender <close> = cluster:start(
    [[local producer = weir.kafka.producer(config)
    for _ = 1, 4 do print(select(2, pcall(weir.timeout, 0.5, producer.send, producer, "events", "x", "k")).kind) end
    print(select(2, producer:send("events", "last", "k")))]],
    { ["queue.buffering.max.messages"] = 2 }
  )
  for _ = 1, 4 do
    sender:expect "timeout"
  end
  cluster:order "up"
  local result = command.expect(sender:finish(), 0, "2\n") -- the two that found no room were never sent
  lu.assertEquals(select(2, result.stderr:gsub("Kafka", "")), 1, result.stderr)
  lu.assertStrContains(result.stderr, ("weir: waiting for Kafka at '%s': "):format(cluster.address))
end

function scenarios.a_consumer_outlasts_its_brokers_absence_and_can_be_stopped_during_it(cluster)
  cluster:fill({ "a" }, 1)
  local consumer <close> =
    cluster:start [[weir.kafka.consume(config, "events", weir.default, function(message) print(message.key) end)]]
  consumer:expect "a"
  cluster:order "down"
  cluster:order "up"
  cluster:fill({ "b" }, 1)
  repeat
  until consumer:next_line() == "b"
  cluster:order "down"
  consumer:signal "INT"
  command.expect(consumer:finish(), 130)
end

function scenarios.a_send_fails_with_a_kind(cluster)
  local producer <close> = kafka.producer(cluster:config())
  local err = suite.raises("io", producer.send, producer, "events", ("x"):rep(2000000))
  lu.assertEquals({ err.code, err.retryable }, { "MSG_SIZE_TOO_LARGE", false })
  cluster:order "down"
  local result = cluster
    :start(
      [[
    local hasty = weir.kafka.producer(config)
    print(select(2, pcall(hasty.send, hasty, "events", "x")).kind)
    config["message.timeout.ms"] = nil
    local patient = weir.kafka.producer(config)
    local function send() print(select(2, pcall(patient.send, patient, "events", "x")).kind) end
    weir.all { send, send, function() pcall(weir.timeout, 0.1, patient.close, patient) end }
    send()]],
      { ["message.timeout.ms"] = 100 }
    )
    :finish()
  command.expect(result, 0, "timeout\nclosed\nclosed\nclosed\n")
end

function scenarios.closing_a_producer_lets_begun_work_end(cluster)
  local sender <close> = cluster:start [[
    do
      local producer <close> = weir.kafka.producer(config)
      weir.spawn(function() print((select(2, producer:send("events", "x", "k")))) end)
      weir.yield()
    end
    local producer <close> = weir.kafka.producer(config)
    weir.push(function()
      weir.stop()
      weir.sleep(0.1)
      print((select(2, producer:send("events", "x", "k"))))
    end)
    repeat weir.yield() until weir.stopping()
    weir.push(print)]]
  command.expect(sender:finish(), 143, "0\n1\n")
end

function scenarios.the_example_records_orders(cluster)
  command.expect(command.run { "examples/orders.lua", cluster.address, "send", "ada", "tea", "cake" }, 0, "", "")
  local ledger = weir.fs.tempdir()
  local reader <close> = command.launch { command.weir, "examples/orders.lua", cluster.address, "read", ledger }
  reader:expect "ada: tea"
  reader:expect "ada: cake"
  reader:signal "TERM"
  command.expect(reader:finish(), 0, "", "")
  lu.assertEquals(weir.fs.read(ledger .. "/ada/000000000001"), "cake")
end

TestKafka = {}

local running = {}
for name in pairs(scenarios) do
  TestKafka["test_" .. name] = function() assert(table.unpack(running[name])) end
end

function TestKafka.test_misuse_is_reported_at_the_callers_line_without_secrets()
  local cluster = start_cluster()
  local function refuses(text, extra) suite.refuses(text, kafka.producer, cluster:config(extra)) end
  refuses('No such configuration property: "bootstrap.server"', { ["bootstrap.server"] = "x" })
  refuses('"compression.codec"', { ["compression.codec"] = "zip" })
  refuses("'enable.auto.commit' cannot be set", { ["enable.auto.commit"] = false })
  refuses("'sasl.password' must be a number", { ["sasl.password"] = "hunter2\0" })
  refuses('Invalid value "***"', { ["sasl.password"] = "hunter-2", ["security.protocol"] = "hunter-2" })
  refuses("a user belongs in", { ["bootstrap.servers"] = "ada:hunter2@" .. cluster.address })
  refuses("`acks` must be set to `all`", { acks = 1, ["enable.idempotence"] = true })
  suite.refuses("needs 'bootstrap.servers'", kafka.producer, {})
  suite.refuses("got a string value", kafka.producer, cluster.address)

  local producer <close> = kafka.producer(cluster:config { acks = 1 })
  suite.refuses("bad topic", producer.send, producer, "a b", "x")
  suite.refuses("bad value", producer.send, producer, "events", {})
  suite.refuses("bad headers", producer.send, producer, "events", "x", nil, { headers = { "x" } })

  local queue = weir.default
  suite.refuses("needs 'group.id'", kafka.consume, { ["bootstrap.servers"] = cluster.address }, "a", queue, print)
  suite.refuses("bad dead_letter", kafka.consume, cluster:config { dead_letter = "a" }, "a", queue, print)
  suite.refuses("No such configuration", kafka.consume, cluster:config { nonsense = 1 }, "a", queue, print)
  suite.refuses("bad topics", kafka.consume, cluster:config(), {}, queue, print)
  suite.refuses("bad queue", kafka.consume, cluster:config(), "a", print, print)
  suite.refuses("bad job", kafka.consume, cluster:config(), "a", queue)
end

for name, scenario in pairs(scenarios) do
  running[name] = weir.spawn { function() scenario(start_cluster()) end, name = name, timeout = "80s" }
end
for name, task in pairs(running) do
  local ok, err = task:result()
  running[name] = { ok, not ok and ("%s\n%s"):format(err, task.traceback) or nil }
end

suite.run()
