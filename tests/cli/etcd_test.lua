local command = require "support.command"
local etcd = require "support.etcd"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local connect, raises, refuses = weir.etcd.connect, suite.raises, suite.refuses

local function line_length(cluster, name)
  local count = 0
  for _ in pairs((cluster:get("weir/locks/" .. name .. "/", { prefix = true }))) do
    count = count + 1
  end
  return count
end

local function await_line(cluster, name, length)
  command.eventually(function() return line_length(cluster, name) == length end)
end

---A process that leads until it is stopped. Its lease outlasts the test, so only resigning can free the name.
local function candidate(url)
  return command.start(([[weir.etcd.connect(%q):lead("boss", function(fence)
      weir.defer(function() print "cleaned up" end)
      print(fence)
      weir.sleep "1h"
    end, { ttl = "1h" })
    print "returned"]]):format(url))
end

TestKeys = {}

function TestKeys.test_get_put_and_delete_carry_any_bytes()
  local server <close> = etcd.start(1)
  local cluster, bytes = connect(server.url), ""
  for byte = 0, 255 do
    bytes = bytes .. string.char(byte)
  end
  for _, value in ipairs { "", "\0", "ab", "\0\0\0", bytes, bytes:rep(1000) } do
    local revision = cluster:put(bytes, value)
    lu.assertEquals({ cluster:get(bytes) }, { value, revision })
  end
  lu.assertEquals({ cluster:delete(bytes), cluster:delete(bytes), (cluster:get(bytes)) }, { true, false })

  local all = { a = "1", ["a\255"] = "2", ["a\255\255z"] = "3", b = "", ["\255"] = "foob" }
  for key, value in pairs(all) do
    cluster:put(key, value)
  end
  lu.assertEquals(etcd.post(server.url, "kv/range", { key = "/w==" }).kvs[1].value, "Zm9vYg==")
  lu.assertEquals(cluster:get("", { prefix = true }), all)
  lu.assertEquals(cluster:get("a\255", { prefix = true }), { ["a\255"] = "2", ["a\255\255z"] = "3" })
  lu.assertEquals(cluster:get("\255", { prefix = true }), { ["\255"] = "foob" })
  lu.assertEquals(cluster:get("c", { prefix = true }), {})

  local revisions = weir.map({ "a", "b", "c", "d", "e", "f" }, function(value) return cluster:put("hot", value) end)
  table.sort(revisions)
  lu.assertEquals(revisions[6] - revisions[1], 5)
end

function TestKeys.test_a_write_takes_effect_once_whatever_becomes_of_a_try()
  local server <close> = etcd.start(1)
  local direct = connect(server.url)
  local losing <close> = etcd.proxy(server.url, "lose reply")
  for _, method in ipairs { "put", "delete" } do
    local cluster = connect({ losing.url, server.url }, { timeout = "1m" })
    local task = weir.spawn(cluster[method], cluster, "key", "mine")
    losing:expect "forwarded"
    local revision = direct:put("key", "theirs")
    losing:send ""
    lu.assertEquals(weir.timeout("30s", task.await, task), method == "delete" or revision - 1)
    lu.assertEquals({ direct:get "key" }, { "theirs", revision })
  end

  local late <close> = etcd.proxy(server.url, "deliver late")
  local cluster = connect({ late.url, server.url }, { timeout = "1m" })
  cluster:put("key", "old")
  cluster:put("key", "new")
  late:send ""
  late:expect "forwarded"
  lu.assertEquals(direct:get "key", "new")
end

