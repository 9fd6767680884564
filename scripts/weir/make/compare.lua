-- Compares a node's files with those in its record: by stamps, and by digests where the stamps differ.
local View = require "weir.make.view"
local driver = require "weir.driver.stamp"
local shortage = require "weir.common.shortage"
local system = require "weir.fs.system"

local compare = {}

local STAMP_SIZE, DIGEST_SIZE = 32, 32
local NO_DIGEST = ("\0"):rep(DIGEST_SIZE)

-- A stamp's size, time of modification and inode. Its last field also moves with a new link or mode.
local WRITTEN_SIZE = 24

---The digests of the files that have been read, by stamp and path. Nodes that share an input then read it once.
---@alias weir.Digests table<string, string>

---@param joined_paths string
---@param stamps string
---@param digests string
---@return weir.Files
function compare.split(joined_paths, stamps, digests)
  local files = { paths = {}, stamps = {}, digests = {} }
  for path in joined_paths:gmatch "[^\0]+" do
    local i = #files.paths + 1
    files.paths[i] = path
    files.stamps[i] = stamps:sub((i - 1) * STAMP_SIZE + 1, i * STAMP_SIZE)
    files.digests[i] = digests:sub((i - 1) * DIGEST_SIZE + 1, i * DIGEST_SIZE)
  end
  return files
end

---The inverse of `split`.
---@param files weir.Files
---@return string
---@return string
---@return string
function compare.join(files)
  return table.concat(files.paths, "\0"), table.concat(files.stamps), table.concat(files.digests)
end

---@param files weir.Files
---@param known weir.Digests
function compare.remember(files, known)
  for i, path in ipairs(files.paths) do
    known[files.stamps[i] .. path] = files.digests[i]
  end
end

---Gives the files their digests. A file that is read gets the stamp that it has then.
---@async
---@param files weir.Files
---@param known weir.Digests
function compare.add_digests(files, known)
  local digests, unread, positions = {}, {}, {}
  for i, path in ipairs(files.paths) do
    local stamp = files.stamps[i]
    digests[i] = (stamp == View.DIRECTORY or stamp == View.SPECIAL) and NO_DIGEST or known[stamp .. path] or false
    if not digests[i] then
      unread[#unread + 1], positions[#positions + 1] = path, i
    end
  end
  files.digests = digests
  if not unread[1] then return end
  local _ <close> = shortage.hold()
  local read, code, text, failed_path = shortage.retry(shortage.DESCRIPTORS, driver.read, unread)
  for at, both in ipairs(system.must("read", failed_path, read, code, text)) do
    local i = positions[at]
    files.stamps[i], digests[i] = both:sub(1, STAMP_SIZE), both:sub(STAMP_SIZE + 1)
    known[files.stamps[i] .. files.paths[i]] = digests[i]
  end
end

---How the list of files differs, if it does.
---@param noun "input"|"output"
---@param old string[]
---@param new string[]
---@return string?
function compare.lists(noun, old, new)
  if table.concat(old, "\0") == table.concat(new, "\0") then return nil end
  for _, case in ipairs { { new, old, "is new" }, { old, new, "has gone" } } do
    local is_in_other = {}
    for _, path in ipairs(case[2]) do
      is_in_other[path] = true
    end
    for _, path in ipairs(case[1]) do
      if not is_in_other[path] then return ("its %s '%s' %s"):format(noun, path, case[3]) end
    end
  end
  return ("its list of %ss has changed"):format(noun)
end

---How the files differ, if they do. This reads those of `new` that it must.
---@async
---@param noun "input"|"output"
---@param old weir.Files
---@param new weir.Files
---@param known weir.Digests
---@return string?
function compare.contents(noun, old, new, known)
  compare.remember(old, known)
  local difference = compare.lists(noun, old.paths, new.paths)
  if difference then return difference end
  compare.add_digests(new, known)
  for i, path in ipairs(new.paths) do
    if new.digests[i] ~= old.digests[i] then return ("its %s '%s' has changed"):format(noun, path) end
  end
end

---Whether one is a pipe or a device, of which nobody can tell whether it has changed.
---@param files weir.Files
---@return boolean
function compare.has_special(files)
  for _, stamp in ipairs(files.stamps) do
    if stamp == View.SPECIAL then return true end
  end
  return false
end

---Whether one has been written or removed since its stamp was taken.
---@async
---@param files weir.Files
---@return boolean
function compare.is_any_written(files)
  local view = View.new()
  view:load(files.paths)
  for i, path in ipairs(files.paths) do
    local stamp = view.stamps[path]
    if not stamp or stamp:sub(1, WRITTEN_SIZE) ~= files.stamps[i]:sub(1, WRITTEN_SIZE) then return true end
  end
  return false
end

return compare
