-- A file gives lines and rows, or an error that names a line of it, however its bytes are cut into reads; and what
-- csv.format writes is read back. The input is a choice of options, the size of a read, and the file.
local support = require "fuzz.support"

local content, read_size

package.loaded["weir.fs.chunks"] = function(path)
  local at = 0
  local function read()
    at = at + read_size
    return at - read_size < #content and content:sub(at - read_size + 1, at) or nil
  end
  return { name = path, path = path, read = read, close = function() end }
end

package.loaded["weir.text.gzip"] = function(read) return read end

package.loaded["weir.common.shortage"] = {
  hold = function() end,
  retry = function(_, _, attempt, ...) return attempt(...) end,
}

package.loaded.weir = {
  semaphore = function()
    return { acquire = function() end }
  end,
}

local csv = require "weir.csv"

local function open_lines(path) return require "weir.text.lines"(require("weir.text.source").open(path)) end

local OPTIONS = {
  {},
  { header = false },
  { header = { "A", "", "b" }, quote = false },
  { separator = ";", skip = 1 },
  { separator = "\t", header = false },
}

local function describe(item)
  if type(item) == "string" then return ("%q"):format(item) end
  local cells = {}
  for key, cell in pairs(item) do
    assert(utf8.len(key) and utf8.len(cell), "a row is not UTF-8")
    cells[#cells + 1] = ("%q=%q"):format(key, cell)
  end
  table.sort(cells)
  return table.concat(cells, " ")
end

---What the iterator gives for a file, as text; and its error.
local function read(text, size, open, options)
  content, read_size = text, size
  local items = {}
  local _, err = support.attempt("^file:%d+: %l", function()
    for item in open("file", options) do
      items[#items + 1] = describe(item)
    end
  end)
  if err then
    local _, line_ends = text:gsub("[\r\n]", "")
    assert(err.kind == "parse" and err.path == "file" and err.line >= 1 and err.line <= line_ends + 1, err.message)
  end
  return table.concat(items, "\n"), err and err.message
end

local function utf16(text, order)
  local units = { (order .. "I2"):pack(0xFEFF) }
  for _, code in utf8.codes(text) do
    units[#units + 1] = code < 0x10000 and (order .. "I2"):pack(code)
      or (order .. "I2 I2"):pack(0xD7C0 + (code >> 10), 0xDC00 + (code & 0x3FF))
  end
  return table.concat(units)
end

local function check_lines(text, size, order)
  local lines, problem = read(text, #text + 1, open_lines)
  local cut_lines, cut_problem = read(text, size, open_lines)
  assert(cut_lines == lines and cut_problem == problem, "the lines depend on the size of a read")
  if text:find "^\xFF\xFE" or text:find "^\xFE\xFF" then return end
  text = text:gsub("^\u{FEFF}", "")
  local expected = {}
  local unix = text:gsub("\r?\r?\n", "\n"):gsub("\r", "\n")
  for line in (unix:find "[^\n]$" and unix .. "\n" or unix):gmatch "(.-)\n" do
    expected[#expected + 1] = describe(line)
  end
  local is_no_text = text:find "^[^\r\n]*\0"
  if is_no_text then
    assert(problem, "a NUL byte is let by")
  else
    assert(not problem and lines == table.concat(expected, "\n"), "the lines are others")
  end
  if not utf8.len(text) then return end
  local wide_lines, wide_problem = read(utf16(text, order), size, open_lines)
  assert(wide_lines == lines and wide_problem == problem, "UTF-16 gives other lines")
end

---The bytes 0 and 1 end a row and a cell.
local function check_format(text, size)
  local lines, expected = {}, {}
  for row in text:gmatch "[^\0]+" do
    local cells = {}
    for cell in row:gmatch "[^\1]*" do
      cells[#cells + 1] = cell
    end
    lines[#lines + 1], expected[#expected + 1] = csv.format(cells), describe(cells)
  end
  local rows, problem = read(table.concat(lines), size, csv.rows, { header = false, separator = "," })
  assert(rows == table.concat(expected, "\n") and not problem, "what is formatted is not read back")
end

local function check(input)
  if #input < 2 then return end
  local choice, size, text = input:byte(1), input:byte(2) + 1, input:sub(3)
  local options = OPTIONS[choice % 8 + 1]
  if options then
    local rows, problem = read(text, #text + 1, csv.rows, options)
    if choice < 128 then return end
    local cut_rows, cut_problem = read(text, size, csv.rows, options)
    assert(cut_rows == rows and cut_problem == problem, "the rows depend on the size of a read")
  elseif choice % 8 < 7 then
    check_lines(text, size, choice % 2 == 0 and "<" or ">")
  elseif utf8.len(text) then
    check_format(text, size)
  end
end

local function seeds()
  local list, clean = {}, 'name,note\nZoë \u{1F600},"a, ""b""\nc"\nAl,\n'
  for _, text in ipairs {
    clean,
    "\u{FEFF}" .. clean:gsub("\n", "\r\n"),
    utf16(clean:gsub(",", "\t"), "<"),
    utf16(clean, ">"),
    clean:gsub("\n", "\r\r\n") .. "",
    'a\tb\n1\t"x\n2\ty"\n',
    "sep=|\na|b\n1|2",
    "People of 2026;\n\nA\u{A0}; b;\n1,5; 2;x\n",
    "=1+1\1-2.5\1 @x\0a\1\1b",
  } do
    for choice = 128, 135 do
      list[#list + 1] = string.char(choice, 2) .. text
    end
  end
  return list
end

return { check = check, seeds = seeds, max_lines = 1000000 }
