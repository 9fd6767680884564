-- Directories: listing, walking, making and removing them.
local driver = require "weir.driver.fs"
local iterator = require "weir.common.iterator"
local support = require "weir.support"
local system = require "weir.fs.system"
local weir = require "weir"

local tree = {}

local FOR_ALL, FOR_OWNER = tonumber("777", 8), tonumber("700", 8)

---@async
---@param path string
---@return string[]
function tree.list(path)
  local entries = system.must("list", path, system.entries(support.path(path)))
  return system.sorted_keys(entries)
end

---Puts a directory's files and subdirectories on the stack, the first on top. The latter end in a slash, so that
---the walk is in the order of whole paths.
---@param stack string[]
---@param directory string
---@param entries table<string, string>
local function stack_entries(stack, directory, entries)
  local names = {}
  for name, kind in pairs(entries) do
    if kind == "file" then
      names[#names + 1] = name
    elseif kind == "directory" then
      names[#names + 1] = name .. "/"
    end
  end
  table.sort(names)
  for i = #names, 1, -1 do
    stack[#stack + 1] = system.join(directory, names[i])
  end
end

---@async
---@param directory string
---@param options weir.WalkOptions
---@return table<string, string>?
local function enter(directory, options)
  if options.skip and options.skip(directory) then return nil end
  local entries, code, text = system.entries(directory)
  if entries or not options.on_error then return system.unless_missing("list", directory, entries, code, text) end
  local is_missing, err = pcall(system.unless_missing, "list", directory, nil, code, text)
  if not is_missing then
    options.on_error(err --[[@as weir.Error]])
  end
end

---@async
---@param root string
---@param options? weir.WalkOptions
---@return weir.Iterator
function tree.walk(root, options)
  options = support.options(options, { "skip", "on_error" })
  for name, fn in pairs(options) do
    if not support.is_callable(fn) then support.bad(fn, name, "a function") end
  end
  local stack = {}
  stack_entries(stack, root, system.must("list", root, system.entries(support.path(root))))
  ---@async
  return iterator.new(function()
    local files = {}
    while #stack > 0 and stack[#stack]:sub(-1) ~= "/" do
      files[#files + 1] = table.remove(stack)
    end
    if #files > 0 then return files end
    if #stack == 0 then return nil end
    local directory = stack[#stack]:sub(1, -2)
    local entries = enter(directory, options)
    stack[#stack] = nil -- only now, so that a cancelled wait skips nothing
    stack_entries(stack, directory, entries or {})
    return files
  end)
end

---@async
---@param path string
function tree.mkdir(path)
  local made, code, text = driver.mkdir(support.path(path), FOR_ALL)
  local parent = code == "ENOENT" and path:match "^(.*[^/])/+[^/]+/*$"
  if parent then
    tree.mkdir(parent)
    made, code, text = driver.mkdir(path, FOR_ALL)
  end
  if code == "EEXIST" and (driver.stat(path) or {}).type == "directory" then return end
  system.must("make the directory", path, made, code, text)
end

---@async
---@param path string
---@param kind string
---@param recursive? boolean
local function remove(path, kind, recursive)
  if kind ~= "directory" then
    system.unless_missing("remove", path, driver.unlink(path))
    return
  end
  for name, inner in pairs(recursive and system.unless_missing("list", path, system.entries(path)) or {}) do
    remove(system.join(path, name), inner, true)
  end
  system.unless_missing("remove", path, driver.rmdir(path))
end

---@async
---@param path string
---@param options? { recursive: boolean? }
function tree.remove(path, options)
  local recursive = support.flag(support.options(options, { "recursive" }).recursive, "recursive")
  -- With a slash at its end, a link would stand for the directory that it leads to.
  local bare = support.path(path):match "^(.*[^/])/*$"
  -- The system refuses these too, but only after all that is in them has gone.
  if not bare or ("/" .. bare):find "/%.%.?$" then support.bad(path, "path", "one that is not '/', '.' or '..'") end
  local status = system.unless_missing("remove", path, driver.lstat(bare))
  if status then remove(bare, status.type, recursive) end
end

---@async
---@return string
function tree.tempdir()
  local home = os.getenv "TMPDIR"
  if not home or home == "" then home = "/tmp" end
  local path = system.join(home, "weir-" .. driver.unique_word())
  ---@async
  weir.defer(function()
    support.wait_for_begun_tasks(nil)
    tree.remove(path, { recursive = true })
  end)
  system.must("make the directory", path, driver.mkdir(path, FOR_OWNER))
  return path
end

return tree
