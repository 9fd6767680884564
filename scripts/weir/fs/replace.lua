-- Replaces a file by way of a draft that lasts as long as one call.
local Draft = require "weir.fs.draft"
local support = require "weir.support"

local Cleanup = { __close = function(self) support.undefer(self[1]) end }

---Calls `make` with a temporary path beside `path` and what is there now, then renames the one to the other.
---For what can only be written to, `make` gets `path` itself.
---@async
---@param path string
---@param make async fun(draft: string, present: weir.FileStatus?): ...
---@return any ...
local function replace(path, make)
  local draft = Draft.begin(path)
  -- A script's coroutine that dies skips `<close>`.
  local _ <close> = setmetatable({ support.defer(draft) }, Cleanup)
  local _ <close> = draft
  local results = table.pack(make(draft.path, draft.present))
  draft:publish()
  return table.unpack(results, 1, results.n)
end

return replace
