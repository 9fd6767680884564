-- What is exported is kept for good. So each surface is found by reflection, and must have exactly the names that are
-- listed for it here, all of which the docs must have.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs = weir.fs

local function text_of(...)
  local texts = {}
  for _, pattern in ipairs { ... } do
    for _, path in ipairs(fs.glob(pattern)) do
      table.insert(texts, fs.read(path))
    end
  end
  return table.concat(texts, "\n")
end

local function set_of(text, pattern)
  local set = {}
  for name in text:gmatch(pattern or "%S+") do
    set[name] = true
  end
  return set
end

local function spell(set, except)
  local names = {}
  for name in pairs(set) do
    if not (except and except[name]) then table.insert(names, name) end
  end
  table.sort(names)
  return table.concat(names, " ")
end

local SOURCES = text_of("engine/**/*.c", "bindings/**/*.c", "scripts/weir/**/*.lua")

-- What cannot be enumerated is asked for under each name that the sources have.
local VOCABULARY, QUOTED = set_of(SOURCES, "[%a_][%w_]*"), set_of(SOURCES, '"([%l_][%l%d_-]*)"')

local DOCUMENTED = {}
for code in text_of("docs/*.md"):gsub("```", "`"):gsub("\n## (weir%.%w+)", "`%1`"):gmatch "`(.-)`" do
  for _, pattern in ipairs { "[%w_]+", "weir%.%w+", "%-[%w-]+" } do
    for name in code:gmatch(pattern) do
      DOCUMENTED[name] = true
    end
  end
end

---`surfaces` has, by title, the set of names that was found and those that are promised.
local function check(surfaces)
  local problems = {}
  for title, surface in pairs(surfaces) do
    local found, promised = surface[1], set_of(surface[2])
    for problem, names in pairs {
      ["is not promised to have"] = spell(found, promised),
      ["has lost"] = spell(promised, found),
      ["has no docs for"] = spell(promised, DOCUMENTED),
    } do
      if names ~= "" then table.insert(problems, ("%s %s: %s"):format(title, problem, names)) end
    end
  end
  table.sort(problems)
  lu.assertEquals(table.concat(problems, "\n"), "")
end

---Of all these values together. Metamethods that can be read as fields count as one name, "__".
local function fields(...)
  local found = {}
  for _, value in ipairs { ... } do
    for name in pairs(type(value) == "table" and value or {}) do
      found[name] = true
    end
    for name in pairs(VOCABULARY) do
      if value[name] ~= nil then found[name:match "^__" or name] = true end
    end
  end
  return found
end

---The names that `call` takes in a table of options. It gets a value that none of them can use.
local function options(call)
  local found = {}
  for name in pairs(QUOTED) do
    local _, err = pcall(call, { [name] = io.stdout })
    err = tostring(err)
    local is_misplaced = err:find "is not for stored" or err:find "applies to a whole" or err:find "options of a job"
    found[name] = not (is_misplaced or err:find "unknown option") or nil
  end
  return found
end

local function error_of(...) return (select(2, pcall(...))) end

local function file_of(text)
  local path = fs.tempdir() .. "/file"
  fs.write(path, text)
  return path
end

local function start(...)
  local process = command.launch { ... }
  weir.defer(function() process:kill() end)
  return process:next_line()
end

local function open_store(path)
  local store = weir.jobs.open(path or fs.tempdir() .. "/jobs.db")
  weir.defer(function() store:close() end)
  return store
end

local function open_producer()
  local producer = weir.kafka.producer { ["bootstrap.servers"] = start(command.build .. "/tests/kafka_cluster") }
  weir.defer(function() producer:close() end)
  return producer
end

local function unused_cluster() return weir.etcd.connect "http://127.0.0.1:1" end

TestModules = {}

function TestModules.test_the_globals_and_the_standard_library_are_luas()
  local source = [[
    for name in pairs(package.preload) do require(name) end
    local known = { _G = true, arg = true, require = true, weir = true } -- the last only with -e
    local libraries = { "coroutine", "debug", "io", "math", "os", "string", "table", "utf8", "package" }
    local function open(name) return assert(package.loadlib("", "luaopen_" .. name))() end
    for _, name in ipairs(libraries) do
      local plain = open(name)
      known[name] = true
      for field in pairs(_G[name]) do if plain[field] == nil then print(name .. "." .. field) end end
    end
    local globals, plain = _G, {}
    debug.getregistry()[2] = plain -- where the base library goes
    open "base"
    debug.getregistry()[2] = globals
    for name in pairs(globals) do if not (known[name] or plain[name]) then print(name) end end]]
  command.expect(command.run { "-e", "ADDED, os.added = 1, 1", "-e", source }, 0, "os.added\nADDED\n", "")
