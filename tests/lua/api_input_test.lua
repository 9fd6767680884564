-- Random input for the JSON API: each piece is taken, or refused in words that are meant for its sender.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local Client, Gateway = suite.private "weir.jobs.store.client", suite.private "weir.jobs.gateway"
local route = suite.private "weir.api.routes"

local function one_of(list) return list[math.random(#list)] end

local NAMES = {}
for name in
  ("job arguments cost delay key name needs priority replace retry timeout unique retries queue id"):gmatch "%S+"
do
  table.insert(NAMES, name)
end

local SCALARS = { weir.json.null, true, false, 0, 1, -1, 1.5, 1e300, math.mininteger, "", "q", "1s", "%s\0" }

local function random_value(depth)
  if math.random(2 + depth) > 2 then return one_of(SCALARS) end
  local is_list = math.random(2) == 1
  local value = is_list and weir.json.array() or {}
  for position = 1, math.random(0, 2) do
    value[is_list and position or one_of(NAMES)] = random_value(depth + 1)
  end
  return value
end

TestRandomInput = {}

function TestRandomInput.test_pushes()
  local client <close> = Client.open(weir.fs.tempdir() .. "/jobs.db", true)
  local gateway, stored = Gateway.new(client), 0
  client:call("define", "q", { settings = {} })
  for _ = 1, 5000 do
    local request = { job = "a", [one_of(NAMES)] = random_value(1), [one_of(NAMES)] = random_value(2) }
    local ok, result = pcall(gateway.push, gateway, "q", request)
    local about = ("%s: %s"):format(weir.json.encode(request), result)
    if ok then
      stored = stored + 1
      lu.assertNil(gateway:describe(result).omitted, about)
    else
      lu.assertEquals(result.kind, "invalid", about)
      lu.assertTrue((result.message:find "bad %l" or result.message:find "option") ~= nil, about)
    end
  end
  lu.assertTrue(stored > 100)
end

function TestRandomInput.test_targets()
  local pieces =
    { "/", "/jobs", "/1", "9999999999", "/events/", "?", "&", "=", "%", "%2F", "+", "wait", "unique", "\xff" }
  local seen = {}
  for _ = 1, 20000 do
    local target = one_of { "/v1/queues/", "/v1/queues/q/jobs" }
    for _ = 1, math.random(0, 6) do
      target = target .. one_of(pieces)
    end
    local action, problem = route({}, one_of { "GET", "POST", "DELETE", "1" }, target)
    lu.assertEquals(type(action), problem and "number" or "function", target)
    seen[problem and action or "taken"] = true
  end
  lu.assertEquals(seen, { taken = true, [400] = true, [404] = true, [405] = true })
end

suite.run()
