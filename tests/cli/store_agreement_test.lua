-- The same random operations on SQLite and on Redis give the same answers. That also holds Redis's short cuts for plain
-- jobs to its general way. The suite starts itself again, on virtual time.
local command = require "support.command"
local lose_worker = require "support.lose_worker"
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local Link, random = suite.private "weir.jobs.link", math.random

local SEEDS, STEPS, LARGE = 8, 250, 20000

local function pick(...) return (select(random(select("#", ...)), ...)) end

---Without what the stores need not agree on: when things were, and how they weigh a job.
local function comparable(value)
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, entry in pairs(value) do
    copy[key] = comparable(entry)
  end
  copy.pushed, copy.at, copy.wait = nil, nil, nil
  copy.bytes, copy.held = copy.bytes and copy.bytes > 0, copy.held and copy.held > 0
  if type(copy.cancelled) == "table" then table.sort(copy.cancelled) end
  return copy
end

local Pair = {}
Pair.__index = Pair

---With a `worker`, each store gets its own id for that before the other arguments.
function Pair:ask(worker, operation, ...)
  local answers = {}
  for i, link in ipairs(self.links) do
    answers[i] = worker and { link:call(operation, self.queue, worker[i], ...) }
      or { link:call(operation, self.queue, ...) }
  end
  lu.assertEquals(comparable(answers[2]), comparable(answers[1]), ("%s in %s"):format(operation, self.queue))
  return answers[1][1], answers[2][1]
end

function Pair:enlist()
  return { self.links[1]:call("enlist", self.queue, 600), self.links[2]:call("enlist", self.queue, 600), held = {} }
end

function Pair:maybe(value) return random() < self.oddness and value or nil end

function Pair:recent_id() return random(math.max(1, self.last_id - 20), self.last_id + 1) end

function Pair:push()
  local jobs = {}
  for i = 1, random(6) do
    jobs[i] = {
      name = "n",
      plan = "p",
      arguments = ("x"):rep(random(20) == 1 and LARGE or random(9)),
      priority = self:maybe(random(-2, 2)),
      key = self:maybe(pick("a", "b", "")),
      delay = self:maybe(random() * 3),
      unique = self:maybe("u" .. random(9)),
      front = random(3) == 1 and self:maybe(true) or nil,
    }
  end
  self.last_id = math.max(self.last_id, table.unpack((self:ask(nil, "push", jobs, random(5) == 1))))
end

function Pair:trade(worker)
  local reports, most = {}, random(0, 6)
  for i = #worker.held, 1, -1 do
    local report = { state = random(5) == 1 and "failed" or "done", outcome = "o" .. random(9) }
    if report.state == "failed" then
      report.pause, report.hold = pick(0, 1 + random(), nil), self:maybe(1 + random())
    end
    if random(3) > 1 then
      report.id, reports[#reports + 1] = table.remove(worker.held, i).id, report
    end
  end
  local on_sqlite, on_redis = self:ask(worker, "trade", reports, most)
  -- Redis may wake a worker early, but never late.
  if on_sqlite.wait and #on_sqlite.jobs < most then lu.assertTrue(on_redis.wait <= on_sqlite.wait + 1e-3) end
  table.move(on_sqlite.jobs, 1, #on_sqlite.jobs, #worker.held + 1, worker.held)
end

function Pair:define()
  local bounds = { limit = pick(1, 4), key_limit = pick(1, 2), capacity = 8, keep = pick(0, 3), rate = 3 }
  local name = pick("limit", "key_limit", "capacity", "keep", "rate")
  self:ask(nil, "define", { [name] = pick(bounds[name], math.huge) })
end

function Pair:advance(worker)
  local job = worker.held[1]
  if not job then return end
  self:ask(worker, "advance", { id = job.id, name = "n", plan = "p", step = 2, arguments = ("y"):rep(pick(3, LARGE)) })
end

function Pair:replace(worker, position)
  if random(2) == 1 then self:ask(worker, "resign") end
  for i, link in ipairs(self.links) do
    lose_worker(link, self.queue, worker[i])
  end
  self.workers[position] = self:enlist()
end

---The stores' cursors differ, so whole listings are compared.
function Pair:list(state, page_size)
  local listings = { {}, {} }
  for i, link in ipairs(self.links) do
    local page = {}
    repeat
      page = link:call("list", self.queue, state, page_size, page.cursor)
      table.move(page.jobs, 1, #page.jobs, #listings[i] + 1, listings[i])
    until not page.cursor
  end
  lu.assertEquals(comparable(listings[2]), comparable(listings[1]), ("%s in %s"):format(state, self.queue))
end

-- Each comes as often as its weight says.
local ACTIONS = {
  { 25, Pair.push },
  { 34, Pair.trade },
  { 3, function(self) self:list(pick("waiting", "running"), pick(1, 3, 1000)) end },
  { 4, Pair.define },
  { 3, Pair.advance },
  { 4, Pair.replace },
  { 7, function() weir.sleep(random() * 2) end },
  { 6, function(self) self:ask(nil, "cancel", self:recent_id(), random(2) == 1) end },
  { 5, function(self) self:ask(nil, "retry", self:recent_id()) end },
  { 6, function(self) self:ask(nil, "get", self:recent_id(), true) end },
  { 2, function(self) self:ask(nil, "pause", random(4) == 1) end },
  { 1, function(self) self:ask(nil, "purge", pick("done", "failed", "cancelled"), 1000) end },
}

function Pair:act()
  local roll, position = random(100), random(2)
  for _, action in ipairs(ACTIONS) do
    roll = roll - action[1]
    if roll <= 0 then return action[2](self, self.workers[position], position) end
  end
end

TestAgreement = {}

local url = os.getenv "AGREEMENT_URL"

local function with_pair(queue, oddness, use)
  local sqlite <close> = Link.open(weir.fs.tempdir() .. "/jobs.db", true)
  local redis <close> = Link.open(url, true)
  local pair = setmetatable({ links = { sqlite, redis }, queue = queue, last_id = 0, oddness = oddness }, Pair)
  pair.workers = { pair:enlist(), pair:enlist() }
  use(pair)
end

function TestAgreement.test_random_operations()
  for seed = 1, SEEDS do
    math.randomseed(seed)
    with_pair("seed " .. seed, seed % 3 * 0.15, function(pair)
      for _ = 1, STEPS do
        pair:act()
        pair:ask(nil, "stats")
      end
    end)
  end
end

function TestAgreement.test_plain_jobs_with_more_between_them_than_one_step_looks_at()
  with_pair("gaps", 0, function(pair)
    local function push(count, delay)
      local jobs = {}
      for i = 1, count do
        jobs[i] = { name = "n", plan = "p", arguments = "x", delay = delay }
      end
      pair:ask(nil, "push", jobs)
    end
    push(2)
    for _ = 1, 5 do
      push(500, 60)
    end
    push(2)
    pair:list("waiting", 700)
    for i, link in ipairs(pair.links) do
      local claimed = {}
      repeat
        local trade = link:call("trade", pair.queue, pair.workers[1][i], {}, 10)
        for _, job in ipairs(trade.jobs) do
          table.insert(claimed, job.id)
        end
      until trade.wait ~= 0
      lu.assertEquals(claimed, { 1, 2, 2503, 2504 })
    end
    pair:list("running", 3)
  end)
end

if not url then
  TestAgreement = {
    test_on_virtual_time = function()
      local env = { AGREEMENT_URL = require "support.redis"().url }
      command.expect(command.run({ "--virtual-time", arg[0] }, { env = env }), 0)
    end,
  }
end

suite.run()
