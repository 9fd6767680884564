local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local Client, search = suite.private "weir.jobs.store.client", suite.private "weir.jobs.search"

TestSearch = {}

---@param fill fun(q: weir.StoredQueue, store: weir.Store)
---@return weir.StoreClient
local function filled(fill)
  local path = weir.fs.tempdir() .. "/jobs.db"
  local store <close> = weir.jobs.open(path)
  fill(store:queue "q", store)
  return Client.open(path, false)
end

---The ids that match, and the number of calls that it took.
local function find(client, state, filter, most)
  local ids, calls, page = {}, 0, {}
  repeat
    page = search.page(client, "q", { state = state, filter = filter, most = most, cursor = page.cursor })
    lu.assertTrue(#page.jobs <= (most or 100) and page.searched <= 5000)
    for _, record in ipairs(page.jobs) do
      table.insert(ids, record.id)
    end
    calls = calls + 1
  until not page.cursor
  return table.concat(ids, " "), calls
end

local function numbers(last)
  local list = {}
  for i = 1, last do
    list[i] = i
  end
  return list
end

function TestSearch.test_each_field_finds_its_jobs()
  local client <close> = filled(function(q)
    q:push({ "send", key = "ada", unique = "welcome:1" }, { to = "Ada@example.org" })
    q:push({ "send", key = "adam" }, 'say "hi"', 1234567)
    q:push({ "sender", key = "ada" }, ("x"):rep(20000) .. "needle")
  end)
  for expected, filters in pairs {
    ["1"] = { { unique = "welcome:1" }, { argument = "ada@" }, { name = "send", key = "ada" }, { text = "WELCOME" } },
    ["2"] = { { id = 2 }, { argument = '"hi"' }, { argument = "34567" }, { text = "adam" } },
    ["3"] = { { argument = "needle" }, { text = "needle" } },
    ["2 3"] = { { text = "3" } },
    ["1 2"] = { { name = "send" } },
    ["1 2 3"] = { {}, { text = "send" } },
    [""] = { { unique = "welcome" }, { id = 2, key = "ada" }, { error = "" }, { argument = "a.a" } },
  } do
    for _, filter in ipairs(filters) do
      lu.assertEquals(find(client, "waiting", filter), expected, weir.json.encode(filter))
    end
  end
  lu.assertEquals(find(client, "done", { id = 2 }), "")
end

function TestSearch.test_a_secret_cannot_be_guessed_at()
  local client <close> = filled(
    function(q) q:push({ "a", unique = "token=hunter2" }, { password = "hunter2" }, "db://ada:hunter2@host") end
  )
  for _, filter in ipairs { { argument = "hunter" }, { text = "hunter" }, { unique = "token=hunter2" } } do
    lu.assertEquals(find(client, "waiting", filter), "")
  end
  lu.assertEquals(find(client, "waiting", { argument = "***@host" }), "1")
end

function TestSearch.test_pages_of_ended_jobs_neither_skip_nor_repeat()
  local client <close> = filled(function(q)
    q:push_all(numbers(7), "fail")
    local function fail(n) error(n % 2 == 1 and "Odd" or "even", 0) end
    q:work({ fail = fail }, { until_empty = true, limit = 1 })
  end)
  lu.assertEquals(find(client, "failed", { error = "odd" }, 3), "7 5 3 1")
  lu.assertEquals(find(client, "failed", nil, 2), "7 6 5 4 3 2 1")
end

function TestSearch.test_a_call_ends_after_a_bounded_amount_of_work()
  local client <close> = filled(function(q) q:push_all(numbers(10500), "a") end)
  lu.assertEquals({ find(client, "waiting", { argument = "[10499]" }) }, { "10499", 3 })
end

function TestSearch.test_a_transaction_passes_over_a_bounded_number_of_other_jobs()
  local client <close> = filled(function(q, store)
    store:queue("other"):push_all(numbers(10500), "a")
    q:push "a"
  end)
  lu.assertEquals(client:call("list", "q", { state = "waiting", most = 9, span = 99 }).jobs, {})
  lu.assertEquals(find(client, "waiting"), "10501")
end

suite.run()