end

function TestModules.test_what_require_loads()
  local found = {}
  for _, names in ipairs { set_of(SOURCES, '"(weir[%w_.]*)"'), package.preload, package.loaded } do
    for name in pairs(names) do
      found[name] = name:find "^weir" and pcall(require, name) or nil
    end
  end
  check {
    require = {
      found,
      [[weir weir.base64 weir.csv weir.etcd weir.fs weir.hash weir.http weir.jobs weir.json weir.kafka weir.log
        weir.sql weir.support weir.threads]],
    },
  }
end

function TestModules.test_their_fields()
  check {
    weir = {
      fields(weir),
      [[all base64 batch capture chain channel cores cron csv current default defer dump each etcd every fs graph hash http
        jobs json kafka limit limiter lines log main map memory now observe push queue quote race rate resume run secret semaphore
        shield signal sleep snapshot spawn spend sql step stop stopping stream support suspend threads time timeout
        unshift wait yield]],
    },
    base64 = { fields(weir.base64), "decode encode" },
    csv = { fields(weir.csv), "format rows writer" },
    etcd = { fields(weir.etcd), "connect" },
    fs = {
      fields(weir.fs),
      "append atomic copy glob lines list mkdir read remove rename stale stat tempdir walk write",
    },
    hash = { fields(weir.hash), "file hmac sha256" },
    http = { fields(weir.http), "client delete get head patch post put request url" },
    jobs = { fields(weir.jobs), "current open" },
    json = { fields(weir.json), "array decode encode lines null writer" },
    kafka = { fields(weir.kafka), "consume producer" },
    sql = { fields(weir.sql), "blob open" },
    support = {
      fields(weir.support),
      [[bad check_cancelled count defer descriptor_limits draft duration enclosing_trees error_text facade finally flag
        flush_draft flush_stdout forwarder group is_callable is_drain is_secret_name is_secret_option join lend_terminal
        mask misuse movable_timeout note_effect note_write options path print_failure raise require retry_on_no_memory size spawn_service
        storable sync task_tree undefer until_stop virtual_time wait_for_begun_tasks without_effects writer]],
    },
    log = { fields(weir.log), "debug error info warn" },
  }
end

TestObjects = {}

function TestObjects.test_those_of_the_core()
  local task = weir.push({ error, key = 1 }, "no")
  task:result()
  local stream <close> = weir.stream({}, print, { ordered = true })
  local batch <close> = weir.batch(pairs, { size = 2 })
  local observer <close> = weir.observe(type)
  batch:add(1)
  check {
    queue = {
      fields(weir.default),
      "cancel close each graph limit map on pause push rate resume stats stream try_push unshift wait",
    },
    task = { fields(task), "attempts await cancel id key name result state traceback" },
    stream = { fields(stream), "" },
    channel = { fields(weir.channel()), "close receive send" },
    semaphore = { fields(weir.semaphore(1)), "acquire" },
    guard = { fields(weir.semaphore(1):acquire()), "release" },
    limiter = { fields(weir.limiter(1)), "take" },
    batch = { fields(batch), "add close" },
    group = { fields(weir.support.group(weir.default)), "next push spawn stop_error" },
    ["task tree"] = { fields(weir.support.task_tree()), "run status" },
    observer = { fields(observer), "close" },
  }
  lu.assertErrorMsgContains("attempt to index", fields, weir.chain(print))
end

function TestObjects.test_those_of_the_modules()
  local path, store = file_of "1\n", open_store()
  local pool <close> = weir.threads("support.threaded", { size = 1 })
  local db <close> = weir.sql.open ":memory:"
  local queue = store:queue "q"
  local task = queue:push { "error", key = "k" }
  queue:work({ error = suite.failing "on purpose" }, { until_empty = true })
  check {
    iterator = { fields(fs.lines(path), fs.walk(path:match ".*/")), "" },
    ["JSON lines"] = { fields(weir.json.lines(path)), "" },
    ["CSV rows"] = { fields(weir.csv.rows(path)), "columns" },
    pool = { fields(pool, pool:keyed(1)), "call close keyed" },
    store = { fields(store), "close queue" },
    ["stored queue"] = { fields(queue), "cron find get pause push push_all resume stats unshift work" },
    ["stored task"] = { fields(task), "attempts await cancel id key name result send state traceback" },
    database = { fields(db), "close query rows transaction" },
    transaction = { fields(db:transaction(function(tx) return tx end)), "query rows transaction" },
    cluster = { fields(unused_cluster()), "delete get lead lock put watch" },
    ["HTTP client"] = { fields(weir.http.client()), "delete get head patch post put request" },
    producer = { fields(open_producer()), "close send" },
  }
