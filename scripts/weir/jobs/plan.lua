-- A stored job's description: checked and encoded by whoever pushes it, and made runnable by a worker.
local codec = require "weir.driver.codec"
local core = require "weir.core"
local head = require "weir.jobs.head"
local retry = require "weir.flow.retry"
local support = require "weir.support"
local weir = require "weir"

local plan = {}

local STEP_OPTIONS = { "name", "timeout", "retry" }
local JOB_OPTIONS = { "name", "timeout", "retry", "priority", "key", "delay", "unique", "replace", "needs", "cost" }
local WHOLE_ONLY =
  { priority = true, key = true, delay = true, unique = true, replace = true, needs = true, cost = true }
local LOCAL_ONLY = { record = true, version = true, deadline = true, slots = true, bytes = true }
local MAX_NEEDS = 10000
local DEEPEST_NESTING = 40

---A step with its options. The top one's `name` is stored beside it, since it may differ from job to job.
---@class weir.Plan
---@field [integer] string|weir.Plan
---@field name? string
---@field timeout? number
---@field retry? number|weir.RetryPolicy

---@param value any
---@return number|weir.RetryPolicy
local function check_retry(value)
  if type(value) ~= "table" then return core.count(value, "retry", 0) end
  if value.when then support.misuse "bad retry.when: a function cannot be stored; raise with `retryable = false`" end
  return retry.policy(value)
end
plan.check_retry = check_retry

---@param value any
---@param name string
---@return string
local function check_text(value, name)
  if type(value) == "number" then return tostring(math.tointeger(value) or value) end
  return type(value) == "string" and value or support.bad(value, name, "a string")
end
plan.check_text = check_text

