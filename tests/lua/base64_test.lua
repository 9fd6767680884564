local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local base64 = weir.base64

TestBase64 = {}

function TestBase64.test_each_padding_and_any_bytes()
  for bytes, text in pairs { [""] = "", f = "Zg==", fo = "Zm8=", foo = "Zm9v", ["\0\0\0\xFB\xFF\xBF"] = "AAAA+/+/" } do
    lu.assertEquals({ base64.encode(bytes), base64.decode(text) }, { text, bytes })
  end
  local bytes = ""
  for code = 0, 255 do
    bytes = bytes .. string.char(code)
    lu.assertEquals(base64.decode(base64.encode(bytes)), bytes)
  end
end

function TestBase64.test_spaces_and_line_ends_are_skipped() lu.assertEquals(base64.decode " Zm9v\r\n\tZg=\n=\n", "foof") end

function TestBase64.test_broken_text_is_refused_with_its_place()
  for text, problem in pairs {
    ["Zm-v"] = "at position 3: unexpected '-'",
    ["Zm\xC3\xA9"] = "at position 3: unexpected byte 0xC3",
    ["Zm9v\0"] = "at position 5: unexpected byte 0x00",
    ["Zg==Zg=="] = "at position 5: unexpected 'Z'",
    ["Z==="] = "at position 2: unexpected '='",
    ["Zg"] = "lacks its padding",
    ["Zg="] = "lacks its padding",
    ["Zm9vZ"] = "cut off",
  } do
    lu.assertStrContains(suite.raises("parse", base64.decode, text).message, problem)
  end
  suite.refuses("expected a string", base64.encode, 1)
  suite.refuses("expected a string", base64.decode)
end

suite.run()
