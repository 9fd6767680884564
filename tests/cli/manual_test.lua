-- The man page and the completion, against what --help says.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local command = require "support.command"

local expect, fs = command.expect, weir.fs

---@param ... string the subcommand
---@return string
local function help(...)
  local words = { ... }
  table.insert(words, "--help")
  return expect(command.run(words), 0).stdout
end

---@param text string
---@param pattern string
---@return string[] captures sorted, each once, and never none
local function all(text, pattern)
  local seen, found = {}, {}
  for word in text:gmatch(pattern) do
    if not seen[word] then table.insert(found, word) end
    seen[word] = true
  end
  table.sort(found)
  return found[1] and found or error(("no %s in: %s"):format(pattern, text))
end

---@param text string
---@return string[]
local function options_in(text) return all(text, "%f[%w-](%-%-?%l[%l-]*)") end

local JOBS_COMMANDS = all(help "jobs", "\n  (%l+) ")

TestManPage = {}

---@return { stdout: string }
local function rendered()
  local words = { "groff", "-man", "-ww", "-Tascii", "-P-cbou", "docs/weir.1" }
  return expect(weir.run(words, { stdout = "capture", stderr = "capture" }), 0, nil, "")
end

---@param title string
---@return string tags the first line of each paragraph at the margin
local function section(title)
  local text = rendered().stdout:match("\n" .. title .. "(\n.-\n)%u")
  return table.concat(all(text:gsub("\n   %u%l+\n", "\n\n"):gsub("^\n", "\n\n"), "\n\n       (%S[^\n]*)"), "\n")
end

