-- What the dashboard shows of the past: samples, the latest attempts and the latest failures. All are bounded.
local hub = require "weir.observe.hub"
local present = require "weir.common.present"
local weir = require "weir"

local MAX_SAMPLES, MAX_SPANS, MAX_FAILURES, MAX_TEXT = 600, 600, 50, 4000

-- Between two ticks. Beyond it events are not even made, so that a flood of tasks pays nothing.
local MAX_EVENTS = 20

local FAILURES, ENDS = hub.events { "failed", "error" }, hub.events { "failed", "error", "done", "cancelled", "retry" }

local history = { samples = {}, spans = {}, failures = {}, sampled_until = 0 }
local ends_left, failures_left, next_sample = MAX_EVENTS, MAX_EVENTS, 0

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
  if FAILURES[event.event] then
    append(history.failures, MAX_FAILURES, {
      id = event.id,
      name = (event.event == "error" and "a cleanup or listener of " or "")
        .. event.name
        .. (event.argument and " (" .. event.argument .. ")" or ""),
      queue = event.queue,
      time = event.time,
      attempts = event.attempt or 0,
      error = present.abridged(event.error, MAX_TEXT),
      traceback = event.traceback,
    })
    failures_left = failures_left - 1
  end
  ends_left = ends_left - 1
  if ends_left ~= 0 and failures_left ~= 0 then return end
  watcher.events, history.sampled_until = failures_left > 0 and FAILURES or {}, event.now + 10
  hub.refresh()
end

local function take_sample()
  local snapshot = weir.snapshot { tasks = 0 }
  local sample = { now = snapshot.now, used = snapshot.memory.used, resident = snapshot.memory.resident }
  for _, name in ipairs { "done", "failed", "running", "waiting" } do
    sample[name] = 0
    for _, total in ipairs(snapshot.totals) do
      sample[name] = sample[name] + (total.name ~= "(spawned)" and total[name] or 0)
    end
  end
  append(history.samples, MAX_SAMPLES, sample)
end

---@param real_time number
function watcher.tick(real_time)
  ends_left, failures_left = MAX_EVENTS, MAX_EVENTS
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
