-- /metrics, in Prometheus's text format. Queues count by name, and the names are bounded.
local present = require "weir.common.present"

-- The most queues of one store that get their own label. Further queues share the name "(other)".
local MAX_STORED_QUEUES = 500

local STORED_COUNTS = { "waiting", "delayed", "blocked", "suspended", "running", "done", "failed", "cancelled" }
local OUTCOMES = { "done", "failed", "cancelled" }
local HOLDS = { "limit", "rate", "memory", "producer", "pause", "other" }

---@param name string
---@param value string
---@return string
local function label(name, value) return ('%s="%s"'):format(name, (present.line(value):gsub('["\\]', "\\%0"))) end

---@class weir.Exposition
---@field lines string[]
---@field private name string
local Exposition = {}
Exposition.__index = Exposition

---@param name string
---@param kind string
---@param help string
function Exposition:family(name, kind, help)
  self.name = name
  table.insert(self.lines, ("# HELP %s %s\n# TYPE %s %s\n"):format(name, help, name, kind))
end

---@param labels string[]
---@param value number
---@param suffix? string
function Exposition:sample(labels, value, suffix)
  local set = labels[1] and "{" .. table.concat(labels, ",") .. "}" or ""
  local number = tostring(value):gsub(",", ".") -- a script may have set a locale
  table.insert(self.lines, ("%s%s%s %s\n"):format(self.name, suffix or "", set, number))
end

---@param queue? string its label
---@param histogram weir.Histogram
---@param bounds number[]
function Exposition:histogram(queue, histogram, bounds)
  for i = 1, #bounds + 1 do
    local bound = ('le="%s"'):format(bounds[i] and ("%g"):format(bounds[i]):gsub(",", ".") or "+Inf")
    self:sample(queue and { queue, bound } or { bound }, histogram.buckets[i] or histogram.count, "_bucket")
  end
  self:sample({ queue }, histogram.sum, "_sum")
  self:sample({ queue }, histogram.count, "_count")
end

-- Each is a name, a type, a description and a field of the totals.
local PER_QUEUE = {
  { "weir_tasks_waiting", "gauge", "Unfinished tasks that hold no slot.", "waiting" },
  { "weir_tasks_running", "gauge", "Tasks that hold a slot.", "running" },
  { "weir_queue_bytes", "gauge", "Memory that unfinished tasks hold, as max_bytes counts it.", "bytes" },
  { "weir_task_retries_total", "counter", "Attempts of tasks and steps that were made again.", "retried" },
  { "weir_tasks_reused_total", "counter", "Tasks that gave a recorded result without running.", "reused" },
  { "weir_task_wait_seconds", "histogram", "Time from a push, or the attempt before, to a start.", "wait" },
  { "weir_task_run_seconds", "histogram", "Time that an attempt took.", "run" },
}

---@param out weir.Exposition
---@param snapshot weir.Snapshot
local function add_queues(out, snapshot)
  local function each(add)
    for _, total in ipairs(snapshot.totals) do
      add(label("queue", total.name), total)
    end
  end
  for _, family in ipairs(PER_QUEUE) do
    out:family(table.unpack(family, 1, 3))
    each(function(queue, total)
      if family[2] == "histogram" then return out:histogram(queue, total[family[4]], snapshot.bucket_bounds) end
      out:sample({ queue }, total[family[4]])
    end)
  end
  out:family("weir_tasks_total", "counter", "Tasks that have ended.")
  each(function(queue, total)
    for _, outcome in ipairs(OUTCOMES) do
      out:sample({ queue, label("outcome", outcome) }, total[outcome])
    end
  end)
  out:family("weir_queue_held_seconds_total", "counter", "Time for which a queue could start no further task.")
  each(function(queue, total)
    for _, reason in ipairs(HOLDS) do
      out:sample({ queue, label("reason", reason) }, total.held[reason])
    end
  end)
end

---@param queues weir.StoredQueueView[]
---@return weir.StoredQueueView[]
local function bounded(queues)
  if #queues <= MAX_STORED_QUEUES then return queues end
  local other = { name = "(other)", oldest = 0 }
  for i = MAX_STORED_QUEUES + 1, #queues do
    for _, name in ipairs(STORED_COUNTS) do
      other[name] = (other[name] or 0) + queues[i][name]
    end
    other.oldest = math.max(other.oldest, queues[i].oldest)
  end
  return table.move(queues, 1, MAX_STORED_QUEUES, 1, { [MAX_STORED_QUEUES + 1] = other })
end

---@param out weir.Exposition
---@param stores weir.StoreView[]
local function add_stores(out, stores)
  local seen = {}
  out:family("weir_store_up", "gauge", "Whether a job store answered when it was last asked.")
  for _, store in ipairs(stores) do
    if not seen[store.address] then out:sample({ label("store", store.address) }, store.is_up and 1 or 0) end
    seen[store.address] = true
  end
  local shown = {}
  seen = {}
  for _, store in ipairs(stores) do
    for _, queue in ipairs(store.is_up and not seen[store.address] and bounded(store.queues) or {}) do
      table.insert(shown, { stats = queue, label("store", store.address), label("queue", queue.name) })
    end
    seen[store.address] = true
  end
  out:family("weir_stored_jobs", "gauge", "Jobs in a store, for all of its workers.")
  for _, queue in ipairs(shown) do
    local stats = queue.stats
    local ready = stats.waiting - stats.delayed - stats.blocked - stats.suspended
    for _, state in ipairs(STORED_COUNTS) do
      out:sample({ queue[1], queue[2], label("state", state) }, state == "waiting" and ready or stats[state])
    end
  end
  out:family("weir_stored_oldest_seconds", "gauge", "How long the longest-waiting stored job has been ready to start.")
  for _, queue in ipairs(shown) do
    out:sample({ queue[1], queue[2] }, queue.stats.oldest)
  end
end

---@param snapshot weir.Snapshot
---@param stores weir.StoreView[]
---@return string
local function render(snapshot, stores)
  local out = setmetatable({ lines = {} }, Exposition)
  add_queues(out, snapshot)
  if stores[1] then add_stores(out, stores) end
  for _, gauge in ipairs {
    { "weir_memory_used_bytes", "Memory that counts against --memory.", snapshot.memory.used },
    { "weir_memory_cap_bytes", "The value of --memory.", snapshot.memory.cap },
    { "process_resident_memory_bytes", "Resident memory size in bytes.", snapshot.memory.resident },
  } do
    out:family(gauge[1], "gauge", gauge[2])
    out:sample({}, gauge[3])
  end
  out:family("weir_loop_lag_seconds", "histogram", "How late the loop was for a timer that is due ten times a second.")
  out:histogram(nil, snapshot.lag, snapshot.bucket_bounds)
  return table.concat(out.lines)
end

return render
