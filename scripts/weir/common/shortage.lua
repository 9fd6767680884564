-- How commands, file calls and requests wait when descriptors or processes run short.
--
-- A call that finds none waits for another call to end, and tries again. It fails only if no other call could end:
-- what is missing is then held by something else, such as the script's own files.
local weir = require "weir"

local current, open = weir.current, io.open

local shortage = {}

shortage.DESCRIPTORS = { EMFILE = true, ENFILE = true }
shortage.DESCRIPTORS_OR_PROCESSES = { EMFILE = true, ENFILE = true, EAGAIN = true }

local SHORTAGES_BY_NUMBER = { [23] = "ENFILE", [24] = "EMFILE" }

-- A count of 0 stays until there are many. Removing each at once would have Lua rehash the table for every call
-- whenever the number of calling tasks is a power of two, as limits often are.
local holds = {} ---@type table<integer, integer> calls under way, by the id of their task
local holds_size, holders = 0, 0 -- its entries, and those of them above 0
local active = 0 -- those of tasks that are not waiting here
local releases = 0
local reclaimers = {} ---@type (fun(): boolean)[]

---Only the first in a line tries again.
---@class weir.ShortageLine
---@field count integer
---@field wake function|false
---@field turn? weir.Semaphore

---@return weir.ShortageLine
local function new_line() return { count = 0, wake = false } end

-- No call may stand behind one that waits for it. So calls inside another, such as a write in a command's callback,
-- have a line of their own. So have commands, which need several descriptors, and may be fed by calls that need one.
local inner, commands, others = new_line(), new_line(), new_line()

local function note_release()
  releases = releases + 1
  if inner.wake then inner.wake() end
  if others.wake then others.wake() end
  if commands.wake then commands.wake() end
end

local Hold = {}

function Hold:__close()
  local id = self[1]
  holds[id], active = holds[id] - 1, active - 1
  if holds[id] == 0 then holders = holders - 1 end
  note_release()
end

local function drop_ended_holds()
  for id, count in next, holds do
    if count == 0 then holds[id] = nil end
  end
  holds_size = holders
end

---Marks a call that takes descriptors or processes, and will have given them back when the value is closed.
---@return table
function shortage.hold()
  if holds_size > 3 * holders + 16 then drop_ended_holds() end
  local id = current().id
  local hold = setmetatable({ id }, Hold)
  local count = holds[id]
  holds[id] = (count or 0) + 1
  if not count then holds_size = holds_size + 1 end
  if holds[id] == 1 then holders = holders + 1 end
  active = active + 1
  return hold
end

---@param reclaim fun(): boolean closes descriptors that are open but not in use, and says whether there were any
function shortage.on_shortage(reclaim) table.insert(reclaimers, reclaim) end

---@return boolean
local function reclaim()
  local found = false
  for _, each in ipairs(reclaimers) do
    found = each() or found
  end
  return found
end

local Pause = {}

function Pause:__close()
  active, self.line.count = active + self.own, self.line.count - 1
end

---Counts the running task as waiting until the value is closed.
---@param line weir.ShortageLine
---@param own integer its holds
---@return table
local function pause(line, own)
  local paused = setmetatable({ line = line, own = own }, Pause)
  active, line.count = active - own, line.count + 1
  return paused
end

---@async
---@param line weir.ShortageLine
---@param own integer
---@return weir.Guard
local function await_turn(line, own)
  line.turn = line.turn or weir.semaphore(1)
  local _ <close> = pause(line, own)
  note_release() -- the attempt that failed may have been in another's way
  return line.turn:acquire()
end

---False, at once, if there is nothing to wait for.
---@async
---@param line weir.ShortageLine
---@param own integer
---@return boolean
local function await_release(line, own)
  if active == own then
    if line == inner or inner.count == 0 then return false end
    if inner.wake then inner.wake() end -- it has counted on this call, and must now go on or fail
  end
  local _ <close> = pause(line, own)
  weir.suspend(function(wake) line.wake = wake end, "a free descriptor or process")
  return true
end

---@async
---@param codes table<string, true>
---@param attempt async fun(...): any, string?, ...
---@return any ...
local function retry_in_turn(codes, attempt, ...)
  local own = holds[current().id] or 0
  local line = commands
  if own > 1 then
    line = inner
  elseif codes == shortage.DESCRIPTORS then
    line = others
  end
  local _ <close> = await_turn(line, own)
  while true do
    local releases_before = releases
    local results = table.pack(attempt(...))
    local is_final = results[1] or not codes[results[2]]
    if is_final or not (reclaim() or releases ~= releases_before or await_release(line, own)) then
      return table.unpack(results, 1, results.n)
    end
  end
end

---Calls `attempt(...)` until it no longer returns nil and one of the `codes`, or waiting cannot help. Returns its last
---results, up to four. The caller has a hold, and an attempt that fails must keep nothing.
---@async
---@param codes table<string, true>
---@param attempt async fun(...): any, string?, any, any
---@return any result
---@return string? code
---@return any
---@return any
function shortage.retry(codes, attempt, ...)
  local result, code, text, detail = attempt(...)
  if result or not codes[code] then return result, code, text, detail end
  return retry_in_turn(codes, attempt, ...)
end

---An attempt that also fails unless one more descriptor is free. Without that, calls that need a second descriptor
---later could take all of them as their first, and none could go on.
---@async
---@param attempt async fun(...): any, string?, any, any
---@return any ...
function shortage.with_spare(attempt, ...)
  local spare <close>, problem, number = open "/dev/null"
  local code = not spare and SHORTAGES_BY_NUMBER[number]
  if code then return nil, code, tostring(problem):match ": (.*)" end
  return attempt(...)
end

return shortage
