local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local fs, raises, refuses = weir.fs, suite.raises, suite.refuses

local function collect(iterator)
  local items = {}
  for item in iterator do
    table.insert(items, item)
  end
  return items
end

local function tree(paths)
  local root = fs.tempdir()
  for _, path in ipairs(paths) do
    fs.mkdir((root .. "/" .. path):match "^.*/")
    fs.write(root .. "/" .. path, path)
  end
  return root
end

local function below(root, paths) return (table.concat(paths, " "):gsub(root:gsub("%p", "%%%0") .. "/", "")) end

local function open_descriptors() return #fs.list "/proc/self/fd" end

TestFiles = {}

function TestFiles.test_contents_survive()
  local path = fs.tempdir() .. "/é 'x'"
  for _, data in ipairs { "", "a\0b\r\n", ("0123456789"):rep(300001) } do
    fs.write(path, data)
    fs.append(path, "end")
    fs.copy(path, path .. "2")
    fs.rename(path .. "2", path .. "3")
    lu.assertTrue(fs.read(path .. "3") == data .. "end")
    lu.assertEquals({ fs.stat(path).size, fs.stat(path).type, fs.stat(path .. "2") }, { #data + 3, "file" })
  end
  lu.assertStrContains(fs.read "/proc/self/status", "Pid:")
end

function TestFiles.test_errors_have_a_code_and_a_path()
  local root = tree { "file" }
  for _, case in ipairs {
    { "ENOENT", fs.read, "/absent" },
    { "ENOENT", fs.lines, "/absent" },
    { "ENOENT", fs.walk, "/absent" },
    { "ENOENT", fs.write, "/absent/file", "" },
    { "ENOENT", fs.copy, "/absent", root .. "/copy" },
    { "ENOENT", fs.rename, "/absent", root .. "/copy" },
    { "ENOENT", fs.atomic, "/never-made", type },
    { "EISDIR", fs.read, "" },
    { "ENOTDIR", fs.list, "/file" },
    { "EEXIST", fs.mkdir, "/file" },
    { "ENOTEMPTY", fs.remove, "" },
  } do
    local err = raises("io", case[2], root .. case[3], case[4])
    lu.assertEquals({ err.code, err.path }, { case[1], root .. case[3] })
  end
  lu.assertEquals(fs.list(root), { "file" })
  lu.assertEquals(raises("io", fs.write, "/dev/full", "x").code, "ENOSPC")
  refuses("bad path", fs.read, root .. "/file\0.txt")
  refuses("bad data", fs.write, root .. "/file", nil)
  refuses("bad path", fs.remove, root .. "/.", { recursive = true })
end

function TestFiles.test_write_keeps_the_mode_and_the_link()
  local root = tree { "file" }
  weir.run("chmod 762 file && ln -s file link", { cwd = root })
  fs.write(root .. "/link", "new")
  fs.copy(root .. "/file", root .. "/copy")
  lu.assertEquals(
    weir.capture("stat -c '%a %F' file link copy; cat file", { cwd = root }),
    "762 regular file\n777 symbolic link\n762 regular file\nnew"
  )
end

function TestFiles.test_atomic_leaves_the_old_file_unless_it_succeeds()
  local root = tree { "a.tar.gz" }
  local path = root .. "/a.tar.gz"
  local function make(ending)
    return function(draft)
      lu.assertStrMatches(draft, ".*%.tar%.gz")
      fs.write(draft, "new")
      return ending(9)
    end
  end
  raises("timeout", weir.timeout, 1, fs.atomic, path, make(weir.sleep))
  lu.assertFalse(pcall(fs.atomic, path, make(error)))
  lu.assertEquals({ fs.list(root), fs.read(path) }, { { "a.tar.gz" }, "a.tar.gz" })
  weir.run { "chmod", "600", path }
  lu.assertEquals(
    { fs.atomic(path, make(tostring)), fs.read(path), fs.stat(path).mode },
    { "9", "new", tonumber("600", 8) }
  )
end

function TestFiles.test_stale()
  local root = tree { "old", "new" }
  local old, new = root .. "/old", root .. "/new"
  weir.run { "touch", "-d", "@1000.25", old }
  lu.assertEquals(fs.stat(old).mtime, 1000.25)
  lu.assertEquals(
    { fs.stale(old, { old, new }), fs.stale(new, { old, new }), fs.stale(root .. "/x", {}), fs.stale(old, { old }) },
    { true, false, true, false }
  )
  raises("io", fs.stale, root .. "/x", { old, root .. "/absent" })
end

function TestFiles.test_a_write_that_fails_midway_leaves_the_old_file()
  local root = tree { "file" }
  local source = "local fs = require 'weir.fs' io.write(select(2, pcall(fs.write, 'file', ('x'):rep(5000))).code)"
  local code = weir.capture(
    { "prlimit", "--fsize=1000", require("support.command").weir, "-e", source },
    { cwd = root }
  )
  lu.assertEquals({ code, fs.list(root), fs.read(root .. "/file") }, { "EFBIG", { "file" }, "file" })
end

function TestFiles.test_a_cancelled_task_changes_nothing()
  local root = tree { "file" }
  local file, new = root .. "/file", root .. "/new"
  for _, call in ipairs {
    { fs.read, file },
    { fs.stat, file },
    { fs.list, root },
    { fs.glob, root .. "/*" },
    { fs.write, file, "x" },
    { fs.append, file, "x" },
    { fs.copy, file, new },
    { fs.rename, file, new },
    { fs.mkdir, new },
    { fs.remove, file },
  } do
    local task = weir.spawn(function()
      weir.current():cancel()
      raises("cancelled", table.unpack(call))
    end)
    raises("cancelled", task.await, task)
  end
  lu.assertEquals({ fs.list(root), fs.read(file) }, { { "file" }, "file" })
end

TestTrees = {}

function TestTrees.test_walk_skips_directories_and_goes_on_past_one_that_cannot_be_read()
  local root, codes = tree { "a/x", "b/c/x", "z" }, {}
  local function is_b(path) return path == root .. "/b" end
  lu.assertEquals(below(root, collect(fs.walk(root, { skip = is_b }))), "a/x z")
  -- A path that is too long stops even root.
  weir.defer(function() weir.run { "rm", "-rf", root .. "/b" } end)
  weir.run({ "mkdir", "-p", (("d"):rep(200) .. "/"):rep(21) }, { cwd = root .. "/b" })
  raises("io", collect, fs.walk(root))
  local files = collect(fs.walk(root, { on_error = function(err) table.insert(codes, err.code) end }))
  lu.assertEquals({ below(root, files), codes }, { "a/x b/c/x z", { "ENAMETOOLONG" } })
end

function TestTrees.test_walk_is_sorted_and_follows_no_link()
  local root = tree { "b", "a/z", "a.txt", "a/b/c", ".hidden", "a-" }
  weir.run("ln -s a link && ln -s b file-link && mkfifo pipe", { cwd = root })
  lu.assertEquals(below(root, collect(fs.walk(root .. "/"))), ".hidden a- a.txt a/b/c a/z b")
  fs.remove(root .. "/link/", { recursive = true })
  lu.assertEquals(fs.list(root), { ".hidden", "a", "a-", "a.txt", "b", "file-link", "pipe" })
end

function TestTrees.test_a_large_directory()
  local root = fs.tempdir()
  weir.run("seq -f 'a-rather-long-name-%04g' 3000 | xargs touch", { cwd = root })
  lu.assertEquals({ #fs.list(root), fs.list(root)[3000] }, { 3000, "a-rather-long-name-3000" })
end

function TestTrees.test_glob()
  local root = tree { "a.c", "é.c", ".h.c", "x/b.c", "x/b.h", "x/y/c.c", ".git/d.c", "[1].c" }
  for pattern, expected in pairs {
    ["?.c"] = "a.c é.c",
    ["**/*.c"] = "[1].c a.c x/b.c x/y/c.c é.c",
    ["x/**"] = "x/b.c x/b.h x/y x/y/c.c",
    ["*/b.[!c]"] = "x/b.h",
    ["*/"] = "x/",
    [".*.c"] = ".h.c",
    ["\\[1].c"] = "[1].c",
    ["absent/*"] = "",
  } do
    lu.assertEquals(below(root, fs.glob(root .. "/" .. pattern)), expected, pattern)
  end
end

function TestTrees.test_a_tempdir_goes_with_its_attempt()
  local root = weir.spawn(tree, { "a/b/c" }):await()
  lu.assertNil(fs.stat(root))
  fs.remove(root)
end

function TestTrees.test_a_retry_finds_the_tempdir_of_the_attempt_before_gone()
  local roots = {}
  local function attempt()
    table.insert(roots, fs.tempdir())
    return #roots == 1 and error "again" or { fs.stat(roots[1]), fs.stat(roots[2]).type }
  end
  lu.assertEquals(weir.spawn({ attempt, retry = 1 }):await(), { nil, "directory" })
end

function TestTrees.test_mkdir_and_remove_take_whole_trees_and_may_be_repeated()
  local root = fs.tempdir()
  for _ = 1, 2 do
    fs.mkdir(root .. "/a/b/c")
    fs.append(root .. "/a/b/c/file", "x")
  end
  lu.assertEquals(fs.read(root .. "/a/b/c/file"), "xx")
  for _ = 1, 2 do
    fs.remove(root .. "/a", { recursive = true })
  end
  lu.assertEquals(fs.list(root), {})
end

TestLines = {}

local function lines_of(bytes, options)
  local path = fs.tempdir() .. "/list"
  fs.write(path, bytes)
  return collect(fs.lines(path, options))
end

local function gzip(bytes) return weir.capture({ "gzip" }, { stdin = bytes }) end

local function utf16(order, text)
  return weir.capture({ "iconv", "-f", "UTF-8", "-t", order }, { stdin = "\u{FEFF}" .. text })
end

function TestLines.test_every_way_of_saving_gives_the_same_lines()
  local lines = { "first", "", " é😀 ", ("😀x"):rep(40000), "last" }
  local unix, windows = table.concat(lines, "\n"), table.concat(lines, "\r\n") .. "\r\n"
  for _, bytes in ipairs {
    unix,
    unix .. "\n",
    windows,
    "\u{FEFF}" .. windows,
    utf16("UTF-16LE", windows),
    utf16("UTF-16BE", unix),
    table.concat(lines, "\r"),
    table.concat(lines, "\r\r\n"),
    gzip(utf16("UTF-16LE", windows)),
    gzip(unix:sub(1, 9)) .. gzip(unix:sub(10)) .. "\0\0",
  } do
    lu.assertEquals(lines_of(bytes), lines)
  end
  lu.assertEquals({ lines_of "", lines_of "\u{FEFF}", lines_of "\n", lines_of "\xEF" }, { {}, {}, { "" }, { "\xEF" } })
end

function TestLines.test_what_would_be_misread_is_refused()
  lu.assertStrContains(raises("parse", lines_of, "a\0\n\0b\0").message, "list:1: a NUL byte")
  lu.assertEquals(raises("parse", lines_of, "\xFF\xFEa\0\n\0\0\xDCb\0").line, 2)
  lu.assertStrContains(raises("parse", lines_of, "\xFF\xFEa\0b").message, "not valid UTF-16LE")
end

function TestLines.test_an_encoding_is_named()
  lu.assertEquals(lines_of(("\x80"):rep(1e5), { encoding = "windows-1252" }), { ("€"):rep(1e5) })
  lu.assertEquals(lines_of("a\0\n\0b\0", { encoding = "UTF-16LE" }), { "a", "b" })
  lu.assertEquals(lines_of("\u{FEFF}é", { encoding = "latin1" }), { "é" })
  lu.assertEquals(lines_of("\xE0", { encoding = "CP1255" }), { "\u{5D0}" }) -- held back for a vowel that may follow
  local err = raises("parse", lines_of, "a\n\x93", { encoding = "SHIFT_JIS" })
  lu.assertStrContains(err.message, "list:2: this is not valid SHIFT_JIS")
  for _, name in ipairs { "nonesuch", "", "latin1//IGNORE", 1252 } do
    refuses("bad encoding", fs.lines, "/absent", { encoding = name })
  end
end

function TestLines.test_gzip_that_is_cut_off_or_damaged_raises_and_gives_no_part_of_a_line()
  local whole, path = gzip "first\nsecond\n", fs.tempdir() .. "/cut"
  for length = 2, #whole - 1 do
    fs.write(path, whole:sub(1, length))
    local err = raises("parse", function()
      for line in fs.lines(path) do
        lu.assertTrue(line == "first" or line == "second", line)
      end
    end)
    lu.assertStrContains(err.message, "the gzip data is cut off")
  end
  lu.assertStrContains(raises("parse", lines_of, whole .. "more").message, "list:3: the gzip data is damaged")
  lu.assertStrContains(raises("parse", lines_of, whole:sub(1, -2) .. "x").message, "incorrect length check")
end

function TestLines.test_a_read_of_gzip_from_a_pipe_can_be_given_up_on()
  local path, bytes = fs.tempdir() .. "/pipe", gzip "a\nb\n"
  weir.run { "mkfifo", path }
  local writer, lines = assert(io.open(path, "r+")), fs.lines(path)
  for i = 1, 10 do
    writer:write(bytes:sub(i, i)):flush()
    local impatient = weir.spawn(lines)
    fs.stat(path)
    impatient:cancel()
    impatient:result()
  end
  writer:write(bytes:sub(11)):close()
  lu.assertEquals(collect(lines), { "a", "b" })
end

function TestLines.test_a_separator_gives_items_as_they_are()
  local path = fs.tempdir() .. "/list"
  fs.write(path, "\xFF\xFEa\nb\r\0\0" .. ("x"):rep(1e5) .. "\0last\r")
  lu.assertEquals(collect(fs.lines(path, { separator = "\0" })), { "\xFF\xFEa\nb\r", "", ("x"):rep(1e5), "last\r" })
  refuses("bad separator", fs.lines, path, { separator = "ab" })
end

function TestLines.test_tasks_may_share_an_iterator()
  local path = fs.tempdir() .. "/numbers"
  weir.run({ "seq", "50000" }, { stdout = { file = path } })
  local lines, sum = fs.lines(path), 0
  local function add()
    for line in lines do
      sum = sum + line
    end
  end
  weir.all { add, add, add }
  lu.assertEquals(sum, 50000 * 50001 // 2)
end

function TestLines.test_it_closes_at_its_end_by_close_or_with_the_attempt()
  local path, before = fs.tempdir() .. "/file", open_descriptors()
  fs.write(path, ("1\n"):rep(100))
  for _, open in ipairs { fs.lines, weir.json.lines, weir.csv.rows } do
    collect(open(path))
    do
      local _ <close> = open(path)
      lu.assertEquals(open_descriptors(), before + 1)
    end
    local orphan = weir.spawn(open, path):await()
    lu.assertEquals(open_descriptors(), before)
    raises("closed", collect, orphan)
  end
end

function TestLines.test_a_named_pipe_is_read_and_can_be_given_up_on()
  local path = fs.tempdir() .. "/pipe"
  weir.run { "mkfifo", path }
  local lines = fs.lines(path)
  local impatient = weir.spawn(lines)
  weir.yield()
  impatient:cancel()
  local writer = weir.spawn(fs.write, path, ("line\n"):rep(50000))
  lu.assertEquals(#collect(lines), 50000)
  writer:await()
end

suite.run()
