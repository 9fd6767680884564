-- Secrets stay out of what a run prints and of the files that it writes.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs, script = command.expect, weir.fs, command.script

local function assert_hidden(text, visible)
  lu.assertStrContains(text, visible)
  lu.assertNotStrContains(text, "hunter")
end

TestOutput = {}

function TestOutput.test_reports_the_log_and_the_trace()
  local directory = fs.tempdir()
  local source = [[
    local declared = weir.secret "hunter-1"
    local q = weir.queue { name = "of " .. declared }
    q:push({ error, key = declared, name = "the " .. declared }, "no " .. declared)
    q:push(error, { access_token = "hunter2" })
    q:push { { function() error "x" end, name = "http://host?hunter2", timeout = 5 }, os.clock }
    q:push(weir.run, { "false", "postgres://ada:hunter2@db", "--token", "a hunter2", "Cookie: a=b; hunter2", "end" })
    q:push(weir.http.get, "http://ada:hunter2@127.0.0.1:" .. port .. "/v1?code=hunter2")
    q:wait()
  ]]
  source = ("local port = %d "):format(command.free_port()) .. source
  local result = script(source, "--summary", "--log", directory .. "/log", "--trace", directory .. "/trace")
  assert_hidden(expect(result, 1).stderr, "5 tasks failed")
  for _, path in ipairs { directory .. "/log", directory .. "/trace" } do
    assert_hidden(fs.read(path), "'false postgres://***@db --token *** Cookie: *** end' exited with code 1")
  end
end

function TestOutput.test_messages()
  local source = [[
    weir.log.info("at http://host?hunter2", { token = "hunter2", tokens = 3, body = { a = { apiKey = "hunter2" } } })
    weir.log.warn("said", { text = weir.secret 'hunter "2"\27' })
  ]]
  local lines = 'info: at http://host?*** body={"a":{"apiKey":"***"}} token=*** tokens=3\nwarn: said text=***\n'
  expect(script(source), 0, "", lines)
  local path = fs.tempdir() .. "/log"
  expect(script(source, "--log", path), 0, "", "")
  assert_hidden(fs.read(path), '"tokens":3')
end

function TestOutput.test_what_the_script_and_its_commands_print_is_left_alone()
  expect(script "print(weir.secret 'hunter2') weir.run 'echo token=hunter2'", 0, "hunter2\ntoken=hunter2\n", "")
end

function TestOutput.test_the_last_words_of_a_command()
  local function message(stderr)
    local options = { stdin = stderr, stderr = "capture" }
    return suite.raises("exit", weir.run, "cat >&2; exit 1", options).message:match "code 1(.*)"
  end
  lu.assertEquals(message(weir.secret "first hunter\nsecond hunter"), ": ***")
  lu.assertEquals(message(("-"):rep(185) .. " ftp://ada:hunter2@host"), ": " .. ("-"):rep(185) .. " ftp://***@host")
  lu.assertEquals(message("http://host?" .. ("hunter"):rep(1000) .. " is gone"), ": is gone")
end

function TestOutput.test_a_long_report_is_printed_whole()
  local text = ("x"):rep(1023)
  local result = script(("error('%s\\u{9b}%s token=hunter2', 0)"):format(text, text))
  assert_hidden(result.stderr, text .. "\\xC2\\x9B" .. text .. " token=***\n")
end

function TestOutput.test_a_bad_command_line_and_a_finalizers_error()
  assert_hidden(command.run({ "--memory", "redis://:hunter2@host", "-e", "" }).stderr, "got 'redis://***@host'")
  local source = "warn '@on' setmetatable({}, { __gc = function() error 'token=hunter2' end }) collectgarbage()"
  assert_hidden(script(source).stderr, "token=***")
end

