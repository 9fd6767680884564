-- Replaces a file all at once: readers see the old one or the new one, and a failure leaves the old.
local core = require "weir.core"
local driver = require "weir.driver.fs"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local system = require "weir.fs.system"
local tree = require "weir.fs.tree"
local weir = require "weir"

-- Of the name, so that the temporary one still fits.
local LONGEST_ENDING = 200

---@class weir.Draft
---@field path? string nil once there is nothing to remove
---@field cleanup userdata
local Draft = {}

---@async
function Draft:__close()
  if self.path then weir.shield(tree.remove, self.path, { recursive = true }) end
  support.undefer(self.cleanup)
end

---Where `path` leads, and what is there now. No place if it is a device, a pipe or a descriptor, such as
---/dev/stdout, which can only be written to.
---@async
---@param path string
---@return string? place
---@return weir.FileStatus? present
local function resolve(path)
  if path:find "^/dev/std%a+$" or path:find "^/dev/fd/" or path:find "^/proc/" or path:find "^/sys/" then return nil end
  local place, present = path, system.unless_missing("write", path, driver.lstat(path))
  if present and present.type == "link" then
    place = system.unless_missing("write", path, driver.realpath(path)) or path
    present = system.unless_missing("write", path, driver.stat(path))
  end
  if present and present.type ~= "file" and present.type ~= "directory" then return nil end
  return place, present
end

---@async
---@param path string
---@param shown string
---@return string type
local function sync_one(path, shown)
  local _ <close> = shortage.hold()
  return system.must("replace", shown, shortage.retry(shortage.DESCRIPTORS, driver.sync, path))
end

---Without this, a loss of power could leave the new name on a file whose contents never reached the disk.
---@async
---@param path string
---@param shown string
local function sync(path, shown)
  local is_directory = sync_one(path, shown) == "directory"
  for name, type in pairs(is_directory and system.must("replace", shown, system.entries(path)) or {}) do
    if type == "file" or type == "directory" then sync(system.join(path, name), shown) end
  end
end

---Calls `make` with a temporary path beside `path` and what is there now, then renames the one to the other.
---For what can only be written to, `make` gets `path` itself.
---@async
---@param path string
---@param make async fun(draft: string, present: weir.FileStatus?): ...
---@return any ...
local function replace(path, make)
  local place, present = resolve(path)
  if not place then return make(path) end
  local directory, name = place:match "^(.-)([^/]*)/*$"
  local ending = name:sub(-LONGEST_ENDING):match "^[\x80-\xBF]*(.*)$"
  core.note_write(place)
  local word = driver.unique_word()
  local draft <close> = setmetatable({ path = ("%s.weir-%s-%s"):format(directory, word, ending) }, Draft)
  draft.cleanup = support.defer(draft)
  local writes <close> = core.draft(word, path)
  local results = table.pack(make(draft.path, present))
  local problem, code = core.finish_draft(writes)
  if problem then system.must("write", path, nil, code, problem) end
  if core.syncs_files then sync(draft.path, path) end
  system.must("replace", path, driver.rename(draft.path, place))
  draft.path = nil
  if core.full_sync then sync_one(directory .. ".", path) end
  return table.unpack(results, 1, results.n)
end

return replace
