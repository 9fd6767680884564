-- The files that iterators have open. A loop that is left by `break` does not close its iterator, so when such files
-- are many, or descriptors run short, they give theirs up. Each opens its file again if it is read from after all.
local shortage = require "weir.common.shortage"
local support = require "weir.support"

local readers = {}

local open = setmetatable({}, { __mode = "k" }) ---@type table<weir.DriverFile, true>
local max_open = support.descriptor_limits() // 4
local added = 0 -- since they were last counted

---@return boolean
local function detach_all()
  local found = false
  for file in pairs(open) do
    if file:detach() then
      open[file], found = nil, true
    end
  end
  return found
end

shortage.on_shortage(detach_all)

---Call whenever the file may have got a descriptor.
---@param file weir.DriverFile
function readers.add(file)
  if open[file] then return end
  if added >= max_open // 2 then
    local count = 0
    for _ in pairs(open) do
      count = count + 1
    end
    if count >= max_open then detach_all() end
    added = 0
  end
  open[file], added = true, added + 1
end

---@param file weir.DriverFile
function readers.close(file)
  open[file] = nil
  file:close()
end

return readers
