-- weir.snapshot: what bindings/report/snapshot.c gives, and the parts that Lua knows.
local core = require "weir.core"
local graphs = require "weir.observe.graphs"
local support = require "weir.support"
local weir = require "weir"

local DEFAULT_TASKS = 100

---@return integer? resident
---@return integer? peak
local function read_resident()
  local file <close> = io.open "/proc/self/status"
  local status = file and file:read "a" or ""
  local now, peak = status:match "VmRSS:%s*(%d+)", status:match "VmHWM:%s*(%d+)"
  return now and tonumber(now) << 10, peak and tonumber(peak) << 10
end

---@return { used: integer, cap: integer, resident: integer, peak: integer }
local function memory()
  local used, cap = weir.memory()
  local resident, peak = read_resident()
  return { used = used, cap = cap, resident = resident or used, peak = peak or used }
end

---@param options? { tasks: number? }
---@return weir.Snapshot
local function take(options)
  local tasks = support.options(options, { "tasks" }).tasks
  local snapshot = core.snapshot(math.tointeger(core.count(tasks or DEFAULT_TASKS, "tasks", 0)) or math.maxinteger)
  snapshot.memory, snapshot.graphs = memory(), graphs.view()
  return snapshot
end

return { take = take, memory = memory }
