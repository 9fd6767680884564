-- weir.all and weir.race.
local core = require "weir.core"
local support = require "weir.support"
local weir = require "weir"

local parallel = {}

-- A task in the list is only awaited, so it is this job that gets cancelled and not the task.
local AWAIT = weir.chain {
  ---@async
  function(task) return task:await() end,
  name = "await",
}

---Starts nothing unless the whole list is good.
---@param group weir.Group
---@param list table
local function spawn_each(group, list)
  if type(list) ~= "table" then support.bad(list, "list", "a list of jobs") end
  local jobs, count = {}, 0
  for _ in pairs(list) do
    count = count + 1
    if list[count] == nil then support.bad(list, "list", "a list of jobs with no nil in it") end
    jobs[count] = core.is_task(list[count]) and AWAIT or weir.chain(list[count])
  end
  for index, job in ipairs(jobs) do
    if job == AWAIT then
      group:spawn(index, job, list[index])
    else
      group:spawn(index, job)
    end
  end
end

---Waits for all members. Returns the first whose state is among `decisive`, or else one that a drain cut off.
---@async
---@param group weir.Group
---@param decisive table<string, boolean>
---@param results? table gets the first result of each one that is done
---@return weir.Task?
local function conclude(group, decisive, results)
  local first, drained
  for task, index, state in group.next, group do
    if not first and decisive[state] then
      first = task
    elseif state == "failed" then
      core.dismiss(task)
    elseif state == "drained" then
      drained = task
    elseif state == "done" and results then
      results[index] = task:await()
    end
  end
  return first or drained
end

local SPOILS_ALL = { failed = true, cancelled = true }
local WINS_RACE = { failed = true, cancelled = true, done = true }

---@async
---@param list (weir.Job|weir.Task)[]
---@return any[]
function parallel.all(list)
  local group <close> = core.group(nil, "until failure")
  spawn_each(group, list)
  local results = {}
  local spoiler = conclude(group, SPOILS_ALL, results)
  if spoiler then spoiler:await() end
  return results
end

---@async
---@param list (weir.Job|weir.Task)[]
---@return any ...
function parallel.race(list)
  local group <close> = core.group(nil, "until first")
  spawn_each(group, list)
  local winner = conclude(group, WINS_RACE) or support.misuse "bad list: a race needs at least one job"
  return winner:await()
end

return parallel
