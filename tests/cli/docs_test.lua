-- Runs the manual's samples. A `-->` comment in one is a line that it prints.
local command = require "support.command"
local etcd = require "support.etcd"
local lu = require "luaunit"
local start_redis = require "support.redis"
local suite = require "support.suite"
local weir = require "weir"

local expect, fs = command.expect, weir.fs

local function samples(page)
  local list = {}
  for source in fs.read(page):gmatch "```lua\n(.-)```" do
    table.insert(list, source)
  end
  return list
end

local function replace(text, old, new)
  local changed, count = text:gsub(old, new)
  lu.assertTrue(count > 0, old)
  return changed
end

local function check(source, directory, ...)
  local expected, arguments = {}, { ... }
  for line in source:gmatch "%-%-> ([^\n]*\n)" do
    table.insert(expected, line)
  end
  table.insert(arguments, "-")
  return expect(command.run(arguments, { stdin = source, cwd = directory }), 0, table.concat(expected)).stderr
end

local function check_page(page, directory, port)
  for _, source in ipairs(samples(page)) do
    lu.assertEquals(check(source:gsub(":8000", ":" .. (port or 8000)), directory, "--virtual-time"), "")
  end
end

local function start_api() return command.launch { "python3", "examples/guide/api.py", "0" } end

-- By page.
local CHECKS = {}

CHECKS["README.md"] = function(page, directory)
  fs.mkdir(directory .. "/logs")
  for _, name in ipairs { "logs/a.log", "logs/b.log", "logs/c.txt", "words.txt" } do
    fs.write(directory .. "/" .. name, "tea\nfig\ntea\n")
  end
  check_page(page, directory)
  lu.assertEquals(fs.list(directory .. "/logs"), { "a.log.gz", "b.log.gz", "c.txt" })
  lu.assertStrMatches(fs.read(directory .. "/out/counts.txt"), " *1 fig\n *2 tea\n")
  lu.assertEquals(check(samples(page)[2], directory), "weir: everything is up to date\n")
end

local function column(path, name)
  local cells = {}
  for row in weir.csv.rows(path) do
    table.insert(cells, row[name])
  end
  table.sort(cells)
  return cells
end

CHECKS["docs/guide.md"] = function(page, directory)
  local api <close> = start_api()
  fs.copy("examples/guide/sites.csv", directory .. "/sites.csv")
  check_page(page, directory, api:next_line():match "%d+")
  lu.assertEquals(column(directory .. "/scores.csv", "Score"), { "11", "16", "16" })
  lu.assertEquals(column(directory .. "/failures.csv", "Domain"), { "localhost" })
end

CHECKS["docs/http.md"] = function(page, directory)
  local api <close> = start_api()
  check_page(page, directory, api:next_line():match "%d+")
end

for _, page in ipairs { "data", "hash", "observe", "reference", "running", "sql", "time", "workflows" } do
  CHECKS[("docs/%s.md"):format(page)] = check_page
end

