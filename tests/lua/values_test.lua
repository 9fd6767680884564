local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local codec = suite.private "weir.driver.codec"

local function again(...) return codec.decode(codec.store("value", ...)) end

local EDGES =
  { 0, -1, 127, 128, math.maxinteger, math.mininteger, 0.0, -0.0, 0.1, 1e308, 5e-324, math.huge, -math.huge }

local function random_value(depth)
  local kind = math.random(depth > 0 and 7 or 5)
  if kind == 1 then return math.random(2) == 1 end
  if kind == 2 then return EDGES[math.random(#EDGES)] end
  if kind == 3 then return math.random(0) >> math.random(63) end
  if kind == 4 then return math.random() * 10.0 ^ math.random(-20, 20) end
  if kind == 5 then return string.pack("j", math.random(0)):rep(math.random(0, 3) ^ 4) end
  local made = {}
  for position = 1, math.random(0, 5) do
    made[math.random(3) > 1 and position or random_value(0)] = random_value(depth - 1)
  end
  return made
end

---Tells 1 from 1.0, and 0.0 from -0.0.
local function spell(value)
  if type(value) ~= "table" then return ("%q"):format(value) end
  local entries = {}
  for key, entry in pairs(value) do
    table.insert(entries, spell(key) .. "=" .. spell(entry))
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ",") .. "}"
end

TestValues = {}

function TestValues.test_they_come_back_exactly()
  for _ = 1, 2000 do
    local value = random_value(4)
    lu.assertEquals(spell(again(value)), spell(value))
  end
  lu.assertEquals(table.pack(again(nil, nil)), { n = 2 })
  lu.assertIsNaN(again(0 / 0))
  lu.assertEquals(spell(again { [{ 1 }] = 2 }), "{{1=1}=2}")
end

function TestValues.test_the_bytes_are_as_documented()
  local bytes = "\7\0\1\2\3\x81\1\4\0\0\0\0\0\0\xF8\x3F\5\2a\0\6\1\3\2\5\1k\8\7"
  lu.assertEquals(codec.store("value", nil, false, true, -65, 1.5, "a\0", { 1, k = weir.json.null }), bytes)
end

function TestValues.test_weirs_own_kinds_stay_what_they_are()
  local text = '{"a":[],"b":null,"c":{}}'
  lu.assertEquals(weir.json.encode(again(weir.json.decode(text))), text)
  local path = weir.fs.tempdir() .. "/rows.csv"
  weir.fs.write(path, "Name,Age\nAda,36\n")
  lu.assertEquals(again(weir.csv.rows(path)()).NAME, "Ada")
  lu.assertEquals(tostring(again(select(2, pcall(weir.timeout, 1, weir.sleep, 2)))), "timeout after 1s")
  lu.assertEquals(again(setmetatable({ body = "[1]" }, suite.private("weir.http.response").Response)):json(), { 1 })
end

function TestValues.test_marked_tables_have_the_documented_bytes()
  for bytes, name in pairs {
    ["\1\9\0\7"] = "weir.json.array",
    ["\1\10\0\7"] = "weir.csv.row",
    ["\1\11\0\7"] = "weir.http.response",
    ["\1\12\0\7"] = "weir.error",
    ["\1\13\7unknown\0\7"] = "unknown",
  } do
    local value = codec.decode(bytes)
    lu.assertEquals({ getmetatable(value).__name, codec.store("value", value) }, { name, bytes })
  end
  suite.refuses("a table with a metatable", again, setmetatable({}, { __name = "not storable" }))
end

function TestValues.test_anything_else_is_refused_with_its_path()
  local cycle, deep, wide = { list = {} }, {}, { ("x"):rep(1 << 20) }
  cycle.list[1] = cycle
  for _ = 1, 200 do
    deep = { deep }
  end
  for _ = 1, 60 do
    wide = { wide, wide }
  end
  for expected, value in pairs {
    ["a function, at value 1.a[2]"] = { a = { 1, print } },
    ["a coroutine, at value 1[1.5]"] = { [1.5] = coroutine.create(print) },
    ["a userdata, at value 1"] = io.stdout,
    ["a function, at value 1[a function]"] = { [print] = 1 },
    ["a table with a metatable, at value 1.object"] = { object = setmetatable({}, {}) },
    ["a table that contains itself (a cycle), at value 1.list[1]"] = cycle,
    ["tables nested over 200 deep"] = deep,
    ["more than 256 MiB"] = wide,
  } do
    suite.refuses("cannot store " .. expected, again, value)
  end
  lu.assertEquals(#spell(again(deep[1])), #spell(deep[1]))
end

TestDamage = {}

function TestDamage.test_every_cut_is_noticed()
  local bytes = codec.store("value", random_value(0), { 1, 2.5, "three", { k = { true } } }, "end")
  for length = 0, #bytes - 1 do
    suite.raises("parse", codec.decode, bytes:sub(1, length))
  end
  suite.raises("parse", codec.decode, bytes .. "\0")
end

function TestDamage.test_changed_bytes_give_a_value_or_an_error()
  local refused = 0
  for _ = 1, 20000 do
    local bytes = codec.store("value", { random_value(3), key = random_value(2) })
    local at = math.random(#bytes)
    local ok, err = pcall(
      codec.decode,
      bytes:sub(1, at - 1) .. string.char(math.random(0, 13) ~ math.random(0, 1) * 255) .. bytes:sub(at + 1)
    )
    if not ok then lu.assertEquals(err.kind, "parse") end
    refused = refused + (ok and 0 or 1)
  end
  lu.assertTrue(refused > 1000)
end

function TestDamage.test_hostile_bytes()
  for _, bytes in ipairs {
    "\1" .. ("\6\1"):rep(100000), -- no end to the nesting
    "\1\5\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\1", -- a string of 2^64 bytes
    "\1\6\0\0\2\7", -- nil as a key
    "\1\6\0\4" .. string.pack("<d", 0 / 0) .. "\2\7",
    string.dump(function() end),
  } do
    suite.raises("parse", codec.decode, bytes)
  end
end

suite.run()
