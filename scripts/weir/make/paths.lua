-- Paths of inputs and outputs as text.
local driver = require "weir.driver.fs"
local system = require "weir.fs.system"

local paths = {}

local find = string.find

local working_directory ---@type string?

---Whether it may be a glob. A file can also have such a name.
---@param path string
---@return boolean
function paths.has_wildcard(path) return find(path, "[*?[]") ~= nil end

---The same text for each way to spell a path: with no `.`, `..` only at its start, and relative if it is below the
---working directory. Links are not followed.
---@async
---@param path string
---@return string
function paths.normal(path)
  local first, last = path:byte(1), path:byte(-1)
  local SLASH, DOT = 47, 46
  if
    first ~= SLASH
    and first ~= DOT
    and last ~= SLASH
    and not find(path, "/.", 1, true)
    and not find(path, "//", 1, true)
  then
    return path
  end
  local parts = {}
  for part in path:gmatch "[^/]+" do
    if part == ".." and parts[1] and parts[#parts] ~= ".." then
      parts[#parts] = nil
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  local joined = table.concat(parts, "/")
  if first ~= SLASH then return joined == "" and "." or joined end
  working_directory = working_directory or system.join(system.must("examine", ".", driver.realpath "."), "")
  joined = "/" .. joined
  if system.join(joined, "") == working_directory then return "." end
  return joined:sub(1, #working_directory) == working_directory and joined:sub(#working_directory + 1) or joined
end

---@param path string normal
---@return string? parent nil for "." and "/"
function paths.parent(path)
  if path == "." or path == "/" then return nil end
  local parent = path:match "^(.*)/"
  return parent == "" and "/" or parent or "."
end

---@param directory string normal
---@param name string
---@return string
function paths.child(directory, name) return directory == "." and name or system.join(directory, name) end

return paths
