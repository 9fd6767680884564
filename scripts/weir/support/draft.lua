-- support.draft: temporary files that the runtime knows of. It finds a draft by the unique word in its name, in any
-- path or command that leads to it.
local core = require "weir.core"
local driver = require "weir.driver.fs"
local support = require "weir.support"

-- Only this many bytes of the end of the name are kept, so that the temporary name still fits.
local MAX_NAME_ENDING = 200

local draft = {}

---@param path string
---@param shown string
---@return string temporary
---@return weir.DraftHandle
function draft.new(path, shown)
  local word, directory, name = driver.unique_word(), path:match "^(.-)([^/]*)/*$"
  local temporary = ("%s.weir-%s-%s"):format(directory, word, name:sub(-MAX_NAME_ENDING):match "^[\x80-\xBF]*(.*)$")
  core.note_write(path) -- the path may lie inside another draft, which is a directory
  return temporary, core.draft(word, shown)
end

---@param handle weir.DraftHandle
---@return string? problem
---@return string? code
function draft.flush(handle)
  local metatable = type(handle) == "userdata" and debug.getmetatable(handle)
  if not metatable or metatable.__name ~= "weir.draft" then support.bad(handle, "draft", "one from support.draft") end
  return core.finish_draft(handle)
end

return draft
