-- fs.glob.
local driver = require "weir.driver.fs"
local support = require "weir.support"
local system = require "weir.fs.system"

---@async
---@param directory string "" for the current one
---@return table<string, string>
local function entries_of(directory)
  local path = directory == "" and "." or directory
  return system.unless_missing("list", path, system.entries(path)) or {}
end

---Adds the directory and those below it, or with `everything` all that is below it. As in a shell, hidden
---directories and links are not entered.
---@async
---@param found table<string, true>
---@param directory string
---@param everything boolean
local function descend(found, directory, everything)
  if not everything then found[directory] = true end
  for name, kind in pairs(entries_of(directory)) do
    if name:sub(1, 1) ~= "." then
      local path = system.join(directory, name)
      if everything then found[path] = true end
      if kind == "directory" then descend(found, path, everything) end
    end
  end
end

---Adds what one segment of the pattern matches in `directory`.
---@async
---@param found table<string, true>
---@param directory string
---@param segment string
---@param is_last boolean
local function expand(found, directory, segment, is_last)
  if segment == "**" then
    descend(found, directory, is_last)
  elseif segment:find "[*?[\\]" then
    for name in pairs(entries_of(directory)) do
      if driver.matches(segment, name) then found[system.join(directory, name)] = true end
    end
  else
    local path = system.join(directory, segment)
    if not is_last or system.unless_missing("examine", path, driver.lstat(path)) then found[path] = true end
  end
end

---@async
---@param pattern string
---@return string[]
local function glob(pattern)
  local segments = {}
  for segment in support.path(pattern, "pattern"):gmatch "[^/]+" do
    segments[#segments + 1] = segment
  end
  if pattern:sub(-1) == "/" then segments[#segments + 1] = "" end -- which only a directory has
  local paths = { [pattern:sub(1, 1) == "/" and "/" or ""] = true }
  for position, segment in ipairs(segments) do
    local found = {}
    for directory in pairs(paths) do
      expand(found, directory, segment, position == #segments)
    end
    paths = found
  end
  return system.sorted_keys(paths)
end

return glob
