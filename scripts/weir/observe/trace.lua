-- --trace, in Chrome's trace event format: a process for each queue, and a thread for each of its slots.
-- The format lets the closing bracket be missing, so a trace that is cut short opens too.
local Sink = require "weir.observe.sink"
local hub = require "weir.observe.hub"
local present = require "weir.common.present"
local weir = require "weir"

local MAX_QUEUES = 200

-- An arrow can begin at one of the last this many tasks, at least.
local MAX_REMEMBERED = 10000

---@class weir.TraceQueue
---@field pid integer
---@field lanes integer
---@field free integer[]

---@class weir.TraceSlice
---@field queue weir.TraceQueue
---@field lane integer
---@field began number

---@class weir.Tracer
---@field private sink weir.Sink
---@field private separator string
---@field private queues table<string, weir.TraceQueue>
---@field private queue_count integer
---@field private running table<integer, weir.TraceSlice>
---@field private needs table<integer, integer[]> of tasks that have not begun
---@field private ended table<integer, weir.TraceSlice>[] the latest, and those before
---@field private ended_count integer
---@field private arrows integer
local Tracer = {}
Tracer.__index = Tracer

---@param text string
---@return string
local function quote(text) return weir.json.encode(present.unicode(text)) end

---@private
---@param phase string
---@param slice weir.TraceSlice
---@param now number
---@param rest string
function Tracer:emit(phase, slice, now, rest)
  local ns = math.floor(now * 1e9 + 0.5)
  local pattern = '%s{"ph":"%s","pid":%d,"tid":%d,"ts":%d.%03d,%s}\n'
  self.sink:add(
    pattern:format(
      self.separator,
      phase,
      slice.queue.pid,
      slice.queue.pid * 1000000 + slice.lane,
      ns // 1000,
      ns % 1000,
      rest
    )
  )
  self.separator = ","
end

---@private
---@param name string
---@return weir.TraceQueue
function Tracer:queue_called(name)
  if not self.queues[name] and self.queue_count >= MAX_QUEUES then name = "(other)" end
  if not self.queues[name] then
    self.queue_count = self.queue_count + 1
    self.queues[name] = { pid = self.queue_count, lanes = 0, free = {} }
    local title = ('"name":"process_name","args":{"name":%s}'):format(quote(name))
    self:emit("M", { queue = self.queues[name], lane = 0, began = 0 }, 0, title)
  end
  return self.queues[name]
end

---@private
---@param event weir.Event
function Tracer:begin(event)
  local queue = self:queue_called(event.queue or "(spawned)")
  local slice = { queue = queue, lane = table.remove(queue.free) or queue.lanes + 1, began = event.now }
  if slice.lane > queue.lanes then
    queue.lanes = slice.lane
    self:emit("M", slice, 0, ('"name":"thread_name","args":{"name":"slot %d"}'):format(slice.lane))
  end
  self.running[event.id] = slice
  local argument = event.argument and ',"argument":' .. quote(event.argument) or ""
  local details = '"name":%s,"cat":"task","args":{"id":%d,"attempt":%d%s}'
  self:emit("B", slice, event.now, details:format(quote(event.name), event.id, event.attempt, argument))
  for _, id in ipairs(self.needs[event.id] or {}) do
    local needed = self.ended[1][id] or self.ended[2][id]
    if needed then
      self.arrows = self.arrows + 1
      local arrow = ('"name":"needs","cat":"needs","id":%d'):format(self.arrows)
      self:emit("s", needed, needed.began, arrow)
      self:emit("f", slice, event.now, arrow .. ',"bp":"e"')
    end
  end
  self.needs[event.id] = nil
end

---@private
---@param event weir.Event
---@param slice weir.TraceSlice
function Tracer:finish(event, slice)
  local problem = event.error and ',"error":' .. quote(event.error) or ""
  self:emit("E", slice, event.now, ('"args":{"outcome":"%s"%s}'):format(event.event, problem))
  self.running[event.id] = nil
  table.insert(slice.queue.free, slice.lane)
  if self.ended_count == MAX_REMEMBERED then
    self.ended, self.ended_count = { {}, self.ended[1] }, 0
  end
  slice.began = (slice.began + event.now) / 2 -- where an arrow is sure to be inside it
  self.ended[1][event.id], self.ended_count = slice, self.ended_count + 1
end

---@param event weir.Event
function Tracer:deliver(event)
  local slice = self.running[event.id]
  if event.event == "start" then return self:begin(event) end
  self.needs[event.id] = event.needs
  if not slice then return end
  if not event.step then return self:finish(event, slice) end
  self:emit("i", slice, event.now, ('"name":"retry","s":"t","args":{"error":%s}'):format(quote(event.error)))
end

---@param path string
---@return weir.Watcher
local function open(path)
  local sink = Sink.open(path, "w")
  local tracer = { sink = sink, separator = "", queues = {}, queue_count = 0, running = {}, needs = {}, arrows = 0 }
  tracer.ended, tracer.ended_count = { {}, {} }, 0
  setmetatable(tracer, Tracer)
  sink:add "[\n"
  return {
    what = "the trace",
    events = hub.events { "push", "start", "retry", "done", "failed", "cancelled" },
    deliver = function(event) tracer:deliver(event) end,
    tick = function() sink:flush() end,
    finish = function()
      sink:add "]\n"
      sink:flush()
    end,
  }
end

return open
