local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local json, raises, random, refuses = weir.json, suite.raises, math.random, suite.refuses

local function file_of(text)
  local path = weir.fs.tempdir() .. "/values.jsonl"
  weir.fs.write(path, text)
  return path
end

local function random_value(depth)
  local kind = random(depth < 4 and 7 or 5)
  if kind == 1 then return random(0) end
  if kind == 2 then return (random() - 0.5) * 10.0 ^ random(-300, 300) end
  if kind == 3 then return utf8.char(random(0, 127), random(0, 0xD7FF), random(0xE000, 0x10FFFF)) end
  if kind == 4 then return random(2) == 1 end
  if kind == 5 then return json.null end
  local container = kind == 6 and json.array() or {}
  for i = 1, random(0, 4) do
    container[kind == 6 and i or utf8.char(random(0, 300))] = random_value(depth + 1)
  end
  return container
end

TestJson = {}

function TestJson.test_utf_16_with_its_mark()
  lu.assertEquals({ json.decode '\xFF\xFE"\0\xE9\0"\0', json.decode "\xFE\xFF\0\x31" }, { "é", 1 })
  lu.assertEquals(raises("parse", json.decode, "\xFF\xFE\n\0\x31").line, 2)
end

function TestJson.test_the_text_is_plain_and_sorted()
  local value =
    { b = { 0.1, 1.0, -0.0, 1e300, math.mininteger }, a = json.array(), ab = {}, ["é"] = 'q"\\\n\0', z = json.null }
  local text = [[{"a":[],"ab":{},"b":[0.1,1.0,-0.0,1e+300,-9223372036854775808],"z":null,"é":"q\"\\\n\u0000"}]]
  lu.assertEquals(json.encode(value), text)
  lu.assertEquals(json.encode(json.decode("\u{FEFF} " .. text)), text)
  lu.assertEquals({ json.decode "false", json.decode '"\\ud83d\\ude00"', json.encode(nil) }, { false, "😀", "null" })
end

function TestJson.test_random_values_survive_a_round_trip()
  for _ = 1, 2000 do
    local value = random_value(0)
    local text = json.encode(value)
    lu.assertEquals(json.decode(text), value)
    lu.assertEquals(json.encode(json.decode(text)), text)
  end
end

function TestJson.test_what_cannot_be_encoded_is_named_with_its_place()
  local cycle = {}
  cycle.again = cycle
  refuses("cannot encode a function as JSON, at value.list[2].f", json.encode, { list = { 1, { f = print } } })
  refuses("infinity or NaN", json.encode, 0 / 0)
  refuses("a gap in an array (use json.null) as JSON, at value[2]", json.encode, { 1, nil, 3 })
  refuses("a gap in an array", json.encode, { [1 << 60] = 1 })
  refuses("an array that also has names", json.encode, { 1, a = 2 })
  refuses("neither a string nor a position", json.encode, { [0] = 1 })
  refuses("contains itself", json.encode, cycle)
  for _, text in ipairs { "caf\xE9", "\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82" } do
    refuses("not UTF-8", json.encode, text)
  end
end

function TestJson.test_broken_text_is_refused_with_its_place()
  local err = raises("parse", json.decode, '{\n  "a": 1,\n}')
  lu.assertEquals({ err.line, err.column }, { 3, 1 })
  for text, problem in pairs {
    [""] = "1, column 1: expected a value, got end of file",
    ["[1,\n 2"] = "2, column 2: expected ',' or ']', got end of file",
    ['["é€" 2]'] = "1, column 7: expected ',' or ']', got '2'",
    ["\u{FEFF}{a:1}"] = "1, column 2: expected a key in double quotes, got 'a'",
    ['{"a"=1}'] = "1, column 5: expected ':', got '='",
    ['{"a":1]'] = "1, column 7: expected ',' or '}', got ']'",
    ["1\0"] = "1, column 2: expected nothing after the value, got byte 0x00",
    ["NaN"] = "1, column 1: expected a value, got 'N'",
    ["nil"] = "1, column 2: expected null, got 'i'",
    ["[1.]"] = "1, column 4: expected a digit, got ']'",
    ["[-01]"] = "1, column 2: the number has a leading zero",
    ["9223372036854775808"] = "1, column 1: the integer does not fit in 64 bits",
    ["1e309"] = "1, column 1: the number is too large for a float",
    ['"a\nb"'] = "1, column 3: expected text or a closing quote, got byte 0x0A",
    ['"caf\xE9"'] = "1, column 5: the string is not UTF-8",
    ['"C:\\dir"'] = "1, column 4: the escape is not valid",
    ['"\\u12"'] = "1, column 2: \\u needs four hex digits",
    [("["):rep(1e6)] = "1, column 2049: values are nested over 2048 deep",
  } do
    lu.assertEquals(raises("parse", json.decode, text).message, "bad JSON at line " .. problem)
  end
