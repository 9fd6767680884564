-- Inputs at the edges of the formats that tests/fuzz covers.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local csv = weir.csv

local function rows_of(text, options)
  local path, rows = weir.fs.tempdir() .. "/rows.csv", {}
  weir.fs.write(path, text)
  for row in csv.rows(path, options) do
    table.insert(rows, row)
  end
  return rows
end

TestCsv = {}

function TestCsv.test_a_first_row_is_not_taken_to_describe_the_file()
  local function read_back(row) return rows_of(csv.format(row), { header = false })[1] end
  for _, cell in ipairs { "sep=|\nmore", 'sep="\nmore', 'sep="', "\u{FEFF}text" } do
    lu.assertEquals(read_back { cell }, { cell })
  end
  for _, row in ipairs { { "sep=|" }, { "SEP=;" }, { "sep=", "" } } do
    lu.assertEquals(read_back(row), row)
  end
  lu.assertEquals(csv.format({ "sep", "x" }, { separator = "=" }), '"sep"=x\n')
end

function TestCsv.test_a_declared_separator_is_held_to_the_rule_of_the_option()
  for _, text in ipairs { "sep=\xA9\na\u{E9}b\n", 'sep= \n"a" "b"\n' } do
    local err = suite.raises("parse", rows_of, text, { header = false })
    lu.assertStrContains(err.message, "rows.csv:1: the separator cannot be a space")
  end
  lu.assertEquals(rows_of("sep=\xA9\na;b\n1;2", { separator = ";" }), { { a = "1", b = "2" } })
  lu.assertEquals(rows_of '"sep=|"\na|b\n1|2', { { a = "1", b = "2" } })
end

-- In quadratic time this would take hours.
function TestCsv.test_a_long_blank_name()
  lu.assertEquals(
    rows_of("a," .. ("\t"):rep(2 << 20) .. ",b\n1,2,3", { separator = "," }),
    { { a = "1", [2] = "2", b = "3" } }
  )
end

function TestCsv.test_format_takes_only_a_list()
  for _, row in ipairs { { n = "text" }, { "a", n = true }, { n = 1.5 }, { [0] = "lost", "a" } } do
    suite.refuses("bad row: expected a list", csv.format, row)
  end
  lu.assertEquals(csv.format(table.pack("a", nil, nil)), "a,,\n")
end

TestZoneRule = {}

function TestZoneRule.test_an_offset_has_up_to_24_hours_and_a_change_up_to_167()
  local Rule = suite.private "weir.cron.rule"
  lu.assertEquals(Rule.parse("AAA24:59:59"):period(0), -89999)
  lu.assertEquals({ Rule.parse("AAA0BBB-24,0/167,100/0"):period(167 * 3600) }, { 86400, 167 * 3600, 99 * 86400 })
  for _, text in ipairs { "AAA25", "CET-100", "AAA0BBB-25,0,100", "AAA0BBB,0/168,100" } do
    lu.assertNil(Rule.parse(text), text)
  end
end

suite.run()
