-- weir each.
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

local function each(input, ...) return command.run({ "each", ... }, { stdin = input, cwd = directory }) end

---Runs a line of shell for each item, which is its $1.
local function shell(input, line, ...)
  local words = { ... }
  table.move({ "--", "sh", "-c", line, "sh" }, 1, 5, #words + 1, words)
  return each(input, table.unpack(words))
end

TestEach = { setUp = new_directory }

function TestEach.test_placeholders()
  local input = "a/b.tar.gz\nplain\n/top.c\nv1.0/none\ndir/sub/\n{/}%1\n"
  local output = table.concat({
    "a/b.tar.gz|a/b.tar|b.tar.gz|a|b.tar|{..}",
    "plain|plain|plain|.|plain|{..}",
    "/top.c|/top|top.c|/|top|{..}",
    "v1.0/none|v1.0/none|none|v1.0|none|{..}",
    "dir/sub/|dir/sub/||dir||{..}",
    "{/}%1|{/}%1|}%1|{|}%1|{..}\n",
  }, "\n")
  expect(each(input, "-k", "--", "echo", "{}|{.}|{/}|{//}|{/.}|{..}"), 0, output, "")
  expect(each("x\n", "echo", "{..}", "--tag"), 0, "{..} --tag x\n", "")
end

function TestEach.test_an_item_stays_one_word()
  local input = "two  words \0$(touch no); *\0new\nline\0-rf\0\0'\0"
  expect(each(input, "-0", "-k", "printf", "[%s]"), 0, "[two  words ][$(touch no); *][new\nline][-rf][']", "")
  lu.assertEquals(fs.list(directory), {})
end

function TestEach.test_input_as_people_save_it()
  for _, input in ipairs { "a\r\n\r\nb", "\u{FEFF}a\n \t\nb\n\n", "a\rb\r", "\255\254a\0\n\0b\0\n\0" } do
    expect(each(input, "-k", "printf", "[%s]"), 0, "[a][b]", "")
  end
  expect(each("", "false"), 0, "", "")
  lu.assertStrContains(expect(each("a\0b\0", "echo"), 1, "").stderr, "-0")
end

-- The first command ends only after the second has.
local SECOND_FIRST = [[
  if [ $1 = 1 ]; then echo 1a; cat gate; while kill -0 $(cat pid) 2>/dev/null; do :; done; echo 1b
  else echo $$ >pid; echo 2; : >gate; fi]]

function TestEach.test_outputs_do_not_mix_and_keep_their_order_if_asked()
  weir.run { "mkfifo", directory .. "/gate" }
  expect(shell("1\n2\n", SECOND_FIRST, "-j2"), 0, "2\n1a\n1b\n", "")
  expect(shell("1\n2\n", SECOND_FIRST, "-j", "2", "--keep-order"), 0, "1a\n1b\n2\n", "")
end

function TestEach.test_outputs_may_be_binary_and_larger_than_memory()
  local words = { "--memory", "4M", "each", "-k", "-j", "2", "--", "head", "-c", "{}", "/dev/zero" }
  local options = { stdin = "9000000\n5\n7000000\n", env = { TMPDIR = directory } }
  lu.assertTrue(expect(command.run(words, options), 0, nil, "").stdout == ("\0"):rep(16000005))
  lu.assertEquals(fs.list(directory), {})
end

function TestEach.test_tag()
  expect(shell("5%\n", "printf 'a\\n\\nb'; echo c >&2", "--tag"), 0, "5%\ta\n5%\t\n5%\tb\n", "5%\tc\n")
  local numbers = weir.capture { "seq", "50000" }
  lu.assertTrue(each("50000\n", "--tag", "seq").stdout == numbers:gsub("%d+", "50000\t%0"))
end

function TestEach.test_failures_are_summed_up_with_their_lines()
  local summary = "weir: 2 of 3 commands failed:\n"
    .. "  line 1, 3: 'sh -c echo $1; exit $1 sh 3' exited with code 3\n"
    .. "  line 4, 1: 'sh -c echo $1; exit $1 sh 1' exited with code 1\n"
  expect(shell("3\n\n0\n1\n", "echo $1; exit $1", "-k"), 1, "3\n0\n1\n", summary)
  lu.assertStrMatches(expect(each(("x\n"):rep(103), "false"), 1).stderr, "weir: 103 of 103 .*\n  and 3 more\n")
  lu.assertNotStrContains(each("https://ada:hunter2@example.org\n", "false").stderr, "hunter2")
end

function TestEach.test_a_program_that_is_not_there_ends_the_run()
  local stderr = expect(each(("x\n"):rep(50), "-j1", "--retry", "100", "no-such-program"), 1).stderr
  lu.assertStrMatches(stderr, "weir: 1 of 1 command failed, so no more were started:\n[^\n]*cannot start [^\n]*\n")
  lu.assertStrContains(expect(each("no-such-program\ntrue\n", "-j1", "{}"), 1).stderr, "1 of 2")
end

function TestEach.test_retry_prints_the_stdout_of_the_last_attempt()
  local line = "echo >>tries; wc -l <tries; echo tried >&2; [ $(wc -l <tries) = 3 ]"
  expect(shell("x\n", line, "--retry", "2", "--virtual-time"), 0, "3\n", "tried\ntried\ntried\n")
  expect(shell("x\n", line, "--retry=1", "--virtual-time"), 1, "5\n")
end

function TestEach.test_timeout()
  lu.assertStrContains(expect(each("1000\n", "--timeout", "10ms", "sleep"), 1).stderr, "line 1, 1000: timeout after")
end

function TestEach.test_rate()
  expect(each("a\nb\nc\n", "--rate", "1/h", "--virtual-time", "--log", "log", "true"), 0)
  local starts = {}
  for event in weir.json.lines(directory .. "/log") do
    if event.event == "start" and event.queue == "each" then table.insert(starts, event.time) end
  end
  lu.assertAlmostEquals(starts[3] - starts[1], 7200, 1)
end

function TestEach.test_halt_does_not_wait_for_the_end_of_the_input()
  local running <close> = command.launch { command.weir, "each", "--halt", "-j1", "sh", "-c", "echo $0; exit $0" }
  running:send "0\n1\n0\n0"
  lu.assertStrContains(expect(running.task:await(), 1).stderr, "1 of 2 commands failed, so no more were started")
  lu.assertEquals(running:finish().stdout, "0\n1\n")
end

function TestEach.test_resume_runs_what_has_not_succeeded_with_this_command()
  local line = "echo $1; [ -e $1 ]"
  fs.write(directory .. "/a", "")
  expect(shell("a\nb\na\n", line, "--resume", "db", "-j1"), 1, "a\nb\na\n")
  fs.write(directory .. "/b", "")
  expect(shell("a\nb\na\n", line, "--resume=db", "--dry-run"), 0, "sh -c 'echo $1; [ -e $1 ]' sh b\n")
  expect(shell("b\na\na\na\n", line, "--resume", "db", "-k"), 0, "b\na\n", "weir: reused 2 results from db\n")
  expect(shell("a\nb\n", line, "--resume", "db"), 0, "")
  expect(shell("a\nb\n", line .. " ", "--resume", "db", "-k"), 0, "a\nb\n")
end

function TestEach.test_a_kill_loses_no_output_that_waited_for_its_turn()
  -- The third starts only once the result of the second has been stored.
  local line = "[ -e killed ] || case $1 in 1) exec sleep 1000;; 3) : >killed; kill -9 $PPID;; esac; echo $1"
  lu.assertEquals(shell("1\n2\n3\n", line, "--resume", "db", "-k", "-j2").signal, 9)
  expect(shell("1\n2\n3\n", line, "--resume", "db", "-k", "-j2"), 0, "1\n2\n3\n")
end

function TestEach.test_sigterm_lets_running_commands_end()
  expect(shell("1\n2\n3\n", "[ $1 = 2 ] && kill $PPID; echo $1", "-j1", "--rate", "2/s"), 143, "1\n2\n")
end

function TestEach.test_dry_run_quotes_for_a_shell()
  expect(each("a b\nit's\n", "--dry-run", "touch", "x.{}"), 0, "touch 'x.a b'\ntouch 'x.it'\\''s'\n", "")
  lu.assertEquals(fs.list(directory), {})
end

function TestEach.test_a_bad_command_line_has_status_2()
  for problem, words in pairs {
    ["give the items on stdin"] = { "wc", ":::", "file" },
    ["no command given"] = { "--tag", "--" },
    ["unknown option '--keep-ordr' (did you mean '--keep-order'?)"] = { "--keep-ordr", "true" },
    ["unknown option '-n'"] = { "-n", "1", "true" },
    ["bad -j"] = { "-j", "0", "true" },
    ["a value is missing after '-j'"] = { "-j" },
    ["bad --rate: expected a rate such as 5/s, got 'fast'"] = { "--rate", "fast", "true" },
    ["bad --retry"] = { "--retry", "-1", "true" },
    ["bad --timeout"] = { "--timeout", "0", "true" },
    ["--halt takes no value"] = { "--halt=now", "true" },
  } do
    lu.assertStrContains(expect(each("x\n", table.unpack(words)), 2, "").stderr, problem)
  end
end

TestOneLiner = {}

function TestOneLiner.test_only_e_sets_the_global()
  expect(command.run { "-e", 'print(weir == require "weir")' }, 0, "true\n", "")
  expect(command.run({ "-" }, { stdin = "print(weir)" }), 0, "nil\n", "")
end

suite.run()