-- The last recipe crawls a site, where page n links to 2n, 2n + 1 and the start. Pages after 30 are missing.
CHECKS["docs/recipes.md"] = function(page, directory)
  local site = fs.tempdir()
  fs.write(site .. "/index.html", '<a href="1">')
  for n = 1, 30 do
    fs.write(("%s/%d"):format(site, n), ('<a href="%d"><a href="%d"><a href="/">'):format(2 * n, 2 * n + 1))
  end
  local server <close> = command.launch { "python3", "-um", "http.server", "-b", "127.0.0.1", "-d", site, "0" }
  local port = server:next_line():match "port (%d+)"
  check_page(page, directory, port)
  lu.assertEquals(#column(directory .. "/pages.csv", "url"), 31)

  -- No run lives to fetch more than 20 pages, so only one that resumes can finish.
  local kill = 'LEFT = (LEFT or 21) - 1 if LEFT == 0 then os.execute "kill -9 $PPID" end pages:write'
  local crawl = replace(replace(table.remove(samples(page)), ":8000", ":" .. port), "pages:write", kill)
  local options = { stdin = crawl, cwd = fs.tempdir() }
  lu.assertEquals(command.run({ "--virtual-time", "-" }, options).signal, 9)
  expect(command.run({ "--virtual-time", "-" }, options), 0)
  lu.assertEquals(column(options.cwd .. "/pages.csv", "url"), column(directory .. "/pages.csv", "url"))
end

-- The second run finds the files of the first.
local function check_page_twice(page, directory)
  for _ = 1, 2 do
    for _, source in ipairs(samples(page)) do
      check(source, directory)
    end
  end
end

CHECKS["docs/durable.md"], CHECKS["docs/jobs.md"] = check_page_twice, check_page_twice

CHECKS["docs/tools.md"] = function(page, directory)
  local graph, tool = table.unpack(samples(page))
  check(graph, directory)
  fs.write(directory .. "/sample.lua", tool)
  local options = { cwd = directory, env = { PATH = command.build .. ":" .. os.getenv "PATH" } }
  for session in fs.read(page):gmatch "```console(\n.-)```" do
    for line, printed in session:gsub("\n%$ ", "\n\0"):gmatch "\0([^\n]*)\n([^\0]*)" do
      lu.assertEquals(weir.capture(line, options), printed, line)
    end
  end
end

CHECKS["docs/io.md"] = function(page, directory)
  for _, source in ipairs(samples(page)) do
    if source:find "^return" then
      fs.write(directory .. "/text.lua", source)
    else
      check(source, directory)
    end
  end
end

CHECKS["docs/modules.md"] = function(page, directory)
  local module, script = table.unpack(samples(page))
  fs.write(directory .. "/points.lua", module)
  for _ = 1, 2 do
    check(script, directory)
    lu.assertEquals(fs.read(directory .. "/points.txt"), "3 4\n")
  end
end

CHECKS["docs/operations.md"] = function(page, directory)
  local line = fs.read(page):match "\nweir( %-e [^\n]*)"
  weir.run(weir.quote(command.weir) .. line, { cwd = directory, env = { TEXT = "a note" } })
  local source = 'require("weir").spawn({ require("weir").stop, delay = "90m" })\n' .. samples(page)[1]
  local options = { stdin = source, cwd = directory, env = { TZ = "UTC" } }
  local sent = 'info: sent text="a note"\ninfo: sent text="the report of 01:00"\n'
  expect(command.run({ "--virtual-time=2030-01-01", "-" }, options), 0, "", sent)
end

CHECKS["docs/fleet.md"] = function(page)
  local server = start_redis("--user", "worker", "on", ">secret", "~weir:*", "&weir:*", "+@all")
  local source = replace(samples(page)[1], "queue.example.org:6379", "127.0.0.1:" .. server.port)
  expect(command.script(source), 0, "", "")
  lu.assertEquals(server:cli("get", "weir:format"), "2")
end

CHECKS["docs/etcd.md"] = function(page)
  local cluster <close> = etcd.start(1)
  local leader <close> =
    command.start(replace(replace(samples(page)[1], "http://etcd%d:2379", cluster.url), "1m", "1ms"))
  lu.assertStrMatches(leader:next_line(), "sweeping under\t%d+")
  check((replace(samples(page)[2], "http://etcd1:2379", cluster.url)))
end

CHECKS["docs/kafka.md"] = function(page)
  local broker <close> = command.launch { command.build .. "/tests/kafka_cluster" }
  local consumer <close> = command.start(replace(samples(page)[1], "127.0.0.1:9092", broker:next_line()))
  consumer:expect "ada\ttea"
end

local PAGES = { "README.md", table.unpack(fs.glob "docs/*.md") }

TestDocs = {}

for _, page in ipairs(PAGES) do
  if samples(page)[1] then
    TestDocs["test_the_samples_of_" .. page:match "(%w+)%.md"] = function()
      assert(CHECKS[page], "nothing runs these")(page, fs.tempdir())
    end
  end
end

function TestDocs.test_the_batch_of_the_guide_survives_kills()
  local api <close> = start_api()
  local directory, lines, ids = fs.tempdir(), { "Id,Domain" }, {}
  for id = 101, 300 do
    table.insert(ids, tostring(id))
    table.insert(lines, ("%d,site%d%s"):format(id, id, id % 10 == 0 and "" or ".example"))
  end
  fs.write(directory .. "/sites.csv", table.concat(lines, "\n"))
  local source = replace(samples("docs/guide.md")[5], ":8000", ":" .. api:next_line():match "%d+")
  local kill = 'LEFT = (LEFT or 70) - 1 if LEFT == 0 then os.execute "kill -9 $PPID" end weir.spend'
  local options = { stdin = replace(source, "weir.spend", kill), cwd = directory }
  for _ = 1, 2 do
    lu.assertEquals(command.run({ "--virtual-time", "-" }, options).signal, 9)
    lu.assertNil(fs.stat(directory .. "/scores.csv"))
  end
  lu.assertStrContains(expect(command.run({ "--virtual-time", "-" }, options), 0).stderr, "weir: reused ")
  local written, failed = column(directory .. "/scores.csv", "Id"), column(directory .. "/failures.csv", "Id")
  lu.assertTrue(#failed >= 20 and #written > 150)
  table.move(failed, 1, #failed, #written + 1, written)
  table.sort(written)
  lu.assertEquals(written, ids)
end

function TestDocs.test_links_lead_somewhere()
  local broken = {}
  for _, page in ipairs(PAGES) do
    for path, anchor in fs.read(page):gmatch "%]%(([^):#]*)#?([^):]*)%)" do
      local target = page
      if path ~= "" then target = (page:match "^.*/" or "") .. path end
      local found = fs.stat(target) and anchor == ""
      local has_titles = anchor ~= "" and fs.stat(target)
      for title in (has_titles and fs.read(target) or ""):gmatch "\n#+ ([^\n]*)" do
        found = found or title:lower():gsub("[^%w -]", ""):gsub(" ", "-") == anchor
      end
      if not found then table.insert(broken, ("%s: %s#%s"):format(page, path, anchor)) end
    end
  end
  lu.assertEquals(broken, {})
end

suite.run()