end

TestData = {}

function TestData.test_results()
  local site = "http://127.0.0.1:" .. start("python3", "tests/support/server.py")
  local quiet = { stdout = "capture", stderr = "capture", check = false }
  local counts = "bytes cancelled done failed limit retried running waiting"
  check {
    ["q:stats"] = { fields(weir.default:stats()), counts },
    ["sq:stats"] = {
      fields(open_store():queue("q"):stats()),
      counts .. " blocked delayed held oldest paused suspended",
    },
    run = { fields(weir.run("true", quiet), weir.run("kill $$", quiet)), "code signal stderr stdout" },
    stat = { fields(fs.stat "/"), "mode mtime size type" },
    response = { fields(weir.http.get(site .. "/echo")), "body headers json status url" },
    url = { fields(weir.http.url "http://ada:secret@example.org/?q#f"), "host href path port query scheme" },
  }
end

function TestData.test_errors()
  local site = "http://127.0.0.1:" .. start("python3", "tests/support/server.py")
  local me, q, stopped = weir.current(), weir.queue { capacity = 1 }, weir.queue { on_error = "stop" }
  local broken = stopped:push(error, "no")
  local function of_task(job) return select(2, weir.spawn(job):result()) end
  local errors = {
    error_of(weir.timeout, 0.001, weir.sleep, 9),
    of_task { suite.failing "no", retry = { retries = 1, delay = 9 }, deadline = 0.001 },
    of_task(function() weir.current():cancel() end),
    of_task { print, needs = { broken } },
    error_of(weir.map, { "no" }, error),
    error_of(stopped.push, stopped, print),
    q:push(type, 1) and select(2, q:try_push(type, 1)),
    error_of(weir.capture, { "yes" }, { max_output = 1 }),
    error_of(me.await, me),
    error_of(weir.run, "echo no >&2; exit 1", { stderr = "capture" }),
    error_of(weir.run, "kill $$"),
    error_of(fs.read, "/absent"),
    error_of(weir.http.get, site .. "/broken?how=reset"),
    error_of(weir.http.get, site .. "/status?code=429&retry=1"),
    error_of(weir.json.lines(file_of "{")),
    error_of(weir.jobs.open, file_of "text"),
    error_of(weir.jobs.open, (site:gsub("http", "redis"))),
  }
  local kinds = {}
  for _, err in ipairs(errors) do
    kinds[err.kind] = true
  end
  check {
    kind = { kinds, "cancelled closed deadline deadlock exit failed full http io memory parse skipped timeout" },
    error = {
      fields(table.unpack(errors)),
      [[cause code column count errors kind line message overload path response results retry_after retryable signal
        status stderr]],
    },
    ["entry of errors"] = { fields(errors[5].errors[1]), "attempts error name" },
  }
end

