-- A file that is to replace another all at once: readers see the old one or the new one, and a failure leaves the old.
local driver = require "weir.driver.fs"
local shortage = require "weir.common.shortage"
local support = require "weir.support"
local system = require "weir.fs.system"
local tree = require "weir.fs.tree"
local weir = require "weir"

---@class weir.Draft
---@field path string to write to
---@field target string as the script gave it
---@field place? string what it will replace; nil if it is written in place, or once it is published
---@field present? weir.FileStatus of what is there now
---@field writes weir.DraftHandle
local Draft = {}
Draft.__index = Draft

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

---Chooses a temporary path beside `target`, and makes nothing yet.
---@async
---@param target string
---@return weir.Draft
function Draft.begin(target)
  local place, present = resolve(target)
  local self = { path = target, target = target, place = place, present = present, writes = false }
  local temporary, writes = support.draft(place or target, target)
  self.path, self.writes = place and temporary or target, writes
  return setmetatable(self, Draft)
end

---@async
function Draft:publish()
  local place, target = self.place, self.target
  if not place then return end
  local problem, code = support.flush_draft(self.writes)
  if problem then system.must("write", target, nil, code, problem) end
  if support.sync ~= "normal" then sync(self.path, target) end
  system.must("replace", target, driver.rename(self.path, place))
  self.place = nil
  if support.sync == "full" then sync_one(self.path:match "^(.-)[^/]*$" .. ".", target) end
end

---Removes it, unless it has been published.
---@async
function Draft:__close()
  local _ <close> = self.writes
  if self.place then weir.shield(tree.remove, self.path, { recursive = true }) end
  self.place = nil
end

return Draft
