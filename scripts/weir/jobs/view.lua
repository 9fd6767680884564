-- A stored job as people read it, with secrets masked. A damaged part is shown as such, and does not hide the rest.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"

---@param bytes string
---@return any[]|string
local function values(bytes)
  local sound, list = pcall(function() return present.values(codec.decode(bytes)) end)
  return sound and list or "(damaged)"
end

---@param step any
---@param names string[]
---@return string[]
local function add_names(step, names)
  if type(step) ~= "table" then
    table.insert(names, tostring(step))
    return names
  end
  for _, inner in ipairs(step) do
    add_names(inner, names)
  end
  return names
end

---@param bytes string
---@return string[]
local function step_names(bytes)
  local sound, steps = pcall(codec.decode, bytes)
  local names = {}
  for position, step in ipairs(sound and type(steps) == "table" and steps or { "(damaged)" }) do
    names[position] = table.concat(add_names(step, {}), " + ")
  end
  return names
end

---@param time? number
---@return string?
local function instant(time)
  local whole = time and math.tointeger(time // 1)
  return whole and whole < 1e11 and os.date("!%Y-%m-%dT%H:%M:%SZ", whole) --[[@as string]] or nil
end

---@param queue string
---@param record weir.JobRecord
---@return table
local function view(queue, record)
  local own = head.unpack(record.head)
  local shown = {
    id = record.id,
    queue = queue,
    name = own.name,
    state = record.state,
    key = record.key,
    unique = record.unique,
    steps = step_names(own.plan),
    step = own.step,
    arguments = values(record.arguments),
    attempts = record.attempts,
    pushed = instant(record.pushed),
    [record.state == "waiting" and "due" or "ended"] = instant(record.at),
  }
  if not record.arguments then
    shown.arguments = "(large)"
  elseif record.state == "done" then
    shown.results = values(record.outcome)
  elseif record.state == "failed" or record.outcome then
    local _, err, traceback = pcall(outcome.decode_failure, record)
    shown.error, shown.traceback = core.error_text(err), traceback
    shown.kind = type(err) == "table" and rawget(err, "kind") or nil
  end
  return present.plain(shown)
end

return view
