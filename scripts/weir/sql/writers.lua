-- The transactions that hold the lock of a SQLite file. A job store in that file would wait for them, so a task inside
-- one that asked the store for anything would wait for itself.
local fs_driver = require "weir.driver.fs"
local support = require "weir.support"

local writers = {}

---The file of each such transaction, by its task tree.
---@type table<weir.TaskTree, string>
writers.paths = setmetatable({}, { __mode = "k" })

---Raises if the running task is in a transaction that has locked this file.
---@async
---@param path string
function writers.check_outside(path)
  if not next(writers.paths) then return end
  for _, tree in ipairs(support.enclosing_trees()) do
    local locked = writers.paths[tree]
    if locked and (locked == path or (fs_driver.realpath(locked) or false) == fs_driver.realpath(path)) then
      support.raise("deadlock", ("cannot use '%s' inside a transaction that has locked it"):format(path))
    end
  end
end

return writers
