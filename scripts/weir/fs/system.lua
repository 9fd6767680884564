-- The driver's calls, raising where it returns a failure.
local driver = require "weir.driver.fs"
local shortage = require "weir.common.shortage"
local support = require "weir.support"

local system = {}

local MIN_READ, MAX_READ = 4 << 10, 1 << 20

---Codes that say that a path leads nowhere.
system.MISSING = { ENOENT = true, ENOTDIR = true, ELOOP = true }

---Returns `result` unless it is nil; then raises kind `io`.
---@generic T
---@param action string as in "cannot ACTION"
---@param path string
---@param result T?
---@param code? string
---@param text? string
---@return T
function system.must(action, path, result, code, text)
  if result ~= nil then return result end
  return support.raise("io", ("cannot %s '%s': %s"):format(action, path, text), { code = code, path = path })
end

---As `must`, but a missing path gives nil.
---@generic T
---@param action string
---@param path string
---@param result T?
---@param code? string
---@param text? string
---@return T?
function system.unless_missing(action, path, result, code, text)
  if result == nil and system.MISSING[code] then return nil end
  return system.must(action, path, result, code, text)
end

---Calls a method of a driver's file, and waits if that finds no descriptor. The caller has a hold from `shortage`.
---Reading and writing need one too, to watch a pipe with.
---@async
---@param file weir.DriverFile
---@param method "open"|"read"|"write"
---@return any
---@return string? code
---@return string? text
function system.call(file, method, ...) return shortage.retry(shortage.DESCRIPTORS, file[method], file, ...) end

---An iterator over the bytes of an open file. The caller has a hold from `shortage`.
---@async
---@param file weir.DriverFile
---@param path string
---@param status weir.FileStatus
---@param largest? integer the most bytes in a chunk
---@return async fun(): string?
function system.chunks(file, path, status, largest)
  local expected = status.size
  ---@async
  return function()
    local size = math.max(math.min(expected, largest or MAX_READ), MIN_READ)
    local chunk = system.must("read", path, system.call(file, "read", size))
    expected = #chunk > expected and 2 * size or expected - #chunk -- it may have grown, or have no size
    return chunk ~= "" and chunk or nil
  end
end

---@param directory string
---@param name string
---@return string
function system.join(directory, name)
  if directory == "" or directory:sub(-1) == "/" then return directory .. name end
  return directory .. "/" .. name
end

---The type of each entry of a directory, by name; or the driver's failure.
---@async
---@param path string
---@return table<string, string>?
---@return string? code
---@return string? text
function system.entries(path)
  local _ <close> = shortage.hold()
  local directory <close> = driver.file()
  local entries = {}
  local more, code, text = system.call(directory, "open", path, "list") ---@type any, string?, string?
  while more do
    more, code, text = directory:entries(entries)
  end
  if code then return nil, code, text end
  return entries
end

---@param set table<string, any>
---@return string[]
function system.sorted_keys(set)
  local keys = {}
  for key in pairs(set) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

return system
