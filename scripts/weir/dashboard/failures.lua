-- The run's failures, in groups by queue and error. The groups and their examples are bounded.
local hub = require "weir.observe.hub"
local pattern_of = require "weir.dashboard.error_pattern"
local present = require "weir.common.present"
local weir = require "weir"

local MAX_GROUPS, MAX_EXAMPLES, MAX_TEXT, MAX_EXAMPLE_TEXT = 50, 50, 4000, 500

-- Failures that are read at once, and in each tick after that. Beyond them events are not even made, so that a flood
-- pays little. The totals still count those.
local BURST, PER_TICK = 10000, 100

local EVENTS = hub.events { "failed", "error" }

local failures = {}

---@type table<string, table>
local groups, group_count, last_number, allowance = {}, 0, 0, BURST

local function drop_stalest()
  local stalest
  for key, group in pairs(groups) do
    if not stalest or group.latest < groups[stalest].latest then stalest = key end
  end
  groups[stalest], group_count = nil, group_count - 1
end

---@param event weir.Event
---@return table
local function group_of(event)
  local is_skipped = event.kind == "skipped" and not event.attempt
  local kind = event.event == "error" and "cleanup" or is_skipped and "skipped" or "failed"
  local pattern = pattern_of(event.error, event.argument)
  local key = table.concat({ kind, event.queue or "", pattern }, "\n")
  if groups[key] then return groups[key] end
  if group_count == MAX_GROUPS then drop_stalest() end
  local group = { id = last_number, kind = kind, queue = event.queue, pattern = pattern, count = 0, examples = {} }
  group.error, group.traceback = present.abridged(event.error, MAX_TEXT), event.traceback
  groups[key], group_count = group, group_count + 1
  return group
end

local watcher = { what = "the dashboard's list of failures", events = EVENTS }

---@param event weir.Event
function watcher.deliver(event)
  last_number, allowance = last_number + 1, allowance - 1
  local group = group_of(event)
  group.count, group.latest = group.count + 1, last_number
  table.insert(group.examples, 1, {
    id = last_number,
    name = event.name .. (event.argument and " (" .. event.argument .. ")" or ""),
    time = event.time,
    attempts = event.attempt or 0,
    error = present.abridged(event.error, MAX_EXAMPLE_TEXT),
  })
  group.examples[MAX_EXAMPLES + 1] = nil
  if allowance > 0 then return end
  watcher.events = {}
  hub.refresh()
end

function watcher.tick()
  allowance = math.min(allowance + PER_TICK, BURST)
  if watcher.events == EVENTS then return end
  watcher.events = EVENTS
  hub.refresh()
end

failures.watcher = watcher

---The newest group first. A further failure moves none.
---@return table[]
function failures.view()
  local list = weir.json.array()
  for _, group in pairs(groups) do
    table.insert(list, group)
  end
  table.sort(list, function(a, b) return a.id > b.id end)
  return list
end

return failures