function TestKeys.test_watch_gives_each_change_or_says_that_it_cannot()
  local server <close> = etcd.start(1)
  local cluster = connect(server.url)
  local first = cluster:put("a/1", "before")
  local changes <close> = cluster:watch("a/", { prefix = true })
  local large = ("\0\n"):rep(100000)
  cluster:put("a/1", large)
  cluster:put("b", "elsewhere")
  cluster:put("a/2", "")
  cluster:delete "a/1"
  lu.assertEquals(changes(), { key = "a/1", value = large, revision = first + 1 })
  lu.assertEquals(changes(), { key = "a/2", value = "", revision = first + 3 })
  lu.assertEquals(changes(), { key = "a/1", revision = first + 4 })
  raises("timeout", weir.timeout, 0.01, changes)
  cluster:put("a/3", "later")
  lu.assertEquals(changes().value, "later")
  lu.assertEquals(cluster:watch("a/1", { after = 0 })().value, "before")

  etcd.post(server.url, "kv/compaction", { revision = first + 3 })
  lu.assertEquals(raises("closed", cluster:watch("a/1", { after = first })).compacted, first + 3)
end

function TestKeys.test_a_watch_never_skips_a_deletion_at_the_compacted_revision()
  local server <close> = etcd.start(1)
  local cluster = connect(server.url)
  local put = cluster:put("key", "old")
  cluster:delete "key"
  etcd.post(server.url, "kv/compaction", { revision = put + 1, physical = true })
  cluster:put("key", "new")
  lu.assertEquals(raises("closed", cluster:watch("key", { after = put })).compacted, put + 1)
  lu.assertEquals(cluster:watch("key", { after = put + 1 })().value, "new")
end

function TestKeys.test_a_watch_that_was_left_behind_is_ended_by_the_collector()
  local server <close> = etcd.start(1)
  local source = [[local cluster = weir.etcd.connect(%q)
    local function peek() for change in cluster:watch("key", { after = 0 }) do return change.value end end
    cluster:put("key", "value")
    print(peek())
    repeat collectgarbage() weir.yield() until not weir.dump():find "etcd watch"]]
  command.expect(command.script(source:format(server.url)), 0, "value\n", "")
end

TestFailOver = {}

function TestFailOver.test_a_watch_goes_on_in_the_middle_of_a_revision()
  local function reply(is_fragment, ...)
    local events = {}
    for i, change in ipairs { ... } do
      events[i] = { kv = { key = change[1], mod_revision = tostring(change[2]) } }
    end
    return weir.json.encode { result = { header = {}, events = events, fragment = is_fragment } } .. "\n"
  end
  local a, b, c, d = { "YQ==", 5 }, { "Yg==", 6 }, { "Yw==", 6 }, { "ZA==", 7 }
  local member <close> = etcd.scripted {
    ["kv/range"] = { { 200, '{"header":{"revision":"9"}}' } },
    watch = {
      { 200, reply(true, a, b) },
      { 200, reply(true, a) .. reply(true, b, c) },
      { 200, reply(false, a, b, c, d) },
    },
  }
  local changes <close> = connect(member.url):watch("", { prefix = true, after = 4 })
  lu.assertEquals({ changes().key, changes().key, changes().key, changes().key }, { "a", "b", "c", "d" })
  local request = member:await_request "watch"
  lu.assertEquals({ request.create_request.start_revision, request.create_request.fragment }, { 4, true })
end

function TestFailOver.test_a_watch_that_fails_over_while_nobody_reads_loses_nothing()
  local fine = { 200, '{"header":{"revision":"9"}}' }
  local member <close> = etcd.scripted {
    ["kv/range"] = { fine, fine, { 503, "" }, fine },
    watch = { { 200, '{"result":{"header":{},"events":[{"kv":{"key":"YQ==","mod_revision":"5"}}]}}\n' } },
  }
  local changes <close> = connect(member.url, { timeout = 0.5 }):watch("a", { after = 4 })
  member:await_request "watch"
  lu.assertEquals(member:await_request("watch").create_request.start_revision, 4)
  lu.assertEquals(changes().revision, 5)
end

