-- The commands of `weir jobs` that programs use on one job. Values are JSON, and are not masked.
local Gateway = require "weir.jobs.gateway"
local choose = require "weir.commands.jobs.choose"
local common = require "weir.commands.common"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local support = require "weir.support"
local view = require "weir.jobs.view"
local weir = require "weir"

local FAILED, CANCELLED, OUT_OF_TIME = 1, 3, 4 -- exit statuses

-- Seconds: between looks at a full queue, and before that is mentioned.
local FULL_PAUSE, QUIET_WAIT = 0.1, 1

-- Seconds that the store gets to answer once the wait is over.
local LAST_LOOK = 10

---@type table<string, async fun(call: weir.JobsCall)>
local run = {}

---@async
---@param call weir.JobsCall
---@param text string JSON, or "-" for that on stdin
---@param name string
---@return any
local function read_json(call, text, name)
  local ok, value = pcall(weir.json.decode, text == "-" and assert(io.stdin:read "a") or text)
  if ok then return value end
  return type(value) == "table" and value.kind == "parse" and call.refuse(("%s: %s"):format(name, value.message))
    or error(value, 0)
end

---@param text? string
---@return number|string?
local function as_number(text) return text and text:find "^%-?[%d.]+$" and tonumber(text) or text end

---@async
---@param call weir.JobsCall
---@return table request as the JSON API takes it
local function read_push(call)
  local options, needs = call.options, weir.json.array()
  local request = { job = weir.json.array(call.operands), needs = needs, replace = options.replace }
  request.name, request.key, request.unique = options.name, options.key, options.unique
  for _, name in ipairs { "priority", "delay", "timeout" } do
    request[name] = as_number(options[name])
  end
  for _, name in ipairs { "arguments", "retry", "cost" } do
    request[name] = options[name] and read_json(call, options[name], "--" .. name)
  end
  for need in (options.needs and options.needs .. "," or ""):gmatch "([^,]*)," do
    local queue, digits = need:match "^(.+):(%d+)$"
    local id = math.tointeger(tonumber(digits or need:match "^%d+$" or ""))
    table.insert(needs, id and { queue = queue, id = id } or call.refuse "bad --needs: expected [QUEUE:]ID,...")
  end
  return request
end

---@param call weir.JobsCall
---@return number seconds
local function wait_of(call)
  return Gateway.checked(support.duration, as_number(call.options.wait) or math.huge, "--wait")
end

---@async
function run.push(call)
  local gateway, seconds, request = Gateway.new(call.client), wait_of(call), read_push(call)
  local began, is_mentioned = weir.now(), false
  while true do
    local ok, result, is_new = pcall(gateway.push, gateway, call.queues[1], request)
    if ok and not call.json then return print(result.id) end
    if ok then
      return common.print_json { id = result.id, queue = result.queue, token = view.token_of(result), new = is_new }
    end
    local err = result --[[@as table]]
    if err.kind ~= "full" then error(err, 0) end
    local waited = weir.now() - began
    if waited >= seconds then common.fail(err.message, OUT_OF_TIME) end
    if waited >= QUIET_WAIT and not is_mentioned then
      is_mentioned = io.stderr:write("weir: waiting, since ", err.message, "\n") ~= nil
    end
    core.until_stop(weir.sleep, math.min(FULL_PAUSE, seconds - waited))
  end
end

---@async
---@param call weir.JobsCall
---@param gateway weir.Gateway
---@return weir.JobLink
local function find(call, gateway)
  local id, token = call.ids[1], call.options["job-token"]
  return gateway:find(token and not call.queues[2] and call.queues[1] or choose.named(call, id), id, token)
end

---@param results any[]
---@return string
local function as_lines(results)
  local lines = {}
  for position, value in ipairs(results) do
    lines[position] = (type(value) == "string" and value or weir.json.encode(value)) .. "\n"
  end
  return table.concat(lines)
end

---@async
function run.await(call)
  local gateway, seconds = Gateway.new(call.client), wait_of(call)
  local job, deadline = find(call, gateway), weir.now() + seconds
  local record
  repeat
    local ok, err = pcall(weir.timeout, math.max(deadline - weir.now(), 0), gateway.wait, gateway, job)
    if not ok and err.kind ~= "timeout" then error(err, 0) end
    if weir.stopping() then core.raise_drained() end
    record = weir.timeout(ok and math.huge or LAST_LOOK, gateway.read, gateway, job)
  until Gateway.has_ended(record) or not ok
  if record.state == "done" then
    local results = Gateway.values(record.outcome)
    io.write(call.json and weir.json.encode(results) .. "\n" or as_lines(results))
  elseif record.state == "failed" then
    common.fail(("job %d has failed: %s"):format(job.id, core.error_text((outcome.decode_failure(record)))), FAILED)
  elseif record.state == "cancelled" then
    common.fail(("job %d is cancelled"):format(job.id), CANCELLED)
  else
    common.fail(("job %d is still %s"):format(job.id, record.state), OUT_OF_TIME)
  end
end

---@async
function run.send(call)
  local gateway, name, text = Gateway.new(call.client), table.unpack(call.operands)
  local value = read_json(call, text or "true", "the value")
  local is_new = gateway:send(find(call, gateway), name, value, call.options.unique)
  if call.json then return common.print_json { sent = is_new } end
  print(is_new and "sent" or "not sent: the job has had an event with that unique")
end

return run
