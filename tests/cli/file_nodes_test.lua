-- Graph nodes with inputs and outputs, over several runs in one directory.
local command = require "support.command"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

-- A `setUp` is a task of its own, whose temporary directory would not outlast it.
local root, directory = fs.tempdir(), nil

local function new_directory()
  directory = ("%s/%d"):format(root, #fs.list(root))
  fs.mkdir(directory)
end

local function sh(line) return weir.capture(line, { cwd = directory }) end

-- `node` gives a node that prints its name and runs a line of shell.
local PRELUDE = [[
  local function node(inputs, outputs, line, fields)
    local job = fields or {}
    job[1], job.inputs, job.outputs = function() print(weir.current().name) os.execute(line) end, inputs, outputs
    job.version = job.version or 1
    return job
  end
]]

local function run(source, ...)
  local words = { "-j1", ... }
  table.insert(words, "-e" .. PRELUDE .. source)
  return command.run(words, { cwd = directory })
end

---Gives a function that runs the graph, and returns the names of the nodes that ran.
local function graph(nodes, ...)
  local words = { ... }
  return function(options)
    local result = run(("weir.graph({ %s }, { %s })"):format(nodes, options or ""), table.unpack(words))
    return (expect(result, 0).stdout:gsub("\n$", ""):gsub("\n", " "))
  end
end

local function refusal(nodes) return expect(run("weir.graph { " .. nodes .. " }"), 1).stderr end

local CHAIN = [[
  first = node("in/*", "out/all", "cat in/* | tr a-z A-Z >out/all"),
  second = node("./out//all", "out/deep/copy", "cp out/all out/deep/copy")]]

local function setUp()
  new_directory()
  sh "mkdir in; echo a >in/a; echo b >in/b"
end

TestChanges = { setUp = setUp }

function TestChanges.test_what_runs_after_each_kind_of_change()
  for _, build in ipairs { graph(CHAIN), graph(CHAIN, "--resume", "run.db") } do
    setUp()
    lu.assertEquals(build(), "first second")
    for _, case in ipairs {
      { "true", "" },
      { "touch in/a out/all; chmod +x in/b", "" },
      { "echo c >in/c", "first second" },
      { "rm in/c", "first second" },
      { "mv in/b in/c", "first" },
      { "echo A >in/a", "first" },
      { "cp -p in/a old; echo x >in/a; touch -r old in/a", "first second" },
      { "echo y >in/a; touch -d 2001-01-01 in/a", "first second" },
      { "echo edited >out/all", "first" },
      { "rm -r out/deep", "second" },
      { "true", "" },
    } do
      sh(case[1])
      lu.assertEquals(build(), case[2], case[1])
    end
    lu.assertEquals(build "force = true, targets = { 'first' }", "first")
    lu.assertEquals(sh "cat out/deep/copy", "Y\nB\n")
  end
  lu.assertNil(fs.stat(directory .. "/.weir"))
end

function TestChanges.test_edits_within_one_tick_of_the_clock()
  local source = [[
    local function put(path, text) local file <close> = io.open(path, "w") file:write(text) end
    local copy = { function() put("out", io.open("in/a"):read "a") end, inputs = "in/a", outputs = "out" }
    for i = 100, 300 do
      put("in/a", i)
      weir.graph { copy = copy }
      assert(io.open("out"):read "n" == i)
    end]]
  expect(run(source), 0, "", "")
end

function TestChanges.test_a_stamp_that_is_too_new_is_not_trusted()
  local source = [[
    local driver = debug.getregistry()["weir.require"] "weir.driver.stamp"
    repeat
      local began = debug.getregistry()["weir.require"]("weir.core").real_clock()
      io.open("new", "w"):close()
      local changed = ("<i8"):unpack(driver.read({ "new" })[1], 25)
      local was_quick = debug.getregistry()["weir.require"]("weir.core").real_clock() - began < 0.005
      assert(changed == 0 or not was_quick)
    until was_quick
    assert(("<i8"):unpack(driver.read({ "/bin/sh" })[1], 25) > 0)]]
  expect(run(source), 0, "", "")
end

function TestChanges.test_an_input_that_is_written_while_its_node_runs()
  local line = "[ -e done ] || echo other >in/a; cp in/a out; [ -e done ] || echo a >in/a; touch done"
  sh "touch -d 2001-01-01 in/a"
  local build = graph(("copy = node('in/a', 'out', %q)"):format(line))
  lu.assertEquals({ build(), build(), build(), sh "cat out" }, { "copy", "copy", "", "a\n" })
  local link = graph "link = node('in/b', 'linked', 'ln in/b linked')"
  lu.assertEquals({ link(), link() }, { "link", "" })
end

function TestChanges.test_params_arguments_and_code()
  local source = [[
    local function helper() return %s end
    print(weir.graph({
      need = function() return { %s } end,
      made = { function(given) io.write "ran " weir.fs.write("out", "") return given[1] + helper() end,
        needs = { "need" }, outputs = "out", params = { size = %s } },
    }).made)]]
  for _, case in ipairs {
    { 1, 10, 0, "ran 11\n" },
    { "1 --[[ a comment ]]", 10, 0, "11\n" },
    { 2, 10, 0, "ran 12\n" },
    { 2, 20, 0, "ran 22\n" },
    { 2, 20, 1, "ran 22\n" },
    { 2, 20, 1, "22\n" },
  } do
    expect(run(source:format(table.unpack(case, 1, 3))), 0, case[4], "")
  end
end

function TestChanges.test_nodes_that_share_a_wrapper_each_have_their_own_code()
  local source = [[
    local nodes = {}
    local function add(name, rule)
      nodes[name] = { function() print(name) weir.fs.write(name, rule.text()) end, outputs = name }
    end
    add("a", { text = function() return "%s" end }) add("b", { text = function() return "%s" end })
    weir.graph(nodes)]]
  expect(run(source:format(1, 1)), 0, "a\nb\n")
  expect(run(source:format(2, 1)), 0, "a\n")
  expect(run(source:format(2, 2)), 0, "b\n")
end

function TestChanges.test_a_node_that_failed_or_was_killed_is_not_up_to_date()
  local source = [[weir.graph({ a = { function()
    print "ran"
    if not weir.fs.stat "out" then weir.fs.write("out", "") end
    return load(END or "")()
  end, outputs = "out" } }, { force = FORCE })]]
  expect(run(source), 0, "ran\n")
  for _, ending in ipairs { "error 'no'", "os.execute 'kill -9 $PPID'", "os.exit(0)", "return nil, 'no'" } do
    run(source, "-e", ("FORCE, END = true, %q"):format(ending))
    expect(run(source), 0, "ran\n")
    expect(run(source), 0, "")
  end
end

function TestChanges.test_a_file_that_the_node_left_open_is_whole()
  local build = graph [[a = { function() print "a" OPEN = io.open("out", "w") OPEN:write "text" end, outputs = "out" },
    b = node("out", "copy", "cp out copy")]]
  lu.assertEquals({ build(), build(), sh "cat copy" }, { "a b", "", "text" })
end

TestPaths = { setUp = setUp }

function TestPaths.test_a_glob_needs_outputs_that_are_not_there_yet()
  local build = graph [[
    all = node({ "**/*.txt", "none/*" }, "all.txt", "cat gen/*.txt tree/*.txt >all.txt"),
    one = node(nil, "gen/1.txt", "echo 1 >gen/1.txt"),
    tree = node(nil, "tree/", "mkdir -p tree; echo 2 >tree/2.txt"),
    unrelated = node(nil, "gen/3.csv", ": >gen/3.csv")]]
  lu.assertEquals({ build "targets = { 'all' }", build(), build() }, { "one tree all", "unrelated", "" })
  lu.assertEquals(sh "cat all.txt", "1\n2\n")
end

function TestPaths.test_directories()
  local build = graph [[
    a = node("site/a", "page", "cp site/a page"),
    copy = node("in", "site", "rm -rf site; cp -r in site")]]
  lu.assertEquals({ build(), build() }, { "copy a", "" })
  for _, line in ipairs { "mkdir in/empty", "echo >in/empty/.hidden", "rm site/b", "echo >site/stray" } do
    sh(line)
    lu.assertEquals({ build(), build() }, { "copy", "" }, line)
  end
  sh "ln -s nowhere in/broken; ln -s .. in/loop"
  lu.assertEquals({ build(), build() }, { "copy", "" })
end

function TestPaths.test_the_working_directory_leaves_out_the_state_and_own_outputs()
  for _, build in ipairs { graph "a = node('.', 'o/x', ':>o/x')", graph("a = node('*', 'o/x', ':>o/x')", "--resume=db") } do
    lu.assertEquals({ build(), build() }, { "a", "" })
  end
end

function TestPaths.test_odd_names()
  for _, name in ipairs { "two words", "new\nline", "-rf", "a[1]*", "back\\slash", "\255" } do
    local build = graph(([[
      a = { function() print "a" weir.fs.copy(%q, "end") end, inputs = %q, outputs = "end" },
      b = { function() print "b" weir.fs.copy("in/a", %q) end, inputs = "in/a", outputs = %q }
    ]]):format(name, directory .. "/in/../" .. name, name, name))
    lu.assertEquals({ build(), build() }, { "b a", "" }, name)
  end
end

function TestPaths.test_a_device_is_never_up_to_date()
  local build = graph "a = node('/dev/zero', 'out', ':>out'), b = node(nil, '/dev/null', ':')"
  lu.assertEquals({ build(), build() }, { "a b", "a b" })
end

function TestPaths.test_mistakes_are_named()
  for problem, nodes in pairs {
    ["nodes 'a' and 'b' both have the output 'x'"] = "a = node(nil, 'x'), b = node(nil, './x')",
    ["nodes 'a' and 'b' both write in 'x'"] = "a = node(nil, 'x/y/z'), b = node(nil, 'x')",
    ["node 'a' has 'x' as an input and as an output"] = "a = node('x', 'x')",
    ["cycle: a -> b -> a; a node also needs"] = "a = node('*.y', 'x'), b = node('x', 'b.y')",
    ["node 'a' needs 'b', which is not in the graph"] = "a = node(nil, 'x', '', { needs = { 'b' } })",
    ["bad inputs of node 'a'"] = "a = node({ 'x', 1 }, 'y')",
    ["did you mean 'outputs'?, in node 'a'"] = "a = { print, inputs = 'x', output = 'y' }",
    ["drop its 'record'"] = "a = node(nil, 'x', '', { record = 'a' })",
    ["cannot store a function, at params 1, in node 'a'"] = "a = node(nil, 'x', '', { params = print })",
    ["cannot store a function, at result 1"] = "a = { function() return print end, outputs = 'in/a' }",
    ["the input 'absent' is missing"] = "a = node('absent')",
    ["has not made its output 'x'"] = "a = node(nil, 'x', ':')",
  } do
    lu.assertStrContains(refusal(nodes), problem)
  end
end

TestGraph = { setUp = setUp }

function TestGraph.test_only_listed_needs_give_arguments_and_kept_results_are_among_the_results()
  local source = [[
    local function make(name) return { function() weir.fs.write(name, "") return name end, outputs = name } end
    local _, err = pcall(weir.graph, { a = make "a", b = make "b", c = make "c",
      d = { function(...) print(...) error "no" end, inputs = "a", needs = { "b" } } })
    print(err.count, err.results.a, err.results.b, err.results.c)]]
  for _ = 1, 2 do
    expect(run(source), 0, "b\n1\ta\tb\tc\n", "")
  end
end

function TestGraph.test_a_skipped_node_costs_no_time_under_a_rate()
  local source = [[
    local nodes = {}
    for i = 1, 3 do nodes["n" .. i] = node("in/a", "out/" .. i, ":>out/" .. i) end
    weir.queue({ limit = 1, rate = "1/h" }):graph(nodes)
    print(weir.now() // 3600)]]
  expect(run(source, "--virtual-time"), 0, "n1\nn2\nn3\n2.0\n")
  sh "touch in/a"
  expect(run(source, "--virtual-time"), 0, "0.0\n")
end

function TestGraph.test_retry_and_timeout_apply()
  local source = [[weir.graph { a = { function()
    if weir.current().attempts == 1 then weir.sleep "2h" end
    weir.fs.write("out", "")
  end, outputs = "out", retry = 1, timeout = "1h" } } print(weir.now() // 3600)]]
  expect(run(source, "--virtual-time"), 0, "1.0\n", "")
end

function TestGraph.test_a_dry_run_gives_reasons_and_changes_nothing()
  local function reasons()
    local source = "local why = weir.graph({ %s }, { dry_run = true }) print(why.first) print(why.second)"
    return expect(run(source:format(CHAIN)), 0).stdout
  end
  lu.assertEquals(reasons(), ("no success of it is on record\n"):rep(2))
  lu.assertEquals(fs.list(directory), { "in" })
  for _, case in ipairs {
    { "touch in/a", "nil\nnil\n" },
    { "echo >in/c", "its input 'in/c' is new\nit needs 'first', which would run\n" },
    { "echo >in/c2; mv in/c2 in/c; echo z >in/c", "its input 'in/c' has changed\nit needs 'first', which would run\n" },
    { "echo >out/deep/copy", "nil\nits output 'out/deep/copy' has changed\n" },
    { "rm out/deep/copy", "nil\nits output 'out/deep/copy' is missing\n" },
  } do
    graph(CHAIN)()
    sh(case[1])
    lu.assertEquals({ reasons(), reasons() }, { case[2], case[2] })
  end
end

TestState = { setUp = setUp }

function TestState.test_damage_makes_nodes_run_again()
  local build, path = graph(CHAIN), directory .. "/.weir/state.db"
  build()
  command.sql(path, "UPDATE nodes SET value = CAST(replace(value, 'in/a', 'in/x') AS BLOB)")
  lu.assertEquals({ build(), build() }, { "first", "" })
  for _, damage in ipairs {
    function() return "not a database" end,
    function(bytes) return bytes:sub(1, 5000) end,
    function(bytes) return bytes:sub(1, 4096) .. ("\255"):rep(#bytes - 4096) end,
  } do
    fs.write(path, damage(fs.read(path)))
    local result = expect(run("weir.graph { " .. CHAIN .. " }"), 0, "first\nsecond\n")
    lu.assertStrContains(result.stderr, "so no node counts as up to date")
    lu.assertEquals(build(), "")
  end
  command.sql(path, "PRAGMA user_version = 99")
  lu.assertStrContains(refusal(CHAIN), "from a newer weir")
end

function TestState.test_a_resume_file_of_format_1_takes_nodes()
  fs.copy("tests/fixtures/format1.resume", directory .. "/old.db")
  local build = graph(CHAIN, "--resume", "old.db")
  lu.assertEquals({ build(), build() }, { "first second", "" })
end

function TestState.test_a_second_run_waits_for_a_node_and_then_skips_it()
  local source =
    [[weir.graph { a = { function() print "making" io.stdout:flush() io.read() weir.fs.write("made", "") end,
    outputs = "made" } }]]
  local words = { "sh", "-c", 'cd "$0" && exec "$@" 2>&1', directory, command.weir, "-e", source }
  local first <close> = command.launch(words)
  first:expect "making"
  lu.assertEquals(graph(CHAIN)(), "first second")
  local second <close> = command.launch(words)
  second:expect "weir: waiting for another run to make 'made'"
  first:send "go on"
  expect(first:finish(), 0)
  expect(second:finish(), 0, "")
end

TestMain = { setUp = setUp }

local TOOL = [[
  local weir = require "weir"
  local results = weir.main(function(params)
    return {
      show = { function() print(weir.json.encode(params)) end, help = "Shows the parameters" },
      copy = { function() print "copy" weir.fs.copy("in/a", "b") return 7 end, inputs = "in/a", outputs = "b" },
    }
  end, { description = "A tool.", default = os.getenv "DEFAULT", params = {
    size = { default = 10, help = "How many" }, share = { default = 0.5 }, api_token = { default = "hunter2" },
    loud = { default = false }, tags = { default = { "x" } },
  } })
  print(results.copy)]]

local function tool(words, default)
  fs.write(directory .. "/tool.lua", TOOL)
  return command.run({ "-j1", "tool.lua", table.unpack(words) }, { cwd = directory, env = { DEFAULT = default } })
end

function TestMain.test_targets()
  lu.assertStrMatches(expect(tool {}, 0).stdout, "copy\n{.*}\n7\n")
  expect(tool { "copy" }, 0, "7\n", "weir: everything is up to date\n")
  expect(tool { "--force", "./b" }, 0, "copy\n7\n", "")
  expect(tool({ "--force" }, "copy"), 0, "copy\n7\n", "")
  expect(tool { "--dry-run" }, 0, "show: it has no outputs, so it always runs\n", "")
  expect(tool { "--list" }, 0, "copy\nshow  Shows the parameters\n", "")
  lu.assertStrContains(expect(tool({}, "cpy"), 1).stderr, "bad default: unknown target 'cpy'")
  expect(run "weir.main { a = function() print 'a' end }", 0, "a\n", "")
end

function TestMain.test_parameters_have_the_types_of_their_defaults()
  local function shown(...) return expect(tool { "show", ... }, 0).stdout:match "[^\n]*" end
  lu.assertEquals(shown(), '{"api_token":"hunter2","loud":false,"share":0.5,"size":10,"tags":["x"]}')
  lu.assertEquals(
    shown("--size", "-3", "--share=2", "--api_token", "007", "--loud", "--tags", "a", "--tags=b c"),
    '{"api_token":"007","loud":true,"share":2.0,"size":-3,"tags":["a","b c"]}'
  )
  lu.assertStrContains(shown("--loud", "false", "--api-token="), '"api_token":"","loud":false')
end

function TestMain.test_help()
  local help = expect(tool { "--help" }, 0, nil, "").stdout
  for _, pattern in ipairs { "^usage: weir tool.lua", "\nA tool.\n", "show  Shows the", "%-%-size N +How many %(10%)\n" } do
    lu.assertStrContains(help, pattern, true)
  end
  lu.assertNotStrContains(help, "hunter2")
  lu.assertEquals(fs.list(directory), { "in", "tool.lua" })
end

function TestMain.test_a_mistake_has_status_2_and_the_nearest_name()
  for problem, words in pairs {
    ["unknown target 'shwo' (did you mean 'show'?)"] = { "copy", "shwo" },
    ["unknown option '--sise' (did you mean '--size'?)"] = { "--sise", "1" },
    ["unknown option '--dryrun' (did you mean '--dry-run'?)"] = { "--dryrun" },
    ["unknown target '--list'"] = { "--", "--list" },
    ["-j is an option of weir"] = { "-j4" },
    ["bad --size: expected a whole number, got '1.5'"] = { "--size", "1.5" },
    ["bad --loud: expected true or false"] = { "--loud=maybe" },
    ["a value is missing after '--size'"] = { "--size" },
  } do
    lu.assertStrContains(expect(tool(words), 2, "").stderr, problem)
  end
end

function TestMain.test_bad_declarations_raise()
  for problem, params in pairs {
    ["has an option --force already"] = "force = { default = 1 }",
    ["bad default of parameter 'a'"] = "a = { help = 'x' }",
    ["bad parameter 'a'"] = "a = 1",
  } do
    lu.assertStrContains(expect(run("weir.main({}, { params = { " .. params .. " } })"), 1).stderr, problem)
  end
end

suite.run()
