-- Runs that each bring the dashboard into one situation. The argument names one.
local weir = require "weir"

local scenes = {}

local function linger() weir.sleep "1h" end

---Returns once the test has written a line.
local function await_cue() weir.fs.lines "-"() end

local function chain(length, failing)
  local nodes = {}
  for n = 1, length do
    nodes["n" .. n] =
      { function() assert(n ~= failing, "the compiler crashed") end, needs = { n > 1 and "n" .. n - 1 or nil } }
  end
  weir.queue({ name = "build" }):graph(nodes)
end

function scenes.skipped()
  pcall(chain, 6, 2)
  linger()
end

function scenes.long_graph()
  pcall(chain, 251, 230)
  linger()
end

function scenes.fatal_graph()
  weir.queue({ name = "build" }):graph {
    compile = function()
      await_cue()
      error "the compiler crashed"
    end,
    link = { linger, needs = { "compile" } },
  }
end

function scenes.success() weir.queue({ name = "build" }):push(await_cue):await() end

function scenes.stuck()
  local function fetch(url)
    if not url:find "%-117$" then return linger() end
    weir.timeout("1h", weir.suspend, function() end, "an answer from a slow upstream server, which never comes")
  end
  local q = weir.queue { name = "fetch", limit = 200 }
  for n = 1, 120 do
    q:push({ fetch, name = "download", delay = n == 117 and 0 or 0.05 }, "https://example.org/a/long/path/page-" .. n)
  end
end

function scenes.bounds()
  local store = weir.jobs.open(weir.fs.tempdir() .. "/jobs.db")
  local handlers = { linger = linger, refused = function() error { retry_after = 600 } end }
  for bound, options in pairs {
    limit = { limit = 2 },
    key_limit = { limit = 50, key_limit = 1 },
    rate = { rate = "2/h" },
    key_rate = { key_rate = "3/h", key_limit = 9 },
    quota = { quota = { tokens = "1000/h" }, rate = 100 },
    retry_after = { limit = 1 },
  } do
    local stored = store:queue("stored by " .. bound, options)
    options.name = "by " .. bound
    local q, handler = weir.queue(options), bound == "retry_after" and "refused" or "linger"
    local key, cost = bound:find "^key" and "tenant", bound == "quota" and { tokens = 600 } or nil
    for _ = 1, 5 do
      q:push { handlers[handler], key = key, cost = cost }
      stored:push { handler, key = key, cost = cost }
    end
    weir.spawn(stored.work, stored, handlers)
  end
  store:queue("unattended"):push "linger"
  linger()
end

function scenes.burst()
  local function import(n)
    if n > 40 then error(("no mailbox for user%d@example.org"):format(n)) end
    error(("GET https://ada:hunter2@example.org/%d: status %d"):format(n, n > 30 and 404 or 503))
  end
  pcall(function()
    local q <close> = weir.queue { name = "import", limit = 50 }
    for n = 1, 45 do
      q:push(import, n)
    end
  end)
  linger()
end

function scenes.map()
  weir.push { linger, name = "alone" }
  weir.map({ 1, 2 }, { linger, name = "resize" })
end

function scenes.blocking()
  weir.signal("USR2", function() io.read() end) -- which holds the loop until the test writes a line
  weir.queue({ name = "steady" }):push(linger):await()
end

-- So many controls stand before the stored jobs that nobody would tab through them.
function scenes.crowd()
  local store <close> = weir.jobs.open(arg[2])
  store:queue "mail & more"
  for n = 1, 100 do
    weir.queue({ name = "queue " .. n % 20 }):push(linger)
  end
  linger()
end

scenes[arg[1]]()