end

function TestJson.test_decode_reads_the_extremes_that_encode_writes()
  local value = { ["a\0b"] = { math.mininteger, math.maxinteger, 5e-324, 1.7976931348623157e308, 2.0 ^ 63 } }
  lu.assertEquals(json.decode(json.encode(value)), value)
  local deep = ("[" .. ("0,"):rep(31)):rep(2048) .. "0" .. ("]"):rep(2048)
  lu.assertEquals(json.encode(json.decode(deep)), deep)
  refuses("nested over 2048 deep", json.encode, { json.decode(deep) })
end

function TestJson.test_a_lone_surrogate_becomes_the_replacement_character()
  lu.assertEquals(
    json.decode [=[["cut \ud83d", "\ude00\ud83d", "\ud83d\u0041", "\ud83d\ud83d\ude00", "\ud83d\n"]]=],
    { "cut \u{FFFD}", "\u{FFFD}\u{FFFD}", "\u{FFFD}A", "\u{FFFD}😀", "\u{FFFD}\n" }
  )
end

function TestJson.test_the_last_of_equal_keys_counts()
  lu.assertEquals(json.decode '{"a":1,"a":2}', { a = 2 })
  lu.assertEquals(json.decode('{"a":1,' .. ('"b":0,'):rep(100) .. '"a":2}'), { a = 2, b = 0 })
end

function TestJson.test_indent()
  local value = { b = { 1, { c = "x" } }, a = json.array(), d = {} }
  local text = '{\n  "a": [],\n  "b": [\n    1,\n    {\n      "c": "x"\n    }\n  ],\n  "d": {}\n}'
  lu.assertEquals(json.encode(value, { indent = 2 }), text)
  lu.assertEquals(json.encode({ 1 }, { indent = 16 }), "[\n" .. (" "):rep(16) .. "1\n]")
  lu.assertEquals(json.encode(value, { indent = 0 }), json.encode(value))
  lu.assertEquals(json.encode(("a b"):gsub(" ", "-")), '"a-b"')
  for _, indent in ipairs { -1, 17, 1.5, "2", true } do
    refuses("bad indent: expected a number of spaces from 0 to 16", json.encode, value, { indent = indent })
  end
  refuses("unknown option", json.encode, value, { pretty = true })
end

function TestJson.test_lines()
  local values = json.lines(file_of '\u{FEFF}{"a":1}\r\n\r\nfalse\r\nnull\r\n{"a":\r\n2')
  lu.assertEquals({ values(), values(), values() }, { { a = 1 }, false, json.null })
  lu.assertStrContains(raises("parse", values).message, "values.jsonl:5: bad JSON at column 5")
  lu.assertEquals({ values(), (values()) }, { 2 })
  lu.assertStrContains(raises("parse", json.lines(file_of "[\n1]")).message, "each line must be a whole value")
end

function TestJson.test_lines_from_an_iterator_or_in_a_named_encoding()
  local values = json.lines(("false||[1]|"):gmatch "(.-)|")
  lu.assertEquals({ values(), values(), values() }, { false, { 1 } })
  lu.assertEquals(json.lines(file_of '"\xE9"', { encoding = "latin1" })(), "é")
  lu.assertStrContains(raises("parse", json.lines(file_of '"\xE9"')).message, "give its `encoding`")
end

function TestJson.test_lines_in_utf_16_and_the_place_of_an_error()
  local path = file_of '\xFF\xFE"\0\xE9\0"\0\r\0\n\0?\0'
  local values = json.lines(path)
  lu.assertEquals(values(), "é")
  local err = raises("parse", values)
  lu.assertEquals({ err.path, err.line }, { path, 2 })
end

function TestJson.test_short_decimals()
  lu.assertEquals(
    weir.json.encode { 0.000084, -2.5, 100.0, 1798217118.810603, -0.0, 1e-7 },
    "[0.000084,-2.5,100.0,1798217118.810603,-0.0,1e-07]"
  )
  for _ = 1, 5000 do
    local number = (math.random(0) >> math.random(10, 63)) / 1e6
    lu.assertEquals(weir.json.decode(weir.json.encode(number)), number)
  end
end

suite.run()
