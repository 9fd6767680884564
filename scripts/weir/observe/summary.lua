-- --summary.
local format = require "weir.observe.format"
local present = require "weir.common.present"
local weir = require "weir"

local COUNTS = { "done", "failed", "cancelled", "retried" }
local HOLDS = { "limit", "rate", "memory", "producer", "pause", "other" }

---@param histogram weir.Histogram
---@return string
local function describe_histogram(histogram)
  if histogram.count == 0 then return "-" end
  local times = {}
  for i, name in ipairs { "p50", "p90", "p99", "max" } do
    times[i] = ("%s %s"):format(name, format.duration(histogram[name]))
  end
  return table.concat(times, ", ")
end

---The longest first.
---@param held table<string, number>
---@return string
local function describe_holds(held)
  local reasons, sum = {}, 0
  for _, reason in ipairs(HOLDS) do
    sum = sum + held[reason]
  end
  for _, reason in ipairs(HOLDS) do
    if held[reason] > sum / 200 then table.insert(reasons, reason) end
  end
  table.sort(reasons, function(a, b) return held[a] > held[b] or held[a] == held[b] and a < b end)
  for i, reason in ipairs(reasons) do
    reasons[i] = ("%s %s (%.0f%%)"):format(reason, format.duration(held[reason]), 100 * held[reason] / sum)
  end
  return reasons[1] and table.concat(reasons, ", ") or "nothing"
end

---@param total weir.TotalView
---@return string
local function describe(total)
  local counts = {}
  for i, name in ipairs(COUNTS) do
    counts[i] = ("%s %s"):format(format.count(total[name]), name)
  end
  if total.reused > 0 then counts[1] = ("%s (%s reused)"):format(counts[1], format.count(total.reused)) end
  local text = ("%s: %s\n"):format(present.line(total.name), table.concat(counts, ", "))
  if total.name == "(spawned)" then return text end
  return ("%s  wait          %s\n  run           %s\n  held back by  %s\n"):format(
    text,
    describe_histogram(total.wait),
    describe_histogram(total.run),
    describe_holds(total.held)
  )
end

local function finish()
  local snapshot = weir.snapshot { tasks = 0 }
  local text =
    { ("weir: took %s, peak memory %s\n"):format(format.duration(snapshot.now), format.size(snapshot.memory.peak)) }
  for _, total in ipairs(snapshot.totals) do
    local main = total.name == "(spawned)" and 1 or 0
    if total.done + total.failed + total.cancelled > main then table.insert(text, describe(total)) end
  end
  io.stdout:flush()
  io.stderr:write(table.concat(text))
end

return { what = "the summary", finish = finish }