function TestManPage.test_it_renders_without_warnings_in_80_columns()
  for line in rendered().stdout:gmatch "[^\n]+" do
    lu.assertTrue(#line <= 80, line)
  end
end

function TestManPage.test_it_has_the_options_of_each_help_and_no_others()
  lu.assertEquals(options_in(section "OPTIONS"), options_in(help()))
  lu.assertEquals(options_in(section "THE EACH COMMAND"), options_in(help "each"))
  lu.assertEquals(options_in(section "THE STATE COMMAND"), options_in(help "state"))
  lu.assertEquals(options_in(section "THE JOBS COMMAND"), options_in(help "jobs"))
end

function TestManPage.test_it_has_every_command()
  for _, name in ipairs(all(help(), "  weir (%l+)")) do
    lu.assertStrContains(section(("THE %s COMMAND"):format(name:upper())), "weir " .. name)
  end
  for _, name in ipairs(JOBS_COMMANDS) do
    lu.assertStrContains("\n" .. section "THE JOBS COMMAND", "\n" .. name .. " ")
  end
  lu.assertStrContains(section "THE STATE COMMAND", help("state"):match "FILE %l+ %u+")
end

function TestManPage.test_its_script_compresses_logs()
  local directory = fs.tempdir()
  fs.write(directory .. "/a.log", "text")
  expect(command.run({ "-", directory }, { stdin = rendered().stdout:match "<<'END'\n(.-)END" }), 0, "", "")
  lu.assertEquals(fs.list(directory), { "a.log.gz" })
end

TestCompletion = {}

local EVERY_CHOICE = "\27*"

---Types a line at an interactive bash, in a directory with a few files.
---@param keys string
---@return string words those that weir would get, with a bar between them
local function typed(keys)
  local directory = fs.tempdir()
  fs.mkdir(directory .. "/folder")
  for _, name in ipairs { "main.lua", "main.txt", "two words.lua", "run.db" } do
    fs.write(directory .. "/" .. name, "")
  end
  fs.write(directory .. "/flow.lua", "weir.main {}")
  local prelude = 'source "$COMPLETION"; weir() { local IFS="|"; printf %s "$*"; }\n'
  -- In a session of its own, or it would wait for the terminal that the tests run on.
  local result = weir.run({ "setsid", "--wait", "bash", "--norc", "-i" }, {
    stdin = prelude .. "weir " .. keys .. "\n",
    stdout = "capture",
    stderr = "capture",
    cwd = directory,
    env = {
      COMPLETION = weir.capture({ "realpath", "scripts/completion.bash" }):sub(1, -2),
      HISTFILE = "/dev/null",
      INPUTRC = "/dev/null",
      TERM = "dumb",
    },
  })
  lu.assertNotStrContains(result.stderr, "completion.bash")
  return result.stdout
end

---@param before string
---@param start? string of the word to complete
---@return string[]
local function choices(before, start)
  return all(typed(before .. (start or "") .. EVERY_CHOICE):sub(#before + 1), "[^|]+")
end

function TestCompletion.test_it_offers_the_options_of_each_help_and_no_others()
  lu.assertEquals(choices("", "-"), options_in(help()))
  lu.assertEquals(choices("state run.db ", "-"), options_in(help "state" .. "--help"))
  lu.assertEquals(choices("each -j 2 ", "--"), all(help "each" .. "--help", "%-%-%l[%l-]+"))
  local offered = {}
  for _, name in ipairs(JOBS_COMMANDS) do
    table.insert(offered, typed(("jobs run.db %s -%s"):format(name, EVERY_CHOICE)))
  end
  lu.assertEquals(options_in(table.concat(offered, " ")), options_in(help "jobs" .. "--help"))
end

function TestCompletion.test_it_offers_every_command_and_state()
  for _, name in ipairs(all(help(), "  weir (%l+)")) do
    lu.assertEquals(typed(name:sub(1, 2) .. "\t"), name)
  end
  lu.assertEquals(choices "jobs run.db ", JOBS_COMMANDS)
  lu.assertEquals(choices "state run.db ", all(help "state", "FILE (%l+) %u"))
  local states = help("jobs"):match("A STATE is ([^.]*)"):gsub(" or ", " ")
  lu.assertEquals(choices "jobs run.db list --state ", all(states, "%l+"))
  lu.assertEquals(choices "jobs run.db retry --state ", { "cancelled", "failed" })
end

function TestCompletion.test_it_knows_which_options_take_a_value()
  for _, option in ipairs(all(help(), "\n  (%-[%l-]+) [^ ]")) do
    lu.assertEquals(typed(option .. " value --su\t"), option .. "|value|--summary")
  end
end

function TestCompletion.test_tab_finishes_a_word()
  for keys, words in pairs {
    ["ma\t"] = "main.lua",
    ["tw\t"] = "two words.lua",
    ["two\\ w\t"] = "two words.lua",
    ["'two w\t"] = "two words.lua",
    ["fo\t"] = "folder/",
    ["ru\t"] = "run.db",
    ["--summary ma\t"] = "--summary|main.lua",
    ["--sync f\t"] = "--sync|full",
    ["--sync=n\t"] = "--sync=normal",
    ["--sync=full --virtual-time=2026-03-08T00:00:00Z ma\t"] = "--sync=full|--virtual-time=2026-03-08T00:00:00Z|main.lua",
    ["--listen 127.0.0.1:80 jo\t"] = "--listen|127.0.0.1:80|jobs",
    ["--resume r\t"] = "--resume|run.db",
    ["--log=r\t"] = "--log=run.db",
    ["--memory ma\t"] = "--memory|ma",
    ["main.lua --su\t"] = "main.lua|--su",
    ["main.lua main.t\t"] = "main.lua|main.txt",
    ["--su main.lua" .. ("\2"):rep(9) .. "\t"] = "--summary|main.lua",
    ["each --resume r\t--ke\t-- sha256su\tmain.t\t"] = "each|--resume|run.db|--keep-order|--|sha256sum|main.txt",
    ["each -- cat --ke\t"] = "each|--|cat|--ke",
    ["flow.lua --dr\t"] = "flow.lua|--dry-run",
    ["main.lua --dr\t"] = "main.lua|--dr",
    ["state r\tf\t"] = "state|run.db|forget",
    ["jobs r\tl\t--limit a\t"] = "jobs|run.db|list|--limit|all",
    ["jobs --queue list run.db pur\t--state=d\t"] = "jobs|--queue|list|run.db|purge|--state=done",
    ["jobs redis://user:secret@127.0.0.1:6379/0 da\t--l\t"] = "jobs|redis://user:secret@127.0.0.1:6379/0|dashboard|--listen",
  } do
    lu.assertEquals(typed(keys), words, keys)
  end
end

suite.run()