function TestOutput.test_threads_share_their_secrets()
  local directory = fs.tempdir()
  fs.write(
    directory .. "/part.lua",
    [[local weir = require "weir"
      return { swap = function(text) weir.log.info(text) return weir.secret "hunter-inside" end }]]
  )
  local source = ([[package.path = "%s/?.lua"
    local pool <close> = weir.threads("part", { size = 1 })
    weir.log.info(pool:call("swap", weir.secret "hunter-outside"))
  ]]):format(directory)
  expect(script(source), 0, "", "info: ***\ninfo: ***\n")
end

function TestOutput.test_the_secrets_are_bounded()
  local source = [[
    for _ = 1, 100 do weir.secret(("x"):rep(1 << 20)) end
    for i = 1, 100 do
      local ok, err = pcall(weir.secret, i .. ("x"):rep(1 << 20))
      if not ok then return print(i, err.kind) end
    end
  ]]
  expect(script(source), 0, "63\tmemory\n")
end

TestStores = {}

local function store_with_a_failure()
  local path = fs.tempdir() .. "/jobs.db"
  local source = ([[
    local store <close> = weir.jobs.open %q
    local q = store:queue "q"
    local task = q:push({ "signup", key = "customer" }, { password = "hunter2" }, "http://host?hunter2")
    local declared = weir.secret("in-" .. "errors")
    weir.spawn(q.work, q, {
      signup = function(row)
        print(row.password)
        error { kind = "odd", message = "no " .. declared, sent = { token = "in-errors too" } }
      end,
    })
    local _, err = task:result()
    print(err.kind, err.message, err.sent.token)
    weir.stop()
  ]]):format(path)
  local result = expect(script(source), 0, "hunter2\nodd\tno ***\t***\n")
  lu.assertStrContains(result.stderr, "failed: no ***")
  return path
end

function TestStores.test_an_error_is_stored_masked()
  lu.assertNotStrContains(fs.read(store_with_a_failure()), "in-errors")
end

function TestStores.test_weir_jobs()
  local path = store_with_a_failure()
  for _, words in ipairs { { "list" }, { "show", "1" }, { "list", "--json" }, { "show", "1", "--json" } } do
    local result = expect(command.run { "jobs", path, table.unpack(words) }, 0)
    assert_hidden(result.stdout, '[{"password":"***"},"http://host?***"]')
    if words[2] then lu.assertStrContains(result.stdout, "customer") end
  end
end

function TestStores.test_the_dashboard()
  local line = 'exec "$0" jobs "$1" dashboard 2>&1'
  local child <close> = command.launch { "/bin/sh", "-c", line, command.weir, store_with_a_failure() }
  local address = child:next_line():match "http://.*"
  local function read(route)
    local url = address:gsub("/%?", "/api/stores/1/" .. route)
    return command.eventually(function() return weir.http.get(url) end)
  end
  local listed = read "jobs?state=failed&"
  local job = listed:json().jobs[1]
  assert_hidden(listed.body, "http://host?***")
  assert_hidden(read(("job?queue=%s&job=%d&"):format(job.queue, job.id)).body, "http://host?***")
  assert_hidden(read("groups?").body, "pattern")
end

TestModes = {}

local OPENERS = {
  "weir.resume(path) weir.step(tostring(math.random()), os.time)",
  "local store <close> = weir.jobs.open(path) store:queue('q'):push 'job'",
}

---The modes of the file and of those beside it, while it is open.
local function modes(opener, path)
  local source = ([[local weir, path = require "weir", ... %s
    weir.run { "stat", "-L", "-c", "%%a", path, path .. "-wal", path .. "-shm", path .. "-lock" }]]):format(opener)
  return weir.capture({ "/bin/sh", "-c", 'umask 022 && exec "$0" - "$1"', command.weir, path }, { stdin = source })
end

function TestModes.test_new_files_are_private_and_old_ones_keep_their_mode()
  for _, opener in ipairs(OPENERS) do
    local path = fs.tempdir() .. "/file.db"
    lu.assertEquals(modes(opener, path), ("600\n"):rep(4))
    weir.run { "chmod", "660", path }
    lu.assertEquals(modes(opener, path), ("660\n"):rep(4))
  end
end

suite.run()