function TestFailOver.test_a_watch_raises_once_its_cluster_has_been_restored_or_replaced()
  local function header(id, revision)
    return { 200, weir.json.encode { header = { cluster_id = id, revision = revision } } }
  end
  for _, later in ipairs { header("1", "8"), header("2", "100") } do
    local member <close> =
      etcd.scripted { ["kv/range"] = { header("1", "9"), header("1", "9"), later }, watch = { { 200, "" } } }
    lu.assertStrContains(raises("closed", connect(member.url):watch "key").message, "restored or replaced")
  end
end

function TestFailOver.test_errors_are_understood_in_each_versions_words()
  local function failure(status, code, message) return { status, weir.json.encode { code = code, message = message } } end
  local fine, token = { 200, '{"header":{"revision":"3"}}' }, { 200, '{"header":{},"token":"t"}' }
  local member <close> = etcd.scripted {
    ["auth/authenticate"] = { token },
    ["kv/range"] = {
      failure(400, 9, "etcdserver: rpc not supported for learner"),
      failure(500, 2, "auth: revision in header is old"),
      failure(400, 3, "etcdserver: revision of auth store is old"),
      failure(401, 16, "etcdserver: invalid auth token"),
      fine,
      failure(500, 2, "auth: permission denied"),
    },
  }
  local cluster = connect(member.url:gsub("//", "//ada:pw@"), { timeout = "1m" })
  lu.assertEquals({ cluster:get "key" }, { nil, 3 })
  lu.assertEquals(raises("http", cluster.get, cluster, "key").reason, "permission denied")
end

function TestFailOver.test_a_connection_that_dies_under_any_request_of_a_lock_does_no_harm()
  local server <close> = etcd.start(1)
  local flaky <close> = etcd.proxy(server.url, "drop every other")
  lu.assertEquals(connect(flaky.url):lock("a", function() return "done" end, { ttl = "1h" }), "done")
  lu.assertEquals(line_length(connect(server.url), "a"), 0)
end

function TestFailOver.test_calls_and_watches_leave_a_hung_member_and_a_dead_one()
  local servers <close> = etcd.start(3)
  local urls = servers:leader_first()
  local endpoints = { etcd.refusing_url(), table.unpack(urls) }
  local changes <close> = connect(endpoints, { timeout = "500ms" }):watch "count"
  local writer = connect(endpoints, { timeout = "1500ms" })
  local function count(from, to)
    for n = from, to do
      writer:put("count", tostring(n))
    end
    for n = from, to do
      lu.assertEquals(weir.timeout("1m", changes).value, tostring(n))
    end
  end
  count(1, 10)
  servers.members[urls[1]]:signal "STOP"
  count(11, 20)
  servers.members[urls[1]]:signal "CONT"
  count(21, 30)
  servers.members[urls[2]]:kill()
  count(31, 40)
end

function TestFailOver.test_errors_say_what_is_wrong_and_hide_the_password()
  local url = etcd.refusing_url()
  local err = raises("io", function() connect(url:gsub("//", "//ada:se/c@ret@"), { timeout = "200ms" }):get "key" end)
  lu.assertStrContains(err.message, url)
  lu.assertNotStrContains(err.message, "ret@")
  lu.assertTrue(err.retryable)

  local server <close> = etcd.start(1)
  local other = server.url .. "/something/else"
  lu.assertStrContains(raises("parse", function() connect(other):lead("boss", print) end).message, "not one of etcd")
  lu.assertNil((connect({ other, server.url }):get "key"))
end

