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

local function problem_of(text, options) return raises("parse", rows_of, text, options).message:match "rows.csv:(.*)" end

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
    clean:gsub("\n", "\r") .. "",
    clean:gsub("\n", "\r\r\n") .. "",
    weir.capture({ "gzip" }, { stdin = clean }),
    '"",""\n' .. clean,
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
  lu.assertStrMatches(problem_of "a,b\n1\n", "2: the row has 1 cells, and the header 2; give `skip = 1`.*")
  lu.assertStrMatches(problem_of 'a,b\n1,"2\n3,4\n', "2: the quote that opens cell 2 is never closed.*`quote = false`")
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
    "Name,\nAda,London\nBo,York",
    "Full name,\n,\nAda,London\nBo,York",
    "Company name\nAcme, Inc\nGlobex, Ltd",
    "Company name\n\nAcme, Inc\nGlobex, Ltd",
    "Send to\n\na@example.org;b@example.org\nc@example.org;d@example.org",
    "Our customers\n\nName\nAda\nBo",
  } do
    lu.assertStrContains(problem_of(text), "could be a title")
  end
end

function TestRows.test_a_title_is_skipped_where_it_is_plainly_one()
  for _, title in ipairs { "Sales report\n", "Sales report,,\n", "Sales\nMarch\n,,\n", '"Sales","",""\n"","",""\n' } do
    lu.assertEquals(
      rows_of(title .. "id,name,city\n1,Ada,York\n"),
      { { id = "1", name = "Ada", city = "York" } },
      title
    )
  end
end

function TestRows.test_the_options_that_an_error_names_settle_it()
  lu.assertStrMatches(problem_of "People,\n,\nname,city\nAda,York", "1: .*`skip = 2` if the header is on line 3.*")
  lu.assertEquals(rows_of("People,\n,\nname,city\nAda,York", { skip = 2 }), { { name = "Ada", city = "York" } })
  lu.assertEquals(rows_of("Name,\nAda,York", { skip = 0 }), { { name = "Ada", [2] = "York" } })
  lu.assertEquals(rows_of("Firm\nAcme, Inc", { separator = "|" }), { { firm = "Acme, Inc" } })
  lu.assertEquals(rows_of("To\na;b", { skip = 0 }), { { to = "a;b" } })
  lu.assertEquals(rows_of("city\nK\xF6ln", { encoding = "windows-1252" }), { { city = "Köln" } })
  local preamble = ('"\xFF\n'):rep(40000)
  lu.assertEquals(rows_of(preamble .. "a;b\n1;2", { skip = 40000 }), { { a = "1", b = "2" } })
  lu.assertEquals(raises("parse", rows_of, preamble .. "a;b\n1;2\n3", { skip = 40000 }).line, 40003)
  suite.refuses("bad skip", csv.rows, "x", { skip = -1 })
  suite.refuses("bad quote", csv.rows, "x", { quote = "'" })
end

function TestRows.test_stray_quotes_between_tabs_swallow_no_row()
  local text = 'id\tsong\n1\t"Intro\n2\tMix 12"\n'
  lu.assertStrMatches(problem_of(text), "2: the lines up to 3 could be one row.*`quote = false`.*")
  lu.assertEquals(rows_of(text, { quote = false }), { { id = "1", song = '"Intro' }, { id = "2", song = 'Mix 12"' } })
  lu.assertEquals(rows_of(text, { quote = true }), { { id = "1", song = "Intro\n2\tMix 12" } })
  lu.assertEquals(rows_of 'a\tb\tc\n12"\t"x\ny"\t3', { { a = '12"', b = "x\ny", c = "3" } })
end

function TestRows.test_a_quoted_empty_cell_is_a_value()
  lu.assertEquals(rows_of 'a\n""\n\nx\n', { { a = "" }, { a = "x" } })
end

function TestRows.test_a_cell_may_be_longer_than_a_read()
  local long = ('é"\n'):rep(100000)
  lu.assertEquals(rows_of("a,b\n" .. csv.format { long, 1 } .. "x,2"), { { a = long, b = "1" }, { a = "x", b = "2" } })
end

function TestRows.test_any_iterator_of_lines_is_read_and_a_broken_row_can_be_passed()
  local rows = csv.rows(('\u{FEFF}a,b|1,"x||y"|"2"z,w|3,4|'):gmatch "(.-)|")
  lu.assertEquals(rows(), { a = "1", b = "x\n\ny" })
  lu.assertStrContains(raises("parse", rows).message, "input:5: text follows")
  lu.assertEquals({ rows(), rows() }, { { a = "3", b = "4" } })
  suite.refuses("bad line", csv.rows, function() return 1 end)
  suite.refuses("'encoding' goes with a path", csv.rows, print, { encoding = "latin1" })
end

TestFormat = {}

function TestFormat.test_columns_match_names_in_any_case()
  local columns = { columns = { "ID", " Text", "ok" } }
  lu.assertEquals(csv.format({ id = 1, TEXT = "a", Ok = false }, columns), "1,a,false\n")
  lu.assertEquals(csv.format({ id = 1, ID = 2 }, columns), "2,,\n")
  suite.refuses('several of its names match the column "ID"', csv.format, { id = 1, Id = 2 }, columns)
end

function TestFormat.test_a_round_trip_changes_nothing()
  for _, cell in ipairs { "=1", "'=1", "''@x", "'tis", "'-2", "+1 555", "\tx", "a\r\nb", "a\rb", "", " ", "'" } do
    lu.assertEquals(rows_of(csv.format { "=name" } .. csv.format { cell }), { { ["=name"] = cell } })
  end
  lu.assertEquals(rows_of("a\n'=1", { raw = true }), { { a = "'=1" } })
end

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
