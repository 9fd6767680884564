-- What is masked, and that the texts which weir gives to a script are.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local support = require "weir.support"
local mask = support.mask

---Each text becomes its value, and stays so when it is masked again.
local function assert_masked(cases)
  for text, expected in pairs(cases) do
    lu.assertEquals({ mask(text), mask(expected) }, { expected, expected })
  end
end

local function assert_unchanged(texts)
  for _, text in ipairs(texts) do
    lu.assertEquals(mask(text), text)
  end
end

---The argument that a snapshot shows for a task.
local function shown(argument)
  local task = weir.spawn({ function() end, name = "shown" }, argument)
  local tasks = weir.snapshot().tasks
  task:await()
  for _, entry in ipairs(tasks) do
    if entry.name == "shown" then return entry.argument end
  end
end

TestRules = {}

function TestRules.test_urls()
  assert_masked {
    ["postgres://ada:pw@db/main"] = "postgres://***@db/main",
    ["https://ghp_abc@github.com/a@b"] = "https://***@github.com/a@b",
    ["https://ada:p/w#@host/"] = "https://***@host/",
    ["redis://ada:12/3@4@host:6379/0"] = "redis://***@host:6379/0",
    ["mysql://db:3306/main?user=a@b&code=pw"] = "mysql://***",
    ["http://a:pw@one,http://b:pw@two"] = "http://***@one,http://***@two",
    ["GET http://host/v1?pw: status 404"] = "GET http://host/v1?***: status 404",
    ["'curl http://host?a=1&b=it's' failed"] = "'curl http://host?***' failed",
    ['{"url":"http://host?a=1","n":2}'] = '{"url":"http://host?***","n":2}',
    ["http://host?q=two words&sig=pw"] = "http://host?*** words&***",
    ["no route for /v1?sig=pw"] = "no route for /v1?***",
    ["http://host/#access_token=pw"] = "http://host/#access_token=***",
  }
  assert_unchanged {
    "https://host:8443/@scope/name",
    "http://[::1]:80/a@b",
    "s3://bucket/logo@2x.png",
    "http://host/ by ada@example.org?",
    "ls a?.txt && x=1",
  }
end

function TestRules.test_names()
  for name in
    ([[password PGPASSWORD password_confirmation db_pass MYSQL_PWD token access_token accessToken GITHUBTOKEN token2 key
      api_key apiKey APIKey x-api-key API_KEY_PROD ssh_key secret client_secret SECRET_KEY_BASE Authorization Cookie
      credentials auth ssl.key.pem sasl.jaas.config]]):gmatch "%S+"
  do
    lu.assertTrue(support.is_secret_name(name), name)
  end
  for name in
    ("tokens max_tokens token_count tokenizer monkey keys key_limit author pass PWD password_file ssl.ca.pem 1"):gmatch "%S+"
  do
    lu.assertFalse(support.is_secret_name(name), name)
  end
end

function TestRules.test_named_values_in_a_text()
  assert_masked {
    ["PGPASSWORD=pw psql"] = "PGPASSWORD=*** psql",
    ["tool --password=pw -v"] = "tool --password=*** -v",
    ["--password=two words"] = "--password=***",
    ["tool --token pw -v"] = "tool --token *** -v",
    ["tool --token 'two words' -v"] = "tool --token '***' -v",
    ['{ ["api_key"] = "p\\"w", n = 1 }'] = '{ ["api_key"] = "***", n = 1 }',
    ['{"token": "pw", "secret":1234,"n":1}'] = '{"token": "***", "secret":***,"n":1}',
    ['"{\\"token\\":\\"pw\\",\\"n\\":1}"'] = '"{\\"token\\":\\"***\\",\\"n\\":1}"',
    ["{'auth': {'a': [1], 'b': 2}, 'n': 1}"] = "{'auth': ***, 'n': 1}",
    ["[token => pw]"] = "[token => ***]",
    ['{"token": "never closed'] = '{"token": "***',
    ["curl -H 'Authorization: Bearer pw' host"] = "curl -H 'Authorization: ***' host",
    ["curl -H X-Api-Key:pw host"] = "curl -H X-Api-Key:*** host",
    ["user: ada\npassword: pw\nport: 1"] = "user: ada\npassword: ***\nport: 1",
  }
end

