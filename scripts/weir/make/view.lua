-- The files that inputs and outputs stand for, with their stamps. A view looks at each path only once, so it is good
-- until a node runs.
local driver = require "weir.driver.stamp"
local fs_driver = require "weir.driver.fs"
local glob = require "weir.fs.glob"
local paths = require "weir.make.paths"
local system = require "weir.fs.system"

---@class weir.View
---@field stamps table<string, string|false>
---@field private expanded table<string, string[]> by a glob or a directory
local View = { DIRECTORY = ("<i8i8i8i8"):pack(-1, 0, 0, 0), SPECIAL = ("<i8i8i8i8"):pack(-2, 0, 0, 0) }
View.__index = View

local DIRECTORY, SPECIAL = View.DIRECTORY, View.SPECIAL

---@return weir.View
function View.new() return setmetatable({ stamps = {}, expanded = {} }, View) end

---Takes the stamps that it lacks.
---@async
---@param list string[]
function View:load(list)
  local stamps = self.stamps
  for i = 1, #list do
    if stamps[list[i]] == nil then return driver.stat(list, stamps) end
  end
end

---Adds the directory and all that is in it, but for weir's state and drafts. Links are not entered.
---@async
---@param found table<string, true>
---@param directory string
local function add_tree(found, directory)
  found[directory] = true
  for name, kind in pairs(system.unless_missing("list", directory, system.entries(directory)) or {}) do
    local path = system.join(directory, name)
    if name ~= ".weir" and not name:find "^%.weir%-" and not found[path] then
      if kind == "directory" then add_tree(found, path) end
      found[path] = true
    end
  end
end

---What a glob or a directory stands for, sorted. Sockets, devices and links that lead nowhere are left out.
---@private
---@async
---@param entry string
---@return string[]
function View:expand(entry)
  if self.expanded[entry] then return self.expanded[entry] end
  local stamps, found, files = self.stamps, {}, {}
  local matches = stamps[entry] and { entry } or glob(entry)
  self:load(matches)
  for _, path in ipairs(matches) do
    if stamps[path] == DIRECTORY and not found[path] then add_tree(found, path) end
    found[path] = true
  end
  local all = system.sorted_keys(found)
  self:load(all)
  for _, path in ipairs(all) do
    if not stamps[path] then system.unless_missing("examine", path, fs_driver.stat(path)) end
    if stamps[path] and stamps[path] ~= SPECIAL then files[#files + 1] = path end
  end
  self.expanded[entry] = files
  return files
end

---@class weir.Files
---@field paths string[]
---@field stamps string[]
---@field digests? string[]

---@class weir.InputRules
---@field is_declared async fun(path: string): boolean so it is no glob, whatever its name
---@field is_left_out async fun(path: string, node: weir.FileNode): boolean of what a glob or a directory stands for

---The node's inputs, or without `rules` its outputs. If one is missing, it gives nil and that.
---@async
---@param node weir.FileNode
---@param rules? weir.InputRules
---@return weir.Files?
---@return string? missing
function View:list(node, rules)
  local entries, stamps = rules and node.inputs or node.outputs, self.stamps
  local listed, listed_stamps, count = {}, {}, 0
  self:load(entries)
  for _, entry in ipairs(entries) do
    local stamp = stamps[entry]
    if stamp and stamp ~= DIRECTORY then
      count = count + 1
      listed[count], listed_stamps[count] = entry, stamp
    elseif stamp or rules and paths.has_wildcard(entry) and not rules.is_declared(entry) then
      for _, path in ipairs(self:expand(entry)) do
        if not (rules and rules.is_left_out(path, node)) then
          count = count + 1
          listed[count], listed_stamps[count] = path, stamps[path]
        end
      end
    else
      return nil, entry
    end
  end
  return { paths = listed, stamps = listed_stamps }
end

return View
