-- weir.fs.
local driver = require "weir.driver.fs"
local replace = require "weir.fs.replace"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local system = require "weir.fs.system"
local tree = require "weir.fs.tree"

local check_path, must = support.path, system.must

local fs = {
  glob = require "weir.fs.glob",
  list = tree.list,
  walk = tree.walk,
  mkdir = tree.mkdir,
  remove = tree.remove,
  tempdir = tree.tempdir,
}

local READ_AND_WRITE, EXECUTE = tonumber("666", 8), tonumber("111", 8)

---@async
---@param file weir.DriverFile
---@param path string
---@param data string
local function write_all(file, path, data)
  local written = 0
  while written < #data do
    written = written + must("write", path, system.call(file, "write", data, written))
  end
end

---@param data any
---@return string
local function check_data(data)
  if type(data) ~= "string" and type(data) ~= "number" then support.bad(data, "data", "a string") end
  return tostring(data)
end

---@async
---@param path string
---@param mode? integer the permissions; else those that it has now, if it is there
---@param fill async fun(file: weir.DriverFile)
local function write_whole(path, mode, fill)
  ---@async
  replace(path, function(draft, present)
    local in_place = draft == path
    local permissions = mode
    if in_place then
      permissions = nil
    elseif present and not mode then
      permissions = present.mode
    end
    local _ <close> = shortage.hold()
    local file <close> = driver.file()
    local status = must("write", path, system.call(file, "open", draft, in_place and "append" or "create", permissions))
    fill(file)
    must("write", path, file:close())
    if permissions and status.mode ~= permissions then must("write", path, driver.chmod(draft, permissions)) end
  end)
end

---@async
---@param path string
---@return string
function fs.read(path)
  local _ <close> = shortage.hold()
  local file <close> = driver.file()
  local chunks = {}
  for chunk in system.chunks(file, path, must("read", path, system.call(file, "open", check_path(path), "read"))) do
    chunks[#chunks + 1] = chunk
  end
  return #chunks == 1 and chunks[1] or table.concat(chunks)
end

---@async
---@param path string
---@param options? weir.LinesOptions
---@return weir.Iterator
function fs.lines(path, options)
  local given = support.options(options, { "encoding", "separator" })
  local stream = require("weir.text.source").decoded(given, require "weir.fs.chunks", check_path(path))
  return require "weir.text.lines"(stream, given.separator)
end

---@async
---@param path string
---@param data string
function fs.write(path, data)
  path, data = check_path(path), check_data(data)
  ---@async
  write_whole(path, nil, function(file) write_all(file, path, data) end)
end

---@async
---@param path string
---@param data string
function fs.append(path, data)
  path, data = check_path(path), check_data(data)
  support.note_write(path)
  support.note_effect "fs.append"
  local _ <close> = shortage.hold()
  local file <close> = driver.file()
  must("append to", path, system.call(file, "open", path, "append"))
  write_all(file, path, data)
  must("append to", path, file:close())
end

---@async
---@param from string
---@param to string
function fs.copy(from, to)
  from, to = check_path(from, "source"), check_path(to, "destination")
  local _ <close> = shortage.hold()
  local source <close> = driver.file()
  local status =
    must("read", from, shortage.retry(shortage.DESCRIPTORS, shortage.with_spare, source.open, source, from, "read"))
  ---@async
  write_whole(to, status.mode & (READ_AND_WRITE | EXECUTE), function(file)
    for chunk in system.chunks(source, from, status) do
      write_all(file, to, chunk)
    end
  end)
end

---@async
---@param from string
---@param to string
function fs.rename(from, to)
  support.note_write(to)
  local renamed, code, text = driver.rename(check_path(from, "source"), check_path(to, "destination"))
  must("rename", from, renamed, code, text and ("%s, on the way to '%s'"):format(text, to))
end

---@async
---@param path string
---@return weir.FileStatus?
function fs.stat(path) return system.unless_missing("examine", path, driver.stat(check_path(path))) end

---@async
---@param output string
---@param inputs string[]
---@return boolean
function fs.stale(output, inputs)
  if type(inputs) ~= "table" then support.bad(inputs, "inputs", "a list of file names") end
  local newest = -math.huge
  for _, input in pairs(inputs) do
    newest = math.max(newest, must("examine", input, driver.stat(check_path(input, "input"))).mtime)
  end
  local made = fs.stat(output)
  return not made or made.mtime < newest
end

---@async
---@param path string
---@param fn async fun(temporary: string): ...
---@return any ...
function fs.atomic(path, fn)
  if not support.is_callable(fn) then support.bad(fn, "fn", "a function") end
  ---@async
  return replace(check_path(path), function(draft, present)
    local results = table.pack(fn(draft))
    local made = present and present.type == "file" and driver.lstat(draft)
    if present and made and made.type == "file" then
      -- Who could read and write the old file stays; those readers may run the new one if it is a program.
      local mode = present.mode & READ_AND_WRITE | made.mode & present.mode >> 2 & EXECUTE
      if mode ~= made.mode then must("replace", path, driver.chmod(draft, mode)) end
    end
    return table.unpack(results, 1, results.n)
  end)
end

return fs