function TestRules.test_messages_that_only_mention_a_secret()
  assert_unchanged {
    "cannot read 'token': no such file",
    "POST http://host/oauth/token: timeout",
    "get_token: connection refused",
    "server.key: missing",
    "unknown key: colour",
    "api_key.lua:3: boom",
    "max_tokens=100 pass=2",
    "'env TOKEN=' exited",
    "psql --no-password main",
    "tool --token --verbose",
  }
end

function TestRules.test_a_long_text_of_beginnings_is_not_read_again_for_each()
  for _, piece in ipairs { "a://", "://a:", "?a", "token: a ", "token: ", "token=[", "--token ", "token:" } do
    lu.assertStrContains(mask(piece:rep(200000) .. "\nhttp://ada:pw@host"), "***")
  end
end

TestDeclared = {}

function TestDeclared.test_it_returns_its_argument()
  lu.assertEquals({ weir.secret " spaced-out\n", weir.secret "" }, { " spaced-out\n", "" })
  lu.assertEquals(table.pack(weir.secret(nil)), { n = 1 })
  lu.assertEquals(mask "a spaced-out b", "a *** b")
  suite.refuses("bad secret: expected a string, got a number value", weir.secret, 1234)
end

function TestDeclared.test_escaped_forms()
  weir.secret 'q/r "s"+é'
  assert_masked {
    ["<q%2Fr%20%22s%22%2B%C3%A9>"] = "<***>",
    ["<q/r%20%22s%22+%c3%a9>"] = "<***>",
    ['<q\\/r \\"s\\"+é>'] = "<***>",
  }
end

function TestDeclared.test_a_short_one_is_masked_only_as_a_word()
  weir.secret "zq"
  lu.assertEquals(mask "zq, zqa, azq, a-zq", "***, zqa, azq, a-***")
end

function TestDeclared.test_overlaps_leave_nothing_over()
  for _, text in ipairs { "wxyz", "wxyz-0123", "0123-4567", "left right", "my_token" } do
    weir.secret(text)
  end
  assert_masked {
    ["<wxyz-0123-4567>"] = "<***>",
    ["<wxyz-012>"] = "<***-012>",
    ["password=left right"] = "password=***",
    ["my_token=pw"] = "***=***",
  }
end

TestPlaces = {}

function TestPlaces.test_arguments()
  lu.assertEquals(shown { token = "pw", max_tokens = 5 }, "{ max_tokens = 5, token = *** }")
  lu.assertEquals(shown { "tool", "--token", "pw", "-v" }, '{ "tool", "--token", ***, "-v" }')
end

function TestPlaces.test_a_secret_is_masked_before_it_is_cut()
  local padding = ("-"):rep(70)
  lu.assertEquals(shown(padding .. weir.secret "cut-in-the-middle-of-this"), padding .. "***")
  lu.assertEquals(shown("http://ada:" .. ("p"):rep(5000) .. "@host"), "http://***@host")
end

function TestPlaces.test_errors_of_weirs_own()
  local path = "/none/" .. weir.secret "in-a-path"
  local err = suite.raises("io", weir.fs.read, path)
  lu.assertStrContains(err.message, "'/none/***'")
  lu.assertEquals(err.path, path)
  suite.refuses("'http://***@host'", weir.graph, { a = { print, needs = { "http://ada:pw@host" } } })
end

function TestPlaces.test_a_scripts_own_error_is_masked_only_in_events()
  local events = {}
  local _ <close> = weir.observe(function(event) table.insert(events, event) end, { events = { "failed" } })
  local job = { suite.failing "token=pw", name = "http://host?pw", key = "customer" }
  lu.assertEquals({ weir.push(job):result() }, { false, "token=pw" })
  weir.yield()
  lu.assertEquals({ events[1].error, events[1].name, events[1].key }, { "token=***", "http://host?***", "customer" })
end

function TestPlaces.test_a_dump()
  local task = weir.spawn({ { weir.sleep, name = "http://host?pw", timeout = 5 }, name = "outer" }, 1)
  weir.yield()
  lu.assertStrContains(weir.dump(), "in step 'http://host?***'")
  task:await()
end

function TestPlaces.test_the_nodes_of_a_graph_stay_apart()
  local _ <close> = weir.observe(function() end)
  weir.graph { ["http://host?a"] = os.clock, ["http://host?b"] = { os.clock, needs = { "http://host?a" } } }
  lu.assertEquals(weir.snapshot().graphs[1].nodes, {
    { name = "http://host?***", needs = {}, state = "done" },
    { name = "http://host?*** (2)", needs = { "http://host?***" }, state = "done" },
  })
end

suite.run()
