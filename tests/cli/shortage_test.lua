-- When descriptors, threads or disk space run out, the error says so, and all works again once there are enough.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

local PRELUDE = [[local weir = require "weir"
  local fs, directory = weir.fs, ...
  local function outcome(...)
    local ok, result = weir.spawn(...):result()
    if ok or type(result) ~= "table" then return tostring(result) end
    return ("%s %s %s"):format(result.kind, result.code, (result.message:gsub(directory:gsub("%p", "%%%0"), "")))
  end
]]

---The output of a script that is run under these words, with an empty directory.
local function run(words, source)
  local path = fs.tempdir() .. "/script.lua"
  fs.write(path, PRELUDE .. source)
  table.move({ command.weir, path, fs.tempdir() }, 1, 3, #words + 1, words)
  local options = { stdout = "capture", stderr = "capture", check = false }
  return expect(weir.timeout("2m", weir.run, words, options), 0).stdout
end

---`fault(name)` switches one of tests/module/faults.c on.
local function with_faults(source)
  local preload = ("LD_PRELOAD=%s/tests/faults.so"):format(command.build)
  return run({ "env", preload, "ASAN_OPTIONS=verify_asan_link_order=0" }, 'local fault = require "faults" ' .. source)
end

---`hog()` takes every free descriptor.
local function with_few_descriptors(source)
  local hog = [[local function hog()
    local held = {}
    for file in function() return io.open "/dev/null" end do table.insert(held, file) end
    return held
  end ]]
  return run({ "env", "-u", "TZ", "-u", "TZDIR", "prlimit", "--nofile=64" }, hog .. source)
end

---The different outcomes of `attempt` with no descriptor free, then one, and so on until it returns "ok".
---None of its failures may keep a descriptor.
local function outcomes_until_ok(set_up, attempt)
  return with_few_descriptors(set_up .. [[
    local function attempt() ]] .. attempt .. [[ return "ok" end
    local held, seen, free = hog(), {}, 0
    while true do
      local result = outcome(attempt)
      if not seen[result] then print(result) end
      seen[result] = true
      if result == "ok" then break end
      local again = hog()
      if #again ~= free then print(free - #again .. " lost") end
      for _, file in ipairs(again) do file:close() end
      table.remove(held):close()
      free = free + 1
    end]])
end

TestDescriptors = {}

function TestDescriptors.test_a_pipeline()
  lu.assertEquals(
    outcomes_until_ok("weir.run { 'true' } ", "assert(weir.capture({ { 'cat' }, { 'cat' } }, { stdin = 'x' }) == 'x')"),
    "io EMFILE cannot start 'cat': Too many open files\nok\n"
  )
end

function TestDescriptors.test_the_first_process_and_its_guardian()
  lu.assertEquals(
    outcomes_until_ok(
      "local run = weir.run ",
      "run({ 'true' }, { stdin = '', stdout = 'inherit', stderr = 'inherit' })"
    ),
    "io EMFILE cannot start 'true': Too many open files\nok\n"
  )
end

function TestDescriptors.test_a_copy()
  lu.assertEquals(
    outcomes_until_ok("fs.write(directory .. '/from', 'x') ", "fs.copy(directory .. '/from', directory .. '/to')"),
    "io EMFILE cannot read '/from': Too many open files\nok\n"
  )
end

function TestDescriptors.test_a_resume_file()
  lu.assertEquals(
    outcomes_until_ok("weir.jobs.open(directory .. '/loads the driver'):close() ", "weir.resume(directory .. '/db')"),
    "io EMFILE cannot open '/db': Too many open files\n"
      .. "io EMFILE cannot open '/db': cannot make a lock file beside it: Too many open files\nok\n"
  )
end

function TestDescriptors.test_waiting_for_a_pipe_takes_one_and_loses_no_line_without_it()
  local source = [[weir.run { "mkfifo", directory .. "/pipe" }
    local writer, lines = io.open(directory .. "/pipe", "r+"), fs.lines(directory .. "/pipe")
    local held = hog()
    print(outcome(lines))
    held[1]:close()
    writer:write("line\n"):flush()
    print(outcome(lines))]]
  lu.assertEquals(with_few_descriptors(source), "io EMFILE cannot read '/pipe': Too many open files\nline\n")
end

function TestDescriptors.test_a_zone_that_cannot_be_read_is_neither_unknown_nor_utc()
  local source = [[local held = hog()
    print(outcome(weir.cron, "@daily", print, { tz = "Europe/Paris" }))
    print(outcome(function() weir.cron("@daily", print):cancel() end))]]
  lu.assertEquals(
    with_few_descriptors(source),
    "io EMFILE cannot read '/usr/share/zoneinfo/Europe/Paris': Too many open files\n"
      .. "io EMFILE cannot read '/etc/localtime': Too many open files\n"
  )
end

function TestDescriptors.test_the_soft_limit_is_raised_for_weir_but_not_for_its_children()
  local source = [[local held = {}
    for i = 1, 200 do held[i] = assert(io.open "/dev/null") end
    io.write(weir.capture "ulimit -Sn; ulimit -Hn", io.popen("ulimit -Sn"):read "a")
    os.execute "ulimit -Sn"]]
  lu.assertEquals(run({ "prlimit", "--nofile=50:300" }, source), "50\n300\n50\n50\n")
end

---Runs `job(i)` in 150 tasks at once, and returns what `finally` then prints.
local function crowd(set_up, job, finally)
  local source = [[%s
    local items = {}
    for i = 1, 150 do items[i] = i end
    weir.queue({ limit = 150 }):map(items, function(i) %s end)
    %s]]
  return with_few_descriptors(source:format(set_up, job, finally or "print(#fs.list(directory))"))
end

function TestDescriptors.test_file_calls_wait_for_each_other_and_for_commands()
  local job = [[local path = directory .. "/" .. i
    if i % 3 == 0 then weir.run({ "echo" }, { stdout = function() fs.append(path, "") end }) end
    fs.write(path, "x")
    fs.append(path, "y")
    fs.copy(path, path .. ".copy")
    assert(fs.read(path .. ".copy") == "xy" and #fs.list(directory) > 0)]]
  lu.assertEquals(crowd("", job), "300\n")
end

function TestDescriptors.test_copies_do_not_take_all_of_them_for_their_sources()
  lu.assertEquals(
    crowd("fs.write(directory .. '/0', 'x')", "fs.copy(directory .. '/0', directory .. '/' .. i)"),
    "151\n"
  )
end

function TestDescriptors.test_iterators_that_are_in_use_share_them_and_lose_no_line()
  local job = [[local count = 0
    for line in fs.lines(directory .. "/0") do
      count = count + 1
      assert(line == tostring(count):rep(50000))
      fs.append(directory .. "/" .. i, "x")
    end
    assert(count == 3)]]
  local set_up =
    "fs.write(directory .. '/0', ('%s\\n%s\\n%s'):format(('1'):rep(50000), ('2'):rep(50000), ('3'):rep(50000)))"
  lu.assertEquals(crowd(set_up, job), "151\n")
end

function TestDescriptors.test_iterators_that_a_break_has_left_keep_neither_descriptors_nor_their_lines()
  local source = [[local path, kept = directory .. "/file", {}
    fs.write(path, (("x"):rep(999) .. "\n"):rep(100))
    for i = 1, 300 do
      kept[i] = fs.lines(path)
      for _ in kept[i] do break end
      assert(io.open(path)):close()
    end
    kept = nil
    collectgarbage()
    print(weir.memory() < 2 << 20)]]
  lu.assertEquals(with_few_descriptors(source), "true\n")
end

function TestDescriptors.test_commands_whose_lines_a_break_has_left_are_stopped()
  local source = [[for _ = 1, 100 do
      for _ in weir.lines { "yes" } do break end
    end
    print "done"]]
  lu.assertEquals(with_few_descriptors(source), "done\n")
end

function TestDescriptors.test_an_iterator_does_not_go_on_in_another_file()
  local source = [[local path = directory .. "/file"
    fs.write(path, "old")
    local lines, held = fs.lines(path), hog()
    fs.write(path, "new")
    print(outcome(lines))]]
  lu.assertEquals(with_few_descriptors(source), "io ESTALE cannot read '/file': Stale file handle\n")
end

function TestDescriptors.test_a_module_loads_with_none_free()
  lu.assertEquals(with_few_descriptors "local held = hog() print(weir.json.encode { 1 })", "[1]\n")
end

---Starts a server that lasts as long as the test, and returns its port.
local function serve()
  local port = weir.channel(1)
  local words = { "python3", "tests/support/server.py" }
  local task = weir.spawn(weir.run, words, { stdout = function(line) port:send(line) end })
  weir.defer(function()
    task:cancel()
    task:result()
  end)
  return weir.timeout("1m", port.receive, port)
end

function TestDescriptors.test_requests_wait_and_idle_connections_give_way()
  local port = serve()
  local set_up = ("local http, site = weir.http, 'http://127.0.0.1:%s' fs.write(directory .. '/0', 'x')"):format(port)
  local commands = "weir.capture { { 'echo' }, { 'cat' }, { 'cat' }, { 'cat' } } print(#fs.list(directory))"
  lu.assertEquals(crowd(set_up, "http.get(site .. '/echo')", commands), "1\n")
  lu.assertEquals(crowd(set_up, "http.put(site .. '/echo', { body = { file = directory .. '/0' } })"), "1\n")
  lu.assertEquals(crowd(set_up, "http.get(site .. '/bytes?size=600000', { save = directory .. '/' .. i })"), "151\n")
end

function TestDescriptors.test_a_request_with_nothing_to_wait_for()
  local url = ("http://127.0.0.1:%s/echo"):format(serve())
  lu.assertEquals(
    with_few_descriptors(("local http, held = weir.http, hog() print(outcome(http.get, %q))"):format(url)),
    ("io EMFILE GET %s: Too many open files\n"):format(url)
  )
end

TestThreads = {}

function TestThreads.test_a_pool_gives_back_the_memory_that_it_set_aside()
  local source =
    [[local function use() local pool <close> = weir.threads("math", { size = 2 }) return pool:call("abs", -1) end
    fault "no threads"
    print(outcome(use))
    collectgarbage()
    print(weir.memory() < 1 << 20)
    fault "none"
    print(outcome(use))]]
  lu.assertEquals(with_faults(source), "io EAGAIN cannot start a thread\ntrue\n1\n")
end

function TestThreads.test_a_resume_file_and_a_job_store_are_let_go()
  local source = [[fs.stat(directory) -- libuv starts its own
    local function resume() weir.resume(directory .. "/resume") return weir.step("step", math.abs, -1) end
    local function open() local store <close> = weir.jobs.open(directory .. "/jobs") return #store:queue "q" end
    fault "no threads"
    print(outcome(resume))
    print(outcome(open))
    fault "none"
    print(outcome(resume), outcome(open))]]
  lu.assertEquals(
    with_faults(source),
    "io EAGAIN cannot open '/resume': cannot start a thread\nio EAGAIN cannot start a thread\n1\t0\n"
  )
end

function TestThreads.test_a_pool_that_does_not_fit_under_the_cap()
  local source =
    [[local function call(size) local pool <close> = weir.threads("math", { size = size }) return pool:call("abs", -1) end
    local _, err = weir.spawn(call, 20):result()
    print(err.kind, call(2))]]
  expect(command.script(source, "--memory", "16M"), 0, "memory\t1\n")
end

TestDisk = {}

function TestDisk.test_a_job_store_goes_on_once_there_is_room()
  local source = [[local store <close> = weir.jobs.open(directory .. "/jobs")
    local q = store:queue "q"
    local function push() q:push "job" return #q end
    for _, name in ipairs { "none", "full disk", "over quota", "none" } do
      fault(name)
      print(outcome(push))
    end]]
  lu.assertEquals(
    with_faults(source),
    "1\nio ENOSPC cannot write '/jobs': the disk is full\nio EDQUOT cannot write '/jobs': Disk quota exceeded\n2\n"
  )
end

function TestDisk.test_a_result_that_cannot_be_kept_is_a_failure()
  local source = [[weir.resume(directory .. "/resume")
    fault "full disk"
    print(outcome(weir.step, "step", math.abs, -1))
    fault "none"]]
  lu.assertEquals(with_faults(source), "io ENOSPC cannot write '/resume': the disk is full\n")
end

function TestDisk.test_a_copy_that_fails_halfway_leaves_the_old_file_alone()
  local big = fs.tempdir() .. "/big"
  fs.write(big, ("x"):rep(600000))
  local source = [[local path, big = directory .. "/file", %q
    fs.write(path, "old")
    print(outcome(fs.copy, big, path))
    print(fs.read(path), table.concat(fs.list(directory), " "))]]
  lu.assertEquals(
    run({ "prlimit", "--fsize=500000" }, source:format(big)),
    "io EFBIG cannot write '/file': File too large\nold\tfile\n"
  )
end

function TestDisk.test_a_file_system_that_lists_no_types_is_walked_all_the_same()
  local source = [[fs.mkdir(directory .. "/inner")
    fs.write(directory .. "/inner/file", "")
    weir.run { "ln", "-s", "inner", directory .. "/link" }
    fault "no entry types"
    for path in fs.walk(directory) do print(path:sub(#directory + 1)) end]]
  lu.assertEquals(with_faults(source), "/inner/file\n")
end

TestStart = {}

function TestStart.test_too_few_descriptors_for_the_loop()
  local source = [[exec 3<&- 4<&- 5<&- 6<&- 7<&-; ulimit -n 8; exec "$0" -e 'print "ran"']]
  local result = weir.run(
    { "sh", "-c", source, command.weir },
    { stdout = "capture", stderr = "capture", check = false }
  )
  expect(result, 1, "", "weir: cannot start: too many open files\n")
end

suite.run()
