local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local csv, raises, random = weir.csv, suite.raises, math.random

local function rows_of(text, options)
  local path, rows = weir.fs.tempdir() .. "/rows.csv", {}
  weir.fs.write(path, text)
  for row in csv.rows(path, options) do
    table.insert(rows, row)
  end
  return rows
end

local function problem_of(text) return raises("parse", rows_of, text).message:match "rows.csv:(.*)" end

local PEOPLE = { { name = "Zoë", note = 'a, "b"\nc' }, { name = "Al", note = "" } }

TestRows = {}

function TestRows.test_every_way_of_saving_gives_the_same_rows()
  local clean = 'name,note\nZoë,"a, ""b""\nc"\nAl,\n'
  local semicolons = 'name;note\nZoë;"a, ""b""\nc"\nAl;'
  for _, text in ipairs {
    clean,
    "\u{FEFF}" .. clean:gsub("\n", "\r\n"),
    weir.capture({ "iconv", "-f", "UTF-8", "-t", "UTF-16" }, { stdin = semicolons:gsub(";", "\t") .. "" }),
    semicolons,
    'name, note\nZoë, "a, ""b""\nc"\nAl, \n',
    "sep=|\n" .. semicolons:gsub(";", "|"),
    "People of 2026\n\n" .. clean,
    "People, by name;\n;\n" .. semicolons,
    "\n,\n" .. clean:gsub("\nAl", "\n \n,\nAl") .. "\n\n",
    clean:gsub("name,note", " NAME , Note\u{A0}") .. "",
    '"name", "note",,\n"Zoë", "a, ""b""\nc",,\n"Al","",,',
  } do
    lu.assertEquals(rows_of(text), PEOPLE, text)
  end
end

function TestRows.test_names_match_regardless_of_case_and_padding()
  local row = rows_of("First Name,,x\nAl,extra,1")[1]
  lu.assertEquals({ row["first name"], row[" FIRST NAME "], row.X, row[2], row.absent }, { "Al", "Al", "1", "extra" })
end

function TestRows.test_options_and_small_files()
  lu.assertEquals(rows_of("a;b\n1;2", { header = false }), { { "a", "b" }, { "1", "2" } })
  lu.assertEquals(rows_of("1,2", { header = { "X", "y" } }), { { x = "1", y = "2" } })
  lu.assertEquals(rows_of("a,b;c\n1,5;2", { separator = ";" }), { { ["a,b"] = "1,5", c = "2" } })
  lu.assertEquals(rows_of "price;count\n1,5;2", { { price = "1,5", count = "2" } })
  lu.assertEquals(rows_of 'url\nfirst\n"a,b"\n', { { url = "first" }, { url = "a,b" } })
  lu.assertEquals({ rows_of "", rows_of "a,b\n" }, { {}, {} })
  suite.refuses("bad separator", csv.rows, "x", { separator = ", " })
  suite.refuses("bad header", csv.rows, "x", { header = { "a", "A" } })
end

function TestRows.test_what_is_broken_or_unclear_names_its_line_and_cause()
  lu.assertEquals(problem_of "a,b\n1,2\n3,4,5\n", "3: the row has 3 cells, and the header 2")
  lu.assertEquals(problem_of "a,b\n1\n", "2: the row has 1 cells, and the header 2")
  lu.assertEquals(problem_of 'a,b\n1,"2\n3,4\n', "2: the quote that opens cell 2 is never closed")
  lu.assertStrContains(problem_of 'a,b\n"1"x,2\n', "2: text follows the closing quote of cell 1")
  lu.assertEquals(problem_of "a,A\n1,2\n", '1: columns 1 and 2 are both called "a"')
  lu.assertStrContains(problem_of "a,b\n1,caf\xE9\n", "2: this is not UTF-8")
  lu.assertStrContains(problem_of "a,b;c\n1,5;2\n", "1: the separator could be")
  for _, text in ipairs {
    "Name\nAl\nSmith,Jo\nDoe,Jo",
    "name,\nal,x\nbo,y",
    "Price\n1,5\n2,5",
    "Name\nSmith, Jo\nDoe, Jo",
    "Path\nx;y",
  } do
    lu.assertStrContains(problem_of(text), "could be a title")
  end
end

TestFormat = {}

function TestFormat.test_formulas_stay_text()
  lu.assertEquals(
    csv.format { "=1+1", " @x", "-2+3", "-2.5", -1, 0.1, true, nil, "\tx" },
    "'=1+1,' @x,'-2+3,-2.5,-1,0.1,true,,\"'\tx\"\n"
  )
  suite.refuses("bad cell 2", csv.format, { 1, {} })
  suite.refuses("bad row", csv.format, { name = "x" })
end

function TestFormat.test_options()
  local _, err = pcall(weir.timeout, 1, weir.sleep, 2)
  lu.assertEquals(csv.format({ "+33 6", "a|b", "c,d" }, { raw = true, separator = "|" }), '+33 6|"a|b"|"c,d"\n')
  lu.assertEquals(csv.format { weir.json.null, err }, ",timeout after 1s\n")
  lu.assertEquals(csv.format({ b = 2, other = 3 }, { columns = { "a", "b", "c" } }), ",2,\n")
  suite.refuses("bad cell b", csv.format, { b = print }, { columns = { "b" } })
  suite.refuses("bad separator", csv.format, {}, { separator = '"' })
end

function TestFormat.test_rows_are_written_back_under_their_columns()
  local path = weir.fs.tempdir() .. "/in.csv"
  weir.fs.write(path, " Last Name ;;Age\nNg;x;7\n")
  local rows = csv.rows(path)
  local columns = rows:columns()
  lu.assertEquals(columns, { "Last Name", "", "Age" })
  lu.assertEquals(csv.format(rows(), { columns = columns }), "Ng,x,7\n")
  lu.assertNil(csv.rows(path, { header = false }):columns())
end

function TestFormat.test_what_is_formatted_is_read_back()
  local pieces, rows, lines = { "a", " ", ",", ";", '"', "\n", "é", "\t" }, {}, {}
  for i = 1, 500 do
    rows[i] = { tostring(i) }
    for column = 2, 4 do
      rows[i][column] = "x" .. pieces[random(#pieces)] .. pieces[random(#pieces)] .. pieces[random(#pieces)]
    end
    lines[i] = csv.format(rows[i])
  end
  lu.assertEquals(rows_of(table.concat(lines), { header = false }), rows)
end

suite.run()