function TestData.test_events_and_snapshots()
  local events, kinds = {}, {}
  local _ <close> = weir.observe(function(event)
    kinds[event.event] = true
    table.insert(events, event)
  end)
  weir.resume(fs.tempdir() .. "/resume.db")
  local q, retry = weir.queue { limit = 1, rate = 1e6 }, { retries = 1, delay = 0 }
  q:push({ type, record = "kept" }, 1):await()
  q:push({ type, record = "kept" }, 1)
  q:push { { suite.failing { kind = "odd" }, retry = retry }, retry = retry, key = 1, needs = { q:push(type, 1) } }
  q:push(weir.defer, error)
  q:push(print):cancel()
  pcall(q.wait, q)
  local snapshot
  local function look() snapshot = snapshot or weir.snapshot() end
  q:graph { a = os.clock, b = { look, needs = { "a" } }, c = { look, needs = { "a" } } }
  local total = snapshot.totals[#snapshot.totals]
  local counts = "bytes cancelled done failed retried running waiting "
  check {
    ["kind of event"] = { kinds, "cancelled done error failed push retry start" },
    event = {
      fields(table.unpack(events)),
      "argument attempt error event id key kind name needs now pause queue ran reused step time traceback waited",
    },
    snapshot = { fields(snapshot), "bucket_bounds graphs lag memory now queues stopping tasks time totals" },
    ["snapshot.memory"] = { fields(snapshot.memory), "cap peak resident used" },
    ["snapshot.queues"] = { fields(table.unpack(snapshot.queues)), counts .. "held_by id limit name paused rate total" },
    ["snapshot.tasks"] = { fields(table.unpack(snapshot.tasks)), "argument attempts doing id name queue since state" },
    ["snapshot.totals"] = { fields(total), counts .. "held name reused run wait" },
    ["snapshot.graphs"] = { fields(snapshot.graphs[1]), "ended id nodes queue size" },
    node = { fields(table.unpack(snapshot.graphs[1].nodes)), "name needs state" },
    held = { fields(total.held), "limit memory other pause producer rate" },
    histogram = { fields(total.run), "buckets count max p50 p90 p99 sum" },
  }
end

TestOptions = {}

---Calls `fn` with these arguments, and then the options.
local function options_after(fn, ...)
  local arguments = table.pack(...)
  return options(function(given)
    arguments[arguments.n + 1] = given
    fn(table.unpack(arguments, 1, arguments.n + 1))
  end)
end

local function with_step(given, step)
  given[1] = step
  return given
end

function TestOptions.test_those_of_the_core()
  check {
    ["job options"] = {
      options(function(given) weir.chain(with_step(given, print)) end),
      "bytes cost deadline delay key name needs priority record retry slots timeout version",
    },
    ["retry options"] = {
      options(function(given) weir.chain { print, retry = given } end),
      "delay factor jitter max_delay retries when",
    },
    ["queue options"] = {
      options_after(weir.queue),
      "burst capacity deadline key_limit key_rate limit max_bytes name on_error quota rate retry timeout",
    },
    ["sql.open options"] = { options(function(given) weir.sql.open(":memory:", given) end), "pool" },
    ["transaction options"] = {
      options(function(given) weir.sql.open(":memory:"):transaction(print, given) end),
      "isolation read_only",
    },
    ["limit options"] = { options(function(given) weir.queue { limit = given } end), "max min" },
    ["stream options"] = { options_after(weir.stream, {}, print), "ordered" },
    ["graph options"] = { options_after(weir.graph, {}), "dry_run force targets" },
    ["main options"] = { options_after(weir.main, nil), "default description params" },
    ["every options"] = { options_after(weir.every, 1, print), "missed" },
    ["cron options"] = { options_after(weir.cron, "@daily", print), "after missed tz" },
    ["batch options"] = { options_after(weir.batch, print), "size wait" },
    ["observe options"] = { options_after(weir.observe, print), "events" },
    ["snapshot options"] = { options_after(weir.snapshot), "tasks" },
  }
end

function TestOptions.test_those_of_the_modules()
  local store, cluster, producer = open_store(), unused_cluster(), open_producer()
  local queue = store:queue "q"
  local defaults = "ca_file check connect_timeout headers idle_timeout max_body query redirects"
  local http = defaults .. " body form json multipart on_data on_event save"
  check {
    ["run options"] = { options_after(weir.run, "true"), "check cwd env kill_after max_output stderr stdin stdout tag" },
    ["stdin options"] = { options(function(given) weir.run("true", { stdin = given }) end), "file" },
    ["encode options"] = { options_after(weir.json.encode, 1), "indent" },
    ["hash options"] = { options_after(weir.hash.sha256, ""), "raw" },
    ["remove options"] = { options_after(fs.remove, fs.tempdir() .. "/absent"), "recursive" },
    ["format options"] = { options_after(weir.csv.format, {}), "columns raw separator" },
    ["lines options"] = { options_after(weir.fs.lines, "/absent"), "encoding separator" },
    ["JSON lines options"] = { options_after(weir.json.lines, "/absent"), "encoding" },
    ["command lines options"] = {
      options_after(weir.lines, "true"),
      "check cwd encoding env kill_after separator stderr stdin tag",
    },
    ["walk options"] = { options_after(weir.fs.walk, "/absent"), "on_error skip" },
    ["rows options"] = { options_after(weir.csv.rows, "/absent"), "encoding header quote raw separator skip" },
    ["get options"] = { options_after(weir.http.get, "no URL"), http },
    ["request options"] = { options_after(weir.http.request), http .. " method url" },
    ["client options"] = { options_after(weir.http.client), defaults .. " auth base cookies" },
    ["multipart file options"] = {
      options(function(given)
        given.file = given.file or "/absent"
        weir.http.post("http://127.0.0.1:1/", { multipart = { a = given } })
      end),
      "file filename type",
    },
    ["threads options"] = { options_after(weir.threads, "absent"), "size" },
    ["stored queue options"] = {
      options_after(store.queue, store, "q"),
      "capacity fair keep key_limit key_rate limit quota rate retry timeout",
    },
    ["stored job options"] = {
      options(function(given) queue:push(with_step(given, "a")) end),
      "cost delay key name needs priority replace retry timeout unique",
    },
    ["stored step options"] = {
      options(function(given) queue:push { with_step(given, "a") } end),
      "name retry timeout",
    },
    ["work options"] = { options_after(queue.work, queue, {}), "lease limit until_empty" },
    ["connect options"] = { options_after(weir.etcd.connect, {}), "ca_file timeout" },
    ["etcd get options"] = { options_after(cluster.get, cluster, ""), "prefix" },
    ["watch options"] = { options_after(cluster.watch, cluster, ""), "after prefix" },
    ["lock options"] = { options_after(cluster.lock, cluster, "a", nil), "ttl" },
    ["lead options"] = { options_after(cluster.lead, cluster, "a", nil), "ttl" },
    ["send options"] = { options_after(producer.send, producer, "a", nil, nil), "headers" },
  }
end

TestProcess = {}

function TestProcess.test_the_command_line_and_the_environment()
  local function accepted(names, prefix, ...)
    local found = {}
    for name in pairs(names) do
      local words = { ... }
      table.insert(words, prefix .. name)
      found[prefix .. name] = not command.run(words).stderr:find "unknown option" or nil
    end
    return found
  end
  local letters = set_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ", ".")
  local of_subcommands =
    set_of(SOURCES:gsub('= "flag"', '= "value"'):gsub('"%] = "value"', ' = "value"'), '([%w_-]+) = "value"')
  check {
    ["short options"] = { accepted(letters, "-"), "-e -h -j" },
    ["long options"] = {
      accepted(set_of(SOURCES, '{"([%w-]+)", %l+_argument'), "--"),
      [[--grace --help --listen --log --memory --no-progress --progress --resume --seed --summary --sync --trace
        --version --virtual-time]],
    },
    ["weir jobs"] = {
      accepted(of_subcommands, "--", "jobs"),
      [[--argument --arguments --cost --delay --error --job-token --json --key --limit --listen --name --needs --priority
        --queue --replace --retry --state --timeout --unique --wait]],
    },
    ["weir each"] = {
      accepted(of_subcommands, "--", "each"),
      "--dry-run --halt --keep-order --listen --null --rate --retry --tag --timeout",
    },
    ["weir state"] = { accepted(of_subcommands, "--", "state"), "--json" },
    environment = {
      set_of(SOURCES, 'getenv[ (]"([%w_]+)"'),
      "LANG LC_ALL LC_CTYPE NO_COLOR SSL_CERT_FILE TERM TMPDIR TZ TZDIR WEIR_TOKEN",
    },
  }
end

function TestProcess.test_a_stored_job_as_json()
  local path = fs.tempdir() .. "/jobs.db"
  local queue = open_store(path):queue "q"
  queue:push({ "type", key = "k", unique = "u" }, 1)
  queue:push("error", { kind = "odd" })
  queue:work({ type = type, error = error }, { until_empty = true })
  queue:push { "type", delay = "1h" }
  local jobs = weir.json.decode(command.expect(command.run { "jobs", path, "list", "--json" }, 0).stdout)
  check {
    ["job as JSON"] = {
      fields(table.unpack(jobs)),
      "arguments attempts due ended error id key kind name pushed queue results state step steps traceback unique",
    },
  }
end

-- weir.h is the reference for C. Modules also link to the Lua and the libuv that are in the executable.
function TestProcess.test_the_symbols_are_those_of_the_header()
  local declared = set_of(fs.read "bindings/include/weir.h", "\nWEIR_API [^;(]-([%w_]+)[(;]")
  local promised = [[api_version_1 api_version_2 bad_value charge check_duration check_options check_size control_drain
    control_free control_new control_on_failure defer misuse note_request op_finish op_prepare op_prepare_cleanup
    op_wait push_error refund remote_cancel remote_close remote_open run run_with undefer uv_loop
    wait_fd work work_cancelled]]
  lu.assertEquals(spell(declared):gsub("weir_", ""), spell(set_of(promised)))
  local function defined(path, scope)
    return set_of(weir.capture { "nm", scope, "--defined-only", path }, "%x+ %u (%a[%w_]*)\n")
  end
  lu.assertEquals(spell(defined(fs.glob(command.build .. "/*/libweir.a")[1], "--extern-only")), spell(declared))
  local exported = defined(command.weir, "--dynamic")
  for name in pairs(exported) do
    if name:find "^lua" or name:find "^uv_" or name == "data_start" then exported[name] = nil end
  end
  lu.assertEquals(spell(exported), spell(declared))
  for _, driver in ipairs(fs.glob(command.build .. "/drivers/*.so")) do
    lu.assertEquals(spell(defined(driver, "--dynamic")), "luaopen_weir_driver_" .. driver:match "weir_(%w+)%.so$")
  end
end

suite.run()
