-- Which node makes which path. It goes by what the nodes declare, so it also knows files that are not there yet.
local View = require "weir.make.view"
local matches = require("weir.driver.fs").matches
local paths = require "weir.make.paths"
local support = require "weir.support"

---All paths here are normal.
---@class weir.OutputIndex
---@field private makers table<string, weir.FileNode>
---@field private directories table<string, true> the outputs that are known to be directories
---@field private may_have_directories? boolean not every output is known to be a file
---@field private children table<string, string[]> by directory, what leads to outputs
---@field private found table<string, weir.FileNode[]> by a glob or a directory
local Outputs = {}
Outputs.__index = Outputs

local NONE = {}

---@param format string
---@param path string
---@param a weir.FileNode
---@param b weir.FileNode
local function refuse_pair(format, path, a, b)
  if b.name < a.name then
    a, b = b, a
  end
  support.misuse(format:format(a.name, b.name, path))
end

---@private
---@param path string
function Outputs:add_to_parents(path)
  local parent = paths.parent(path)
  while parent do
    local children = self.children[parent]
    if children then
      children[#children + 1] = path
      return
    end
    self.children[parent], path, parent = { path }, parent, paths.parent(parent)
  end
end

---Adds the nodes that make the path or something in it.
---@private
---@param path string
---@param found table<weir.FileNode, true>
function Outputs:add_below(path, found)
  if self.makers[path] then found[self.makers[path]] = true end
  for _, child in ipairs(self.children[path] or NONE) do
    if child ~= ".." then self:add_below(child, found) end
  end
end

---Also gives each node with outputs its `key`.
---@async
---@param by_name table<string, weir.FileNode>
---@param stamps table<string, string|false> of all outputs
---@return weir.OutputIndex
function Outputs.new(by_name, stamps)
  local self = setmetatable({ makers = {}, directories = {}, children = {}, found = {} }, Outputs)
  local makers = self.makers
  for _, node in pairs(by_name) do
    for _, output in ipairs(node.outputs) do
      local path, stamp = paths.normal(output), stamps[output]
      local other = makers[path]
      if other and other ~= node then
        refuse_pair("nodes '%s' and '%s' both have the output '%s'", path, node, other)
      end
      if not other then self:add_to_parents(path) end
      makers[path], node.key = node, node.key or path
      if not stamp or stamp == View.DIRECTORY then
        self.may_have_directories = true
        if stamp or output:sub(-1) == "/" then self.directories[path] = true end
      end
    end
  end
  for directory in pairs(self.children) do
    local found, maker = {}, makers[directory]
    if maker then self:add_below(directory, found) end
    for other in pairs(found) do
      if other ~= maker then
        refuse_pair("nodes '%s' and '%s' both write in '%s', the output of one", directory, maker, other)
      end
    end
  end
  return self
end

---The node that makes the path, or a directory that it is in.
---@param path string
---@return weir.FileNode?
function Outputs:maker_of(path)
  local maker, above = self.makers[path], path ---@type weir.FileNode?, string?
  while not maker and above and self.may_have_directories do
    above = paths.parent(above --[[@as string]])
    maker = self.makers[above]
  end
  return maker
end

---Adds the nodes that may make what the glob matches, as `fs.glob` would once they have.
---@private
---@param path string that the segments before `position` have matched
---@param is_named boolean the last of those has no wildcard
---@param segments string[]
---@param position integer
---@param found table<weir.FileNode, true>
function Outputs:add_matches(path, is_named, segments, position, found)
  local segment, maker = segments[position], self.makers[path]
  if not segment then return self:add_below(path, found) end
  if maker and (is_named or self.directories[path]) then found[maker] = true end
  if not self.children[path] then return end
  if not segment:find "[*?[\\]" then
    return self:add_matches(paths.child(path, segment), true, segments, position + 1, found)
  end
  local descends = segment == "**"
  if descends then self:add_matches(path, false, segments, position + 1, found) end
  for _, child in ipairs(self.children[path]) do
    if matches(descends and "*" or segment, child:match "[^/]*$") then
      self:add_matches(child, false, segments, descends and position or position + 1, found)
    end
  end
end

---The makers of what a glob or a directory stands for, by name.
---@private
---@param path string
---@param is_glob boolean
---@return weir.FileNode[]
function Outputs:makers_in(path, is_glob)
  if self.found[path] then return self.found[path] end
  local found, segments, sorted = {}, {}, {}
  for segment in path:gmatch "[^/]+" do
    segments[#segments + 1] = segment
  end
  if is_glob then
    self:add_matches(path:sub(1, 1) == "/" and "/" or ".", true, segments, 1, found)
  else
    self:add_below(path, found)
  end
  for node in pairs(found) do
    sorted[#sorted + 1] = node
  end
  table.sort(sorted, function(a, b) return a.name < b.name end)
  self.found[path] = sorted
  return sorted
end

---@param node weir.FileNode
---@param maker weir.FileNode
local function add_maker(node, maker)
  local makers = node.makers or {}
  if maker ~= node and makers[#makers] ~= maker.name then
    makers[#makers + 1], node.makers = maker.name, makers
  end
end

---Gives the node its `makers`.
---@async
---@param node weir.FileNode
---@param stamps table<string, string|false> of its inputs
function Outputs:link(node, stamps)
  for _, input in ipairs(node.inputs) do
    local path = paths.normal(input)
    local maker, is_glob = self:maker_of(path), not stamps[input] and paths.has_wildcard(input)
    if maker == node then
      support.misuse(("node '%s' has '%s' as an input and as an output"):format(node.name, input))
    elseif maker then
      add_maker(node, maker)
    elseif is_glob or self.children[path] then
      for _, each in ipairs(self:makers_in(path, is_glob)) do
        add_maker(node, each)
      end
    end
  end
end

---Whether the path is one of the node's outputs, is in one, or is a directory that one is in.
---@param path string
---@param node weir.FileNode
---@return boolean
function Outputs:is_made_by(path, node)
  if self:maker_of(path) == node then return true end
  for _, maker in ipairs(self.children[path] and self:makers_in(path, false) or NONE) do
    if maker == node then return true end
  end
  return false
end

---Whether a node has declared this very path as an output.
---@param path string
---@return boolean
function Outputs:has(path) return self.makers[path] ~= nil end

return Outputs
