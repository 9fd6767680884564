-- Whether a handler can go on while some of its branches are in durable waits, and whom it holds up meanwhile.
--
-- The branches of a `map` keep their slots in its queue while they wait, and other handlers may share that queue.
local core = require "weir.core"

local activity = {}

---@alias weir.QueueUses table<lightuserdata, weir.QueueUse>

---The runs that could go on only with slots which others have, and what they have themselves.
---@type table<weir.Run, weir.QueueUses>
local starved = setmetatable({}, { __mode = "k" })

---@param totals weir.QueueUses
---@param use weir.QueueUse
local function add_use(totals, use)
  local total = totals[use.queue]
  totals[use.queue] = use
  if not total then return end
  use.slots, use.waiting = use.slots + total.slots, use.waiting + total.waiting
  use.needs_slots = use.needs_slots or total.needs_slots
end

---@param run weir.Run
---@return weir.Task? busy a task of the handler that may go on by itself
---@return weir.QueueUses uses complete only if no task is busy
local function survey(run)
  local tasks, totals = { run.job.task }, {}
  while tasks[1] do
    local task = table.remove(tasks)
    local members, uses, waits_for_them, may_start_more = core.running_members(task)
    if may_start_more or not (run.waits[task] or waits_for_them) then return task, totals end
    table.move(members, 1, #members, #tasks + 1, tasks)
    for _, use in ipairs(uses) do
      add_use(totals, use)
    end
  end
  return run:unfinished_pushed(), totals
end

---@param queue lightuserdata
---@return integer
local function slots_of_starved(queue)
  local slots = 0
  for run, uses in pairs(starved) do
    if uses[queue] and run.monitor then slots = slots + uses[queue].slots end
  end
  return slots
end

---Gives a task of the handler that may go on by itself. If there is none, the second result tells whether the handler
---must give way: it and others like it each wait for slots that the rest have.
---@param run weir.Run
---@return weir.Task?
---@return boolean? must_give_way
function activity.find_busy(run)
  local busy, uses = survey(run)
  starved[run] = nil
  if busy then return busy end
  for queue, use in pairs(uses) do
    if use.needs_slots and use.slots < use.all_slots then
      starved[run] = uses
      if use.slots > 0 and slots_of_starved(queue) >= use.all_slots then return nil, true end
    end
  end
  if starved[run] then return run.job.task end
  return nil, false
end

---For a handler of which no task is busy.
---@param run weir.Run
---@return boolean has_slots in any queue
---@return boolean holds_up_others who wait in such a queue
function activity.weigh_slots(run)
  local has_slots = false
  for _, use in pairs(select(2, survey(run))) do
    has_slots = has_slots or use.slots > 0
    if use.slots > 0 and use.all_waiting > use.waiting then return true, true end
  end
  return has_slots, false
end

return activity
