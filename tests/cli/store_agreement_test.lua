-- The same random operations give the same answers in memory and in each store. That also holds Redis's compact
-- form of plain jobs to the general one. The suite starts itself again, on virtual time.
local MemoryStore = require "support.memory_storage"
local command = require "support.command"
local lose_worker = require "support.lose_worker"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local Client, head, random = suite.private "weir.jobs.store.client", suite.private "weir.jobs.head", math.random

local SEEDS, STEPS, LARGE = 3, 300, 20000
local HEADS = { head.pack("n", "p", 1), head.pack("n", "p", 2) }

local function pick(...) return (select(random(select("#", ...)), ...)) end

local function open_in_memory()
  local store = MemoryStore.new()
  local function call(_, op, queue, request)
    request = request or {}
    request.op, request.queue = op, queue
    return store:apply({ requests = { request }, now = weir.time() }).replies[1]
  end
  return { call = call }
end

local Stores = {}
Stores.__index = Stores

function Stores:ask(op, request)
  local expected
  for position, client in ipairs(self.clients) do
    local reply = client:call(op, self.queue, MemoryStore.copy(request))
    if position == 1 then expected = reply end
    lu.assertEquals(reply, expected, ("%s in %s, from %s"):format(op, self.queue, client.address))
  end
  return expected
end

function Stores:register()
  local worker = { name = "w" .. random(1 << 30), held = {} }
  self:ask("register", { worker = worker.name, lease = 6000, handlers = pick("a\n", "a\nb\n") })
  return worker
end

function Stores:maybe(value) return random() < self.share_of_options and value or nil end

function Stores:recent_id() return random(math.max(1, self.last_id - 20), self.last_id + 1) end

function Stores:push()
  local jobs = {}
  for i = 1, random(6) do
    local job = {
      priority = self:maybe(random(-2, 2)),
      key = self:maybe(pick("a", "b", "")),
      delay = self:maybe(random() * 3),
      unique = self:maybe("u" .. random(9)),
      front = random(3) == 1 and self:maybe(true) or nil,
    }
    local arguments = ("x"):rep(random(20) == 1 and LARGE or random(9))
    jobs[i], job.arguments = next(job) and job or arguments, arguments
  end
  local request = { jobs = jobs, head = HEADS[1], token = random(1 << 50), past_capacity = random(5) == 1 or nil }
  self.last_id = math.max(self.last_id, self:ask("push", request).id or 0)
end

function Stores:new_report(job)
  local report = { id = job.id, token = job.token, outcome = "o" .. random(9) }
  if random(4) == 1 then report.state = pick("failed", "failed", "failed", "returned", "lost", "cancelled") end
  if report.state == "returned" then report.handlers = pick("b\n", nil) end
  if report.state == "failed" then
    report.pause, report.hold = pick(0, 1 + random(), nil), self:maybe(1 + random())
  end
  return report
end

function Stores:claim(worker)
  local reports = {}
  for i = #worker.held, 1, -1 do
    if random(3) > 1 then table.insert(reports, self:new_report(table.remove(worker.held, i))) end
  end
  local claim =
    self:ask("claim", { worker = worker.name, reports = reports, holding = #worker.held, most = random(0, 6) })
  table.move(claim.jobs, 1, #claim.jobs, #worker.held + 1, worker.held)
end

function Stores:define()
  local bounds = { limit = pick(1, 4), key_limit = pick(1, 2), capacity = 8, keep = pick(0, 3), rate = 3 }
  local name = pick("limit", "key_limit", "capacity", "keep", "rate")
  self:ask("define", { settings = { [name] = pick(bounds[name], math.huge) } })
end

function Stores:advance(worker)
  local job, arguments = worker.held[1], ("y"):rep(pick(3, LARGE))
  if not job then return end
  self:ask("advance", { worker = worker.name, id = job.id, token = job.token, head = HEADS[2], arguments = arguments })
end

function Stores:replace(worker, position)
  if random(2) == 1 then self:ask("deregister", { worker = worker.name }) end
  for _, client in ipairs(self.clients) do
    lose_worker(client, self.queue, worker.name)
  end
  self.workers[position] = self:register()
end

---Returns the ids.
function Stores:list(state, page_size)
  local ids, page = {}, {}
  repeat
    page = self:ask("list", { state = state, most = page_size, cursor = page.cursor })
    for _, job in ipairs(page.jobs) do
      table.insert(ids, job.id)
    end
  until not page.cursor
  return ids
end

-- Each comes as often as its weight says.
local ACTIONS = {
  { 25, Stores.push },
  { 32, Stores.claim },
  { 5, function(self) self:list(pick("waiting", "running", "done", "failed", "cancelled"), pick(1, 3, 1000)) end },
  { 4, Stores.define },
  { 3, Stores.advance },
  { 4, Stores.replace },
  { 7, function() weir.sleep(random() * 2) end },
  { 6, function(self) self:ask("cancel", { id = self:recent_id(), even_failed = pick(true, nil) }) end },
  { 5, function(self) self:ask("retry", { id = self:recent_id() }) end },
  { 6, function(self) self:ask("get", { id = self:recent_id(), is_whole = pick(true, nil) }) end },
  { 2, function(self) self:ask("pause", { paused = random(4) == 1 }) end },
  { 1, function(self) self:ask("purge", { state = pick("done", "failed", "cancelled"), most = pick(2, 1000) }) end },
}

function Stores:act()
  local roll, position = random(100), random(2)
  for _, action in ipairs(ACTIONS) do
    roll = roll - action[1]
    if roll <= 0 then return action[2](self, self.workers[position], position) end
  end
end

TestAgreement = {}

local url = os.getenv "AGREEMENT_URL"

local new_database = require "support.new_database"

local function with_stores(queue, share_of_options, use)
  local sqlite <close> = Client.open(weir.fs.tempdir() .. "/jobs.db", true)
  local redis <close> = Client.open(url, true)
  local postgres <close> = Client.open(new_database(), true)
  local stores = { clients = { open_in_memory(), sqlite, redis, postgres }, queue = queue, last_id = 0 }
  setmetatable(stores, Stores).share_of_options = share_of_options
  stores.workers = { stores:register(), stores:register() }
  use(stores)
end

function TestAgreement.test_random_operations()
  for seed = 1, tonumber(os.getenv "AGREEMENT_SEEDS") or SEEDS do
    math.randomseed(seed)
    with_stores("seed " .. seed, seed % 3 * 0.15, function(stores)
      for _ = 1, STEPS do
        stores:act()
        stores:ask "stats"
      end
    end)
  end
end

function TestAgreement.test_plain_jobs_with_many_others_between_them()
  with_stores("gaps", 0, function(stores)
    local function push(count, delay)
      local jobs = {}
      for i = 1, count do
        jobs[i] = delay and { arguments = "x", delay = delay } or "x"
      end
      stores:ask("push", { jobs = jobs, head = HEADS[1], token = 1 })
    end
    push(2)
    for _ = 1, 5 do
      push(500, 60)
    end
    push(2)
    lu.assertEquals(#stores:list("waiting", 700), 2504)
    stores:ask("claim", { worker = stores.workers[1].name, holding = 0, most = 10 })
    lu.assertEquals(stores:list("running", 3), { 1, 2, 2503, 2504 })
  end)
end

if not url then
  TestAgreement = {
    test_on_virtual_time = function()
      local env = { AGREEMENT_URL = require "support.redis"().url, POSTGRES_URL = require "support.postgres"().url }
      command.expect(command.run({ "--virtual-time", arg[0] }, { env = env }), 0)
    end,
  }
end

suite.run()
