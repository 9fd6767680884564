-- Turns what another program sends as JSON into a job as scripts write it in Lua.
local outcome = require "weir.jobs.outcome"
local present = require "weir.common.present"
local support = require "weir.support"
local weir = require "weir"

local from_json = {}

local MAX_ARGUMENTS, MAX_NEEDS, DEEPEST_NESTING = 1000, 10000, 40

local STEP_FIELDS = { "job", "name", "retry", "timeout" }

-- stylua: ignore
local JOB_FIELDS = {
  "job", "arguments", "cost", "delay", "key", "name", "needs", "priority", "replace", "retry", "timeout", "unique",
}

local null, ARRAY = weir.json.null, getmetatable(weir.json.array())

---@param value any
---@return boolean
local function is_list(value) return type(value) == "table" and getmetatable(value) == ARRAY end

---@param value any
---@return boolean
local function is_object(value) return type(value) == "table" and value ~= null and not getmetatable(value) end

---@param value any
---@param name string
---@param expected string
---@return any never
local function bad(value, name, expected)
  local given = value == nil and "nothing" or present.abridged(weir.json.encode(present.value(value)), 60)
  error(outcome.error("invalid", ("bad %s: expected %s, got %s"):format(name, expected, given)))
end

---Clients in many languages write an option that is not set as null.
---@param object table
---@return table
local function without_nulls(object)
  local copy = {}
  for name, value in pairs(object) do
    if value ~= null then copy[name] = value end
  end
  return copy
end

---@param object table with `job` and options
---@param fields string[]
---@param depth integer
---@return table job
local function read_steps(object, fields, depth)
  local job = support.options(without_nulls(object), fields)
  local steps = type(job.job) == "string" and weir.json.array { job.job } or job.job
  if not is_list(steps) or not steps[1] then bad(steps, "job", "the name of a handler, or a list of steps") end
  if depth > DEEPEST_NESTING then support.misuse "bad job: its steps are nested more than 40 deep" end
  for position, step in ipairs(steps) do
    local is_name = type(step) == "string" and step ~= ""
    if not is_name and not is_object(step) then bad(step, "step", "the name of a handler, or an object with `job`") end
    job[position] = is_name and step or read_steps(step, STEP_FIELDS, depth + 1)
  end
  for _, name in ipairs { "retry", "cost" } do
    if is_list(job[name]) then bad(job[name], name, "a number or an object") end
    if is_object(job[name]) then job[name] = without_nulls(job[name]) end
  end
  job.job = nil
  return job
end

---@param needs any
---@return { queue: string?, id: integer }[]
local function read_needs(needs)
  if not is_list(needs) or #needs > MAX_NEEDS then bad(needs, "needs", "a list of at most 10000 jobs") end
  local list = {}
  for position, given in ipairs(needs) do
    local need = is_object(given) and support.options(without_nulls(given), { "queue", "id" }) or { id = given }
    if math.type(need.id) ~= "integer" or type(need.queue or "") ~= "string" then
      bad(given, "need", "an id, or an object with `queue` and `id`")
    end
    list[position] = need
  end
  return list
end

---@class weir.JsonPush
---@field job table as `sq:push` takes it, but without its needs
---@field arguments any[]
---@field needs { queue: string?, id: integer }[]

---Checks the shape. The values of the options are checked as those of any job are.
---@param request any
---@return weir.JsonPush
function from_json.push(request)
  if not is_object(request) then bad(request, "request", "an object with `job`") end
  local job = read_steps(request, JOB_FIELDS, 1)
  local arguments, needs = job.arguments, job.needs
  if arguments ~= nil and not is_list(arguments) then bad(arguments, "arguments", "a list, as in [1, {}]") end
  if arguments and #arguments > MAX_ARGUMENTS then
    support.misuse "bad arguments: there are more than 1000; pass a long list as one argument, as in [[1, 2]]"
  end
  if job.unique == "" then bad("", "unique", "a text that is not empty") end
  job.arguments, job.needs = nil, nil
  return { job = job, arguments = arguments or {}, needs = needs ~= nil and read_needs(needs) or {} }
end

return from_json
