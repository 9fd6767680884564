-- What the dashboard's charts and timeline show of the past: samples, and the latest attempts. Both are bounded.
local core = require "weir.core"
local hub = require "weir.observe.hub"
local memory = require("weir.observe.snapshot").memory

local MAX_SAMPLES, MAX_SPANS = 600, 600

-- Between two ticks. Beyond it events are not even made, so that a flood of tasks pays nothing.
local MAX_EVENTS = 20

local ENDS = hub.events { "failed", "done", "cancelled", "retry" }

local history = { samples = {}, spans = {}, sampled_until = 0 }
local ends_left, next_sample = MAX_EVENTS, 0

---@param list table[]
---@param most integer
---@param entry table
local function append(list, most, entry)
  if #list == most then table.remove(list, 1) end
  list[#list + 1] = entry
end

local watcher = { what = "the dashboard's history", events = ENDS }

---@param event weir.Event
function watcher.deliver(event)
  if event.ran then
    local span = { id = event.id, name = event.name, queue = event.queue, outcome = event.event }
    span.from, span.to = event.now - event.ran, event.now
    append(history.spans, MAX_SPANS, span)
  end
  ends_left = ends_left - 1
  if ends_left > 0 then return end
  watcher.events, history.sampled_until = {}, event.now + 10
  hub.refresh()
end

local function take_sample()
  local snapshot, bytes = core.snapshot(0, true), memory()
  local sample = { now = snapshot.now, used = bytes.used, resident = bytes.resident }
  for _, name in ipairs { "done", "failed", "running", "waiting" } do
    sample[name] = 0
    for _, total in ipairs(snapshot.totals) do
      local count = total[name] - (
          name == "failed" and total --[[@as table]].skipped or 0
        )
      sample[name] = sample[name] + (total.name ~= "(spawned)" and count or 0)
    end
  end
  append(history.samples, MAX_SAMPLES, sample)
end

---@param real_time number
function watcher.tick(real_time)
  ends_left = MAX_EVENTS
  if watcher.events ~= ENDS then
    watcher.events = ENDS
    hub.refresh()
  end
  if real_time < next_sample then return end
  next_sample = real_time + 0.95
  take_sample()
end

history.watcher = watcher

return history