function TestFailOver.test_users_log_in_again_when_their_token_has_gone()
  local server <close> = etcd.start(1)
  local function as(login)
    return connect((server.url:gsub("//", function() return "//" .. login .. "@" end)))
  end
  local root = as "root:p%40ss/word"
  root:put("key", "open")
  etcd.post(server.url, "auth/user/add", { name = "root", password = "p@ss/word" })
  etcd.post(server.url, "auth/user/grant", { user = "root", role = "root" })
  etcd.post(server.url, "auth/enable")
  lu.assertEquals(root:lock("name", function() return root:watch("key", { after = 0 })().value end), "open")

  local login = { name = "root", password = "p@ss/word" }
  local headers = { authorization = etcd.post(server.url, "auth/authenticate", login).token }
  weir.http.post(server.url .. "/v3/auth/user/changepw", { json = login, headers = headers }) -- drops its tokens
  lu.assertEquals(root:get "key", "open")

  local err = raises("http", function() as("root:wrong-secret"):lead("boss", print) end)
  lu.assertStrContains(err.message, "authentication failed")
  lu.assertNotStrContains(err.message, "wrong-secret")
  raises("http", function() connect(server.url):watch "key" end)

  local function count_logins(password)
    local function total()
      local pattern = 'grpc_server_started_total{grpc_method="Authenticate".-} (%d+)'
      return tonumber(weir.http.get(server.url .. "/metrics").body:match(pattern))
    end
    local before, cluster = total(), as("root:" .. password)
    local outcomes = weir
      .queue({ limit = 4 })
      :map({ 1, 2, 3, 4 }, function() return (pcall(cluster.get, cluster, "key")) end)
    return total() - before, outcomes
  end
  lu.assertEquals({ count_logins "p%40ss/word" }, { 1, { true, true, true, true } })
  lu.assertEquals({ count_logins "wrong" }, { 1, { false, false, false, false } })
end

TestHolding = {}

function TestHolding.test_a_lock_goes_to_one_at_a_time_in_order()
  local server <close> = etcd.start(1)
  local cluster, gate, events, tasks = connect(server.url), weir.channel(), {}, {}
  for i = 1, 4 do
    tasks[i] = weir.spawn(cluster.lock, cluster, "a", function(fence)
      weir.defer(function() table.insert(events, "out" .. i) end)
      table.insert(events, "in" .. i)
      gate:receive()
      return fence
    end, { ttl = "1h" })
    await_line(cluster, "a", i)
  end
  lu.assertEquals({ cluster:lock("a/b", function() return 1, nil, 3 end) }, { 1, nil, 3 })
  tasks[2]:cancel()
  await_line(cluster, "a", 3)
  gate:close()
  local fences = weir.all { tasks[1], tasks[3], tasks[4] }
  lu.assertEquals(table.concat(events, " "), "in1 out1 in3 out3 in4 out4")
  lu.assertTrue(fences[1] < fences[2] and fences[2] < fences[3])

  for _, method in ipairs { cluster.lock, cluster.lead } do
    lu.assertEquals(method(cluster, "a", function() return "result" end), "result")
    raises("timeout", method, cluster, "a", { function() weir.sleep "1h" end, timeout = 0.01 })
    raises("own", method, cluster, "a", suite.failing { kind = "own" })
    lu.assertEquals(line_length(cluster, "a"), 0)
  end
end

local function depose(cluster, name)
  cluster:delete((next((cluster:get("weir/locks/" .. name .. "/", { prefix = true })))))
end

function TestHolding.test_a_hold_stops_its_schedules_and_lasts_until_its_tasks_have_ended()
  local server <close> = etcd.start(1)
  local cluster, queue, ticking, gate = connect(server.url), weir.queue(), weir.channel(), weir.channel()
  local schedules, lines = {}, {}
  local function note_line() table.insert(lines, line_length(cluster, "a")) end
  local batch <close> = weir.batch(function() end, { wait = "1h" })
  local result = cluster:lock("a", function()
    schedules = { weir.every("1h", print), weir.cron("0 0 1 1 *", print), weir.signal("USR2", print) }
    table.insert(
      schedules,
      weir.every(0.001, function()
        ticking:close()
        gate:receive()
        note_line()
      end)
    )
    weir.spawn(function()
      schedules[1]:await()
      gate:close()
      table.insert(schedules, weir.every(0.001, print))
      weir.map({ 1 }, function() queue:push { note_line, delay = 0.01 } end)
    end)
    batch:add "it belongs to the batch"
    ticking:receive()
    return "result"
  end)
  lu.assertEquals({ result, lines, line_length(cluster, "a") }, { "result", { 1, 1 }, 0 })
  for i = 1, 5 do
    lu.assertEquals(schedules[i].state, "done")
  end
