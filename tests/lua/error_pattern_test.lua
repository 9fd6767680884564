local lu = require "luaunit"
local suite = require "support.suite"

local pattern_of = suite.private "weir.dashboard.error_pattern"

TestErrorPattern = {}

function TestErrorPattern.test_what_varies_is_left_blank()
  for _, case in ipairs {
    { "mail.lua:7: no mailbox for …", "mail.lua:7: no mailbox for ada@example.org" },
    { "GET …: status 503", "GET https://example.org/items/7?token=x: status 503" },
    { "'…' exited with code 2", "'convert a b' exited with code 2" },
    { "order … (…) isn't there", "order 42 (a81f-77) isn't there\nand a second line" },
    { "no mailbox for …", "no mailbox for Ada", "Ada" },
    { "no mailbox for … in Adana", "no mailbox for Ada Mary in Adana", '[{"mailbox":"Ada Mary","first":"Ada"}]' },
    { "a % is (no) pattern", "a % is (no) pattern", '["%", "(no", "a"]' },
    { "password=***", "password=hunter" },
    { "bad \\xff", "bad \255" },
    { "(no message)", "" },
  } do
    lu.assertEquals(pattern_of(case[2], case[3]), case[1])
  end
  lu.assertEquals(#pattern_of(("word "):rep(1000)), 203)
end

suite.run()
