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
    "io EMFILE cannot read '/from': Too many open files\nio EMFILE cannot write '/to': Too many open files\nok\n"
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