end

function TestHolding.test_a_holder_lends_its_slot_to_the_tasks_that_it_has_pushed()
  local server <close> = etcd.start(1)
  local cluster, queue = connect(server.url), weir.queue { limit = 1 }
  local function hold()
    return cluster:lock("a", function() return queue:push(type, 1) end).state
  end
  lu.assertEquals(queue:map({ 1, 2 }, hold), { "done", "done" })
end

function TestHolding.test_a_holders_tasks_are_cancelled_however_the_hold_goes_wrong()
  local server <close> = etcd.start(1)
  local cluster, paused = connect(server.url), weir.queue()
  paused:pause()
  local outsider = paused:push(type, 1)
  local endings = {
    own = function() error { kind = "own" } end,
    cancelled = function(caller) caller:cancel() end,
    io = function() weir.spawn(depose, cluster, "a") end,
  }
  for kind, finish in pairs(endings) do
    local tasks, cleaned, caller = {}, nil, nil
    local function child(begun)
      weir.defer(function()
        cleaned = weir.spawn(type, 1):await()
        table.insert(tasks, weir.spawn(weir.sleep, "1h"))
      end)
      table.insert(tasks, paused:push(print))
      table.insert(tasks, weir.every("1h", print))
      begun:close()
      pcall(weir.sleep, "1h")
      table.insert(tasks, weir.spawn(print))
    end
    caller = weir.spawn(cluster.lock, cluster, "a", function()
      local begun = weir.channel()
      table.insert(tasks, weir.spawn(child, begun))
      begun:receive()
      finish(caller)
    end, { ttl = "1h" })
    raises(kind, caller.await, caller)
    local states = weir.map(tasks, function(task) return task.state end)
    local clock = kind == "io" and "done" or "cancelled" -- there the job has returned first
    lu.assertEquals(states, { "cancelled", "cancelled", clock, "cancelled", "cancelled" })
    lu.assertEquals({ cleaned, outsider.state, line_length(cluster, "a") }, { "number", "waiting", 0 })
  end
  outsider:cancel()
end

function TestHolding.test_asking_for_a_name_that_one_holds_is_a_deadlock()
  local server <close> = etcd.start(1)
  local elsewhere <close> = etcd.start(1)
  local cluster, same = connect(server.url), connect(server.url)
  cluster:lock("a", function()
    lu.assertStrContains(raises("deadlock", cluster.lock, cluster, "a", print).message, "'a' is held")
    cluster:lock("b", function() weir.push(raises, "deadlock", same.lead, same, "a", print):await() end)
    lu.assertEquals(connect(elsewhere.url):lock("a", type), "number")
  end)
end

function TestHolding.test_a_lost_hold_reaches_a_task_that_computes()
  local server <close> = etcd.start(1)
  local source = [[local cluster, task = weir.etcd.connect(%q), nil
    local function job() task = weir.spawn(function() while true do end end) end
    print(select(2, pcall(cluster.lock, cluster, "a", job, { ttl = "2s" })).kind, task.state)]]
  command.expect(command.script(source:format(server.url)), 0, "io\tcancelled\n")
end

function TestHolding.test_a_lease_is_renewed_until_it_is_taken_away()
  local server <close> = etcd.start(1)
  local cluster = connect(server.url)
  local outlasted = false
  local err = raises("io", cluster.lock, cluster, "a", function()
    -- A key with an equal lease that nobody renews shows when this one would have ended.
    local changes <close> = cluster:watch "x"
    etcd.post(server.url, "kv/put", { key = "eA==", lease = etcd.post(server.url, "lease/grant", { TTL = 3 }).ID })
    outlasted = changes().value and not changes().value
    depose(cluster, "a")
    weir.sleep "1h"
  end, { ttl = "3s" })
  lu.assertStrContains(err.message, "lost the lock 'a'")
  lu.assertTrue(outlasted)
