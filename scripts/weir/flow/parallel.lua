-- weir.all and weir.race.
local core = require "weir.core"
local hooks = require "weir.flow.workflow_hooks"
local support = require "weir.support"
local weir = require "weir"

local parallel = {}

---Stands in the group for a task in the list, which is only awaited: the stand-in gets cancelled, not the task. It ends
---as its task does, but sees no failure.
local STAND_IN = weir.chain {
  ---@async
  function(task)
    core.join(task)
    if core.ending(task) == "drained" and core.acts_for_main() then task:await() end
    if task.state ~= "done" then weir.current():cancel() end
  end,
  name = "await",
}

---@param task weir.StoredTask
---@return function
local function awaiter(task)
  ---@async
  return function() return task:await() end
end

---Runs the jobs until the group's policy ends them, and returns a task for each entry. Starts nothing unless the whole
---list is good.
---@async
---@param list table
---@param policy "until failure"|"until first"
---@param only? integer the position of the one entry to run
---@return table<integer, weir.Task>
local function run(list, policy, only)
  if type(list) ~= "table" then support.bad(list, "list", "a list of jobs") end
  local entries = {}
  for _ in pairs(list) do
    local entry = list[#entries + 1] ---@type any
    if entry == nil then support.bad(list, "list", "a list of jobs with no nil in it") end
    if getmetatable(entry) == "weir.stored_task" then entry = awaiter(entry) end
    entries[#entries + 1] = core.is_task(entry) and entry or weir.chain(entry --[[@as weir.Job]])
  end
  local group <close> = core.group(nil, policy, policy == "until first" and "race" or "all")
  local first, last = 1, #entries
  if only and entries[only] then
    entries, first, last = { [only] = entries[only] }, only, only
  end
  for index = first, last do
    local entry = entries[index]
    if core.is_task(entry) then
      group:spawn(index, STAND_IN, entry)
    else
      entries[index] = group:spawn(index, entry)
    end
  end
  for member, index, state in group.next, group do
    if state == "failed" then entries[index] = member end -- a stand-in does only in a deadlock
  end
  return entries
end

---The task that was the first to end in one of the `decisive` ways, or else one that a drain cut off. Other
---failures are printed.
---@param tasks table<integer, weir.Task>
---@param decisive table<string, boolean>
---@return weir.Task?
local function decide(tasks, decisive)
  local first, earliest, drained = nil, math.maxinteger, nil
  for _, task in pairs(tasks) do
    local ending, order = core.ending(task)
    if ending == "drained" then drained = task end
    if decisive[ending] and order < earliest then
      first, earliest = task, order
    end
  end
  for _, task in ipairs(tasks) do
    if task ~= first and task.state == "failed" then core.print_failure(task) end
  end
  return first or drained
end

local ENDS_ALL = { failed = true, cancelled = true }
local WINS_RACE = { failed = true, cancelled = true, done = true }

---@async
---@param list (weir.Job|weir.Task)[]
---@return any[]
local function all(list)
  local tasks = run(list, "until failure")
  local unsuccessful = decide(tasks, ENDS_ALL)
  if unsuccessful then unsuccessful:await() end
  local results = {}
  for index, task in ipairs(tasks) do
    results[index] = task:await()
  end
  return results
end

---@async
---@param list (weir.Job|weir.Task)[]
---@return any[]
function parallel.all(list)
  if hooks.all then return hooks.all(all, list) end
  return all(list)
end

---@async
---@param list (weir.Job|weir.Task)[]
---@param only? integer
---@return weir.Task
---@return integer? position
local function find_winner(list, only)
  local tasks = run(list, "until first", only)
  local winner = decide(tasks, WINS_RACE) or support.misuse "bad list: a race needs at least one job"
  for position, task in pairs(tasks) do
    if task == winner then return winner, position end
  end
  return winner
end

---@async
---@param list (weir.Job|weir.Task)[]
---@return any ...
function parallel.race(list)
  if hooks.race then return hooks.race(find_winner, list):await() end
  return find_winner(list):await()
end

return parallel
