-- Runs a job, and all that it starts, for as long as its process is sure to hold a name.
local Ticket = require "weir.etcd.ticket"
local support = require "weir.support"
local weir = require "weir"

-- Seconds before a holder begins to watch its own key, so that a short job does not pay for a connection.
local WATCH_DELAY = 0.1

---@type table<weir.TaskTree, { name: string, ticket: weir.EtcdTicket }>
local holds = setmetatable({}, { __mode = "k" })

---As support.retry_on_no_memory, but also for a lack of memory that a request or a task has reported.
---@async
---@param fn async fun()
local function persist(fn)
  ---@async
  support.retry_on_no_memory(function()
    local ok, err = pcall(fn)
    if not ok then error(err.kind == "memory" and "not enough memory" or err, 0) end
  end)
end

---Starts a task that ends the hold when `await_loss` returns. It is in no group, so that the name stays held while a
---cancelled job cleans up.
---@param name string
---@param set_time_left fun(seconds: number)
---@param await_loss async fun()
---@return weir.Task
local function guard(name, set_time_left, await_loss)
  ---@async
  local function run()
    persist(await_loss)
    set_time_left(0)
  end
  return support.spawn_service { run, name = name }
end

---@async
---@param task? weir.Task
local function cancel_and_join(task)
  if not task then return end
  task:cancel()
  pcall(weir.shield, support.join, task)
end

---The lease's end is a timeout, since only that reaches a task which computes and lets no other run.
---@async
---@param client weir.EtcdClient
---@param name string
---@param ttl integer
---@param job weir.Chain
---@return weir.Task? task which has ended; nil if the ticket was lost before its turn
---@return boolean lost the job, or a task that it started, was cancelled for that reason
local function try(client, name, ttl, job)
  local ticket <close> = Ticket.new(client, name, ttl)
  local tree, renewer, watcher, fence = support.task_tree(), nil, nil, nil
  holds[tree] = { name = name, ticket = ticket }
  ---@async
  local function run(set_time_left)
    ticket:line_up()
    ---@async
    renewer = guard("etcd lease", set_time_left, function()
      while ticket:renew() do
        set_time_left(ticket:time_left())
      end
    end)
    ---@async
    persist(function() fence = ticket:await_turn() end)
    if not fence or ticket:time_left() == 0 then return end
    ---@async
    watcher = guard("etcd key", set_time_left, function()
      weir.sleep(WATCH_DELAY)
      ticket:await_loss()
      renewer:cancel() -- or a renewal that is under way would give the time back
    end)
    tree:run(job, fence)
  end
  local ok, err = pcall(support.movable_timeout, ticket:time_left(), run)
  cancel_and_join(watcher)
  cancel_and_join(renewer)
  support.check_cancelled()
  if not ok and err.kind ~= "timeout" then error(err, 0) end
  local task, has_ended = tree:status()
  return task, task ~= nil and not has_ended and task.state ~= "failed"
end

---A hold lasts until its tasks have ended, so none of them can ever get its name.
---@async
---@param client weir.EtcdClient
---@param name string
local function check_not_held(client, name)
  for _, tree in ipairs(support.enclosing_trees()) do
    local held = holds[tree]
    if held and held.name == name and held.ticket:is_in(client) then
      support.raise("deadlock", ("deadlock: '%s' is held by this task, or by the job that started it"):format(name))
    end
  end
end

---Waits for the name, runs the job with its fencing number, and gives the name up.
---@async
---@param client weir.EtcdClient
---@param name string
---@param ttl integer
---@param job weir.Chain
---@return weir.Task? task which has ended; nil if the name was lost while it ran
local function hold(client, name, ttl, job)
  check_not_held(client, name)
  local task, lost
  repeat
    task, lost = try(client, name, ttl, job)
  until task
  return not lost and task or nil
end

return hold