end

function TestHolding.test_a_leader_that_computes_or_is_cut_off_is_cancelled_and_stands_again()
  local server <close> = etcd.start(1)
  local leader <close> = command.start(([[local terms = 0
    weir.etcd.connect(%q):lead("boss", function(fence)
      terms = terms + 1
      print(fence)
      if terms == 3 then return end
      local _, err = pcall(function() while terms == 1 do end weir.sleep "1h" end)
      print(err.kind)
    end, { ttl = "2s" })]]):format(server.url))
  local first = tonumber(leader:next_line())
  leader:expect "cancelled"
  local second = tonumber(leader:next_line())
  server.members[server.url]:signal "STOP"
  leader:expect "cancelled"
  server.members[server.url]:signal "CONT"
  lu.assertTrue(first < second and second < tonumber(leader:next_line()))
  lu.assertStrContains(command.expect(leader:finish(), 0).stderr, "no longer leading 'boss'")
end

function TestHolding.test_signals_make_a_leader_resign_and_a_standby_leave()
  local server <close> = etcd.start(1)
  local cluster = connect(server.url)
  local first <close> = candidate(server.url)
  local fence = tonumber(first:next_line())
  local standby <close> = candidate(server.url)
  local second <close> = candidate(server.url)
  await_line(cluster, "boss", 3)
  standby:signal "TERM"
  command.expect(standby:finish(), 0, "returned\n", "")
  first:signal "INT"
  command.expect(first:finish(), 130, "cleaned up\n")
  lu.assertTrue(tonumber(second:next_line()) > fence)
  second:signal "TERM"
  command.expect(second:finish(), 0, "cleaned up\nreturned\n", "")
  lu.assertEquals(line_length(cluster, "boss"), 0)
end

function TestHolding.test_a_drain_ends_a_watch_and_lets_a_locked_job_finish()
  local server <close> = etcd.start(1)
  local source = [[local cluster = weir.etcd.connect(%q)
    print(cluster:lock("a", function()
      local changes = cluster:watch "key"
      print "send TERM"
      for _ in changes do end
      cluster:put("key", "finished")
      return (cluster:get "key")
    end))]]
  command.expect(command.signalled(source:format(server.url)), 0, "finished\n", "")
end

TestArguments = {}

function TestArguments.test_bad_ones_are_refused_before_any_request()
  refuses("bad endpoints", connect, {})
  refuses("bad endpoint", connect, 2379)
  for _, url in ipairs { "ada:secret@host:2379", "redis://ada:secret@host", "http://ada:secret@a,http://b" } do
    refuses("bad endpoint", connect, url)
    lu.assertNotStrContains(select(2, pcall(connect, url)), "secret")
  end
  local url = etcd.refusing_url()
  local cluster = connect(url)
  refuses("bad timeout", connect, url, { timeout = 0 })
  refuses("bad self", cluster.get, "key")
  refuses("bad key", cluster.get, cluster, "")
  refuses("bad key", cluster.delete, cluster, 1)
  refuses("bad value", cluster.put, cluster, "key", {})
  refuses("bad prefix", cluster.watch, cluster, "key", { prefix = "a" })
  refuses("bad after", cluster.watch, cluster, "key", { after = -1 })
  refuses("bad name", cluster.lock, cluster, print)
  refuses("bad job", cluster.lead, cluster, "boss")
  refuses("bad ttl", cluster.lead, cluster, "boss", print, { ttl = "10ms" })
  local result = command.script(("require('weir.etcd').connect(%q):lock('a', print)"):format(url), "--virtual-time")
  lu.assertStrContains(result.stderr, "--virtual-time")
end

suite.run()
