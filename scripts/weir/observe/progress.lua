-- The progress lines: one for each busy queue. bindings/console/screen.c keeps them out of the way of other output.
local core = require "weir.core"
local format = require "weir.observe.format"
local present = require "weir.common.present"

local MAX_LINES, WIDEST_NAME, WIDEST_BAR, NARROWEST_BAR = 8, 28, 30, 8

-- Seconds: over which the rate is taken, and for which a queue that has run dry keeps its line.
local RATE_WINDOW, LINGER = 10, 0.5

local has_colour = (os.getenv "NO_COLOR" or "") == ""
local locale = ("%s %s %s"):format(os.getenv "LC_ALL" or "", os.getenv "LC_CTYPE" or "", os.getenv "LANG" or "")
local has_unicode = (locale:match "%S+" or ""):lower():find "utf%-?8"
local FILLED, EMPTY = has_unicode and "━" or "#", has_unicode and "─" or "-"
local BOLD, DIM, RED, GREEN, YELLOW = 1, 2, 31, 32, 33

---@class weir.ProgressLine
---@field queue weir.QueueView
---@field seen number
---@field samples { time: number, ended: integer }[]

---@type table<integer, weir.ProgressLine> by the queue's id
local lines = {}

---Never less than a terminal takes: all from U+1100 on counts twice.
---@param text string
---@return integer
local function width_of(text)
  local width = 0
  for _, code in utf8.codes(text) do
    width = width + (code >= 0x1100 and 2 or 1)
  end
  return width
end

---@param text string
---@param width integer
---@return string
local function fit(text, width)
  local is_cut = width_of(text) > width
  while width_of(text) > width - (is_cut and 1 or 0) and text ~= "" do
    text = text:sub(utf8.offset(text, 2)) -- a path's end says more than its beginning
  end
  text = is_cut and "~" .. text or text
  return text .. (" "):rep(width - width_of(text))
end

---@param colour? integer
---@param text string
---@return string
local function paint(colour, text)
  if not (has_colour and colour) then return text end
  return ("\27[%dm%s\27[0m"):format(colour, text)
end

---@param queue weir.QueueView
---@return integer
local function count_ended(queue) return queue.done + queue.failed + queue.cancelled end

---@param line weir.ProgressLine
---@return number? per second
local function rate_of(line)
  local first = line.samples[1]
  local seconds = line.seen - first.time
  return seconds > 0.05 and (count_ended(line.queue) - first.ended) / seconds or nil
end

---A part with a lower `rank` is given room first.
---@param line weir.ProgressLine
---@return { text: string, rank: integer, colour: integer?, shown: boolean? }[]
local function parts_of(line)
  local queue, rate, parts = line.queue, rate_of(line), {}
  local function add(rank, colour, pattern, ...)
    table.insert(parts, { text = pattern:format(...), rank = rank, colour = colour })
  end
  if queue.total then add(5, nil, "%3d%%", count_ended(queue) * 100 // queue.total) end
  add(1, nil, "%s%s done", format.count(queue.done), queue.total and "/" .. format.count(queue.total) or "")
  if queue.failed > 0 then add(2, RED, "%s failed", format.count(queue.failed)) end
  if queue.cancelled > 0 then add(4, YELLOW, "%s cancelled", format.count(queue.cancelled)) end
  add(4, nil, "%s running", format.count(queue.running))
  if queue.paused then add(3, YELLOW, "paused") end
  if rate then add(6, DIM, "%s/s", format.brief(rate)) end
  if rate and rate > 0 and queue.total then
    add(3, DIM, "%s left", format.duration(math.max((queue.total - count_ended(queue)) / rate, 1)):gsub("%.%d", ""))
  end
  return parts
end

---@param line weir.ProgressLine
---@param name_width integer
---@param room integer
---@return string
local function render(line, name_width, room)
  local queue, parts = line.queue, parts_of(line)
  local cells = { paint(BOLD, fit(present.line(queue.name), name_width)) }
  room = room - name_width
  for rank = 1, 6 do
    for _, part in ipairs(parts) do
      if part.rank == rank and #part.text + 2 <= room then
        part.shown, room = true, room - #part.text - 2
      end
    end
  end
  -- The bar's width goes in steps, or it would change whenever a number does.
  local bar = math.min(WIDEST_BAR, (room - 2) // NARROWEST_BAR * NARROWEST_BAR)
  if queue.total and bar > 0 then
    local filled = count_ended(queue) * bar // queue.total
    table.insert(cells, paint(GREEN, FILLED:rep(filled)) .. paint(DIM, EMPTY:rep(bar - filled)))
  end
  for _, part in ipairs(parts) do
    if part.shown then table.insert(cells, paint(part.colour, part.text)) end
  end
  return table.concat(cells, "  ")
end

---@param real_time number
---@return weir.ProgressLine[]
local function update(real_time)
  for _, queue in ipairs(core.snapshot(0).queues) do
    if queue.waiting + queue.running > 0 then
      local line = lines[queue.id] or { samples = {} }
      local samples = line.samples
      lines[queue.id], line.queue, line.seen = line, queue, real_time
      if not samples[1] or real_time - samples[#samples].time >= 1 then
        table.insert(samples, { time = real_time, ended = count_ended(queue) })
      end
      -- Slow tasks need a longer look back.
      if samples[RATE_WINDOW] and (samples[2].ended + 10 <= count_ended(queue) or samples[60 * RATE_WINDOW]) then
        table.remove(samples, 1)
      end
    end
  end
  local shown = {}
  for id, line in pairs(lines) do
    if real_time - line.seen <= LINGER then table.insert(shown, line) end
    if real_time - line.seen > LINGER then lines[id] = nil end
  end
  table.sort(shown, function(a, b) return a.queue.id < b.queue.id end)
  return shown
end

---@param real_time number
local function draw(real_time)
  local columns, rows = core.screen_size()
  local shown, text, name_width = update(real_time), {}, 1
  local most = math.max(math.min(MAX_LINES, rows - 1), 1)
  local count = #shown > most and math.max(most - 1, 1) or #shown
  for i = 1, count do
    name_width = math.max(name_width, math.min(width_of(present.line(shown[i].queue.name)), WIDEST_NAME, columns // 4))
  end
  for i = 1, count do
    text[i] = render(shown[i], name_width, math.min(columns - 1, 200))
  end
  if count < #shown and count < most then table.insert(text, paint(DIM, "and more queues")) end
  core.screen_show(table.concat(text, "\n"))
end

return draw
