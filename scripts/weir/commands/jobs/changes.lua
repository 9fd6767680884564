-- The commands of `weir jobs` that change many jobs, or a whole queue.
local choose = require "weir.commands.jobs.choose"
local common = require "weir.commands.common"
local limits = require "weir.jobs.rules.limits"
local present = require "weir.common.present"
local weir = require "weir"

local AT_ONCE = 100

---@type table<string, async fun(call: weir.JobsCall)>
local run = {}

---@param call weir.JobsCall
---@param verb string
---@param count integer
local function report(call, verb, count)
  if call.json then return common.print_json { [verb] = count } end
  print(("%s %d job%s"):format(verb, count, count == 1 and "" or "s"))
end

---@async
---@param call weir.JobsCall
---@param operation string
---@param verb string
local function change(call, operation, verb)
  local count, refused = 0, {}
  local changes <close> = weir.queue { limit = AT_ONCE, on_error = "stop" };
  ---@async
  (call.ids[1] and choose.each_named or choose.each_listed)(call, function(queue, record)
    changes:push(function()
      -- A job that was chosen as unfinished, and has failed since, is not given up.
      local request = { id = record.id, token = record.token, even_failed = record.state == "failed" or nil }
      local reply = call.client:call(operation, queue, request)
      if reply == "undone" then
        table.insert(refused, ("job %d cannot be retried: its undo jobs have begun; push a new one"):format(record.id))
      elseif reply then
        count = count + 1
      elseif call.ids[1] then
        table.insert(refused, ("job %d cannot be %s: it is %s"):format(record.id, verb, record.state))
      end
    end)
  end)
  changes:wait()
  report(call, verb, count)
  if refused[1] then common.fail(table.concat(refused, "\nweir: ")) end
end

---@async
function run.retry(call) change(call, "retry", "retried") end

---@async
function run.cancel(call) change(call, "cancel", "cancelled") end

---@async
function run.purge(call)
  local count = 0
  for _, queue in ipairs(call.queues) do
    for _, state in ipairs(call.states) do
      repeat
        local removed = call.client:call("purge", queue, { state = state, most = limits.MAX_JOBS })
        count = count + removed
      until removed < limits.MAX_JOBS
    end
  end
  report(call, "purged", count)
end

---@async
---@param call weir.JobsCall
---@param paused boolean
local function set_paused(call, paused)
  call.client:call("pause", call.queues[1], { paused = paused })
  if call.json then return common.print_json { paused = paused } end
  print(("%s '%s'"):format(paused and "paused" or "resumed", present.line(call.queues[1])))
end

---@async
function run.pause(call) set_paused(call, true) end

---@async
function run.resume(call) set_paused(call, false) end

---@async
function run.drop(call)
  local queue, count = call.queues[1], 0
  repeat
    local reply = call.client:call("drop", queue)
    count = count + reply.removed
    if reply.has_workers then
      local removed = count > 0 and ("; %d of its jobs are gone"):format(count) or ""
      common.fail(("queue '%s' has a worker; stop it, or wait out the lease of a dead one%s"):format(queue, removed))
    end
  until reply.is_gone
  if call.json then return common.print_json { dropped = count } end
  print(("dropped '%s' with %d job%s"):format(present.line(queue), count, count == 1 and "" or "s"))
end

return run