---@param job any
---@param options string[]
---@param depth integer
---@return weir.Plan
local function check(job, options, depth)
  if type(job) ~= "table" then support.bad(job, "stored job", "the name of a handler, or a table of such steps") end
  if depth > DEEPEST_NESTING then support.misuse "bad job: its steps are nested more than 40 deep" end
  local checked, named, last = {}, {}, 0
  for key, value in pairs(job) do
    if math.type(key) == "integer" and key > 0 then
      last = math.max(last, key)
    else
      named[key] = value
    end
  end
  for option in pairs(named) do
    local is_inner = depth > 1 and WHOLE_ONLY[option]
    if is_inner then support.misuse(("option '%s' applies to a whole job, not to a step inside one"):format(option)) end
    if LOCAL_ONLY[option] then support.misuse(("option '%s' is not for stored jobs"):format(option)) end
  end
  support.options(named, options)
  if last == 0 then support.misuse "bad job: it has no steps, or its only step is nil" end
  for position = 1, last do
    local step = type(job[position]) == "string" and { job[position] } or check(job[position], STEP_OPTIONS, depth + 1)
    if step.name or step.timeout or step.retry then
      table.insert(checked, step)
    else
      table.move(step, 1, #step, #checked + 1, checked)
    end
  end
  if depth > 1 and job.name ~= nil then checked.name = check_text(job.name, "name") end
  checked.timeout = job.timeout ~= nil and support.duration(job.timeout, "timeout") or nil
  checked.retry = job.retry ~= nil and check_retry(job.retry) or nil
  return checked
end

---@param value any
---@return integer
local function check_priority(value)
  local priority = type(value) == "number" and math.tointeger(value)
  if priority and priority >= -1 << 31 and priority < 1 << 31 then return priority end
  return support.bad(value, "priority", "an integer of 32 bits")
end

---@param option any
---@param name string
---@param checker fun(value: any, name: string): any
---@return any
local function compute(option, name, checker, ...)
  if type(option) == "function" then option = option(...) end
  if option ~= nil then return checker(option, name) end
end

---@param value any
---@return table<string, number>
local function check_cost(value)
  local cost = {}
  for key, amount in pairs(type(value) == "table" and value or { value }) do
    local is_amount = type(amount) == "number" and amount >= 0 and amount < math.huge
    if not is_amount or key ~= 1 and type(key) ~= "string" then
      support.bad(value, "cost", "a number, or amounts by quota name")
    end
    cost[key == 1 and "" or key] = amount
  end
  return cost
end

---@param list any
---@param client weir.StoreClient
---@return weir.JobLink[]?
local function check_needs(list, client)
  if type(list) ~= "table" or getmetatable(list) then support.bad(list, "needs", "a list of stored tasks") end
  local links = {}
  for _ in pairs(list) do
    local link, queue = require("weir.jobs.task").link_to(list[#links + 1])
    if not link then support.bad(list[#links + 1], "needs", "only stored tasks in the list") end
    if not queue.client:is_same_store(client) then support.misuse "bad needs: they must be jobs of the same store" end
    if #links == MAX_NEEDS then
      support.misuse "bad needs: a stored job may have at most 10000; use job:map in a workflow"
    end
    links[#links + 1] = link
  end
  return links[1] and links
end

---@class weir.JobMaker
---@field make fun(...): weir.NewJob|string, integer makes one to store from the arguments, and gives its size
---@field head string of the jobs that have none of their own
---@field handler string of the first step
---@field needs? weir.JobLink[]

---Checks a job once.
---@param job weir.StoredJob
---@param client weir.StoreClient
---@param refused? table<string, string> options that it cannot have, and what it is
---@return weir.JobMaker
function plan.maker(job, client, refused)
  if type(job) == "string" then job = { job } end
  local checked = check(job, JOB_OPTIONS, 1)
  local bytes, first = codec.seal("job", checked), checked
  repeat
    first = first[1].name or first[1] --[[@as any]]
  until type(first) == "string"
  local delay = job.delay ~= nil and support.duration(job.delay, "delay") or nil
  for option, what in pairs(refused or {}) do
    if job[option] ~= nil then support.misuse(("option '%s' is not for %s"):format(option, what)) end
  end
  local replace = support.flag(job.replace, "replace") or nil
  if replace and job.unique == nil then
    support.misuse "option 'replace' needs a `unique`, which names the job to replace"
  end
  local has_options = delay
    or job.name ~= nil
    or job.priority ~= nil
    or job.key ~= nil
    or job.unique ~= nil
    or job.cost ~= nil
  local function make(...)
    local arguments = codec.seal("argument", ...)
    if not has_options then return arguments, #arguments end
    local name = compute(job.name, "name", check_text, ...)
    local new = {
      arguments = arguments,
      head = name and head.pack(name, bytes, 1),
      delay = delay,
      priority = compute(job.priority, "priority", check_priority, ...),
      key = compute(job.key, "key", check_text, ...),
      unique = compute(job.unique, "unique", check_text, ...),
      replace = replace,
      cost = compute(job.cost, "cost", check_cost, ...),
    }
    return new, #arguments + #(new.head or "") + #(new.key or "") + #(new.unique or "")
  end
  local needs = job.needs ~= nil and check_needs(job.needs, client) or nil
  return { make = make, head = head.pack(first, bytes, 1), handler = first, needs = needs }
end

---@param maker weir.JobMaker
---@param new weir.NewJob|string that it has made
---@return weir.NewJob
function plan.with_head(maker, new)
  if type(new) == "string" then new = { arguments = new } end
  new.head = new.head or maker.head
  return new
end

---A handler's name as the rules take it in a list: on one line.
---@param name string
---@return string
local function as_line(name) return name:gsub("[%%\n]", { ["%"] = "%25", ["\n"] = "%0A" }) .. "\n" end

---@param handlers table<string, any>
---@return string
function plan.list_handlers(handlers)
  local lines = {}
  for name in pairs(handlers) do
    table.insert(lines, as_line(name))
  end
  table.sort(lines)
  return table.concat(lines)
end

---The names in those lists that are not among the handlers, sorted.
---@param lists string[]
---@param handlers table<string, any>
---@return string[]
function plan.missing(lists, handlers)
  local names, is_listed = {}, {}
  for line in table.concat(lists):gmatch "([^\n]*)\n" do
    local name = line:gsub("%%..", { ["%25"] = "%", ["%0A"] = "\n" })
    if not handlers[name] and not is_listed[name] then table.insert(names, name) end
    is_listed[name] = true
  end
  table.sort(names)
  return names
end

---@param step string|weir.Plan
---@param handlers table<string, weir.Chain>
---@param needed table<string, boolean> gets the names that it has, and whether each is there
---@return function|weir.Chain
local function bind(step, handlers, needed)
  if type(step) == "string" then
    needed[step] = handlers[step] ~= nil
    return handlers[step] or error -- a step that lacks one is never called
  end
  local job = { name = step.name, timeout = step.timeout, retry = step.retry }
  for position, inner in ipairs(step) do
    job[position] = bind(inner, handlers, needed)
  end
  return weir.chain(job)
end

---@class weir.BoundPlan
---@field [integer] function|weir.Chain
---@field timeout? number
---@field retry? number|weir.RetryPolicy
---@field unhandled table<integer, string> by step: the list of its handlers, if one of them is missing

---Raises if the bytes are damaged.
---@param bytes string
---@param handlers table<string, weir.Chain>
---@return weir.BoundPlan
function plan.bind(bytes, handlers)
  local bound = check(codec.decode(bytes), STEP_OPTIONS, 1) --[[@as table]]
  bound.unhandled = {}
  for position, step in ipairs(bound) do
    local needed = {}
    bound[position] = bind(step, handlers, needed)
    for _, is_there in pairs(needed) do
      if not is_there then bound.unhandled[position] = plan.list_handlers(needed) end
    end
  end
  return bound
end

return plan
