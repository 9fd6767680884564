-- The parser of server-sent events gives, from pieces of any size, just what a second reading of the whole text gives.
local Parser = require "weir.http.events"

local MAX_EVENT_SIZE = 64

local function spell(event) return ("%q %q %q"):format(event.event, event.data, event.id) end

---Follows the standard's own steps, with its buffers. Also says how the stream ends: "whole", "cut" or "too long".
local function expected(input)
  local text = input:gsub("\r\n?", "\n")
  local events, data, name, id, size = {}, "", "", "", 0
  for at, raw, line_end in text:gmatch "()([^\n]*)(\n?)" do
    if size + #raw > MAX_EVENT_SIZE then return events, "too long" end
    if line_end == "" then return events, raw .. data == "" and "whole" or "cut" end
    local line = at == 1 and raw:gsub("^\xEF\xBB\xBF", "") or raw
    local colon = line:find(":", 1, true) or #line + 1
    local field, value = line:sub(1, colon - 1), line:sub(colon + 1):gsub("^ ", "")
    if line == "" then
      local event = { event = name == "" and "message" or name, data = data:sub(1, -2), id = id ~= "" and id or nil }
      events[#events + 1] = data ~= "" and spell(event) or nil
      data, name, size = "", "", 0
    elseif field == "data" then
      data, size = data .. value .. "\n", size + #line
    elseif field == "event" then
      name = value
    elseif field == "id" and not value:find "\0" then
      id = value
    end
  end
  return events, data == "" and "whole" or "cut"
end

local function actual(input, size)
  local events = {}
  local parser = Parser.new(function(event) events[#events + 1] = spell(event) end, MAX_EVENT_SIZE)
  for at = 1, #input, size do
    if not parser:feed(input:sub(at, at + size - 1)) then return events, "too long" end
  end
  return events, parser:is_whole() and "whole" or "cut"
end

local function report(events, ending) return table.concat(events, "\n") .. "\n" .. ending end

local function check(input)
  local wanted = report(expected(input))
  for _, size in ipairs { 1, 2, 7, #input + 1 } do
    local got = report(actual(input, size))
    if got ~= wanted then error(("in pieces of %d it gives\n%s\nand not\n%s"):format(size, got, wanted)) end
  end
end

local function seeds()
  return {
    "\xEF\xBB\xBFdata: a\ndata:  b\r\n\r\n",
    ": note\revent: end\rid: 7\rdata\r\r",
    "event\nid: a\0b\nretry: 5\ndata:c:d\n\nid\ndata: e\n",
    "data: " .. ("x"):rep(MAX_EVENT_SIZE),
  }
end

return { check = check, seeds = seeds, max_lines = 100000 }
