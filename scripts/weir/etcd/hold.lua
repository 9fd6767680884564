-- Runs a job for as long as its process is sure to hold a name.
local Ticket = require "weir.etcd.ticket"
local core = require "weir.core"
local weir = require "weir"

---@async
---@param ticket weir.EtcdTicket
---@param set_time_left fun(seconds: number)
local function keep_renewing(ticket, set_time_left)
  while ticket:renew() do
    set_time_left(ticket:time_left())
  end
  set_time_left(0)
end

---The lease's end is a timeout, since only that reaches a job which computes and lets no other task run.
---@async
---@param client weir.EtcdClient
---@param name string
---@param ttl integer
---@param job weir.Chain
---@return weir.Task? task which has ended; nil if the ticket was lost before its turn
---@return boolean lost the job was cancelled for that reason
local function try(client, name, ttl, job)
  local ticket <close> = Ticket.new(client, name, ttl)
  local renewer, task
  ---@async
  local function run(set_time_left)
    ticket:line_up()
    -- In no group, so that the name stays held while a cancelled job cleans up.
    renewer = core.spawn_service({ keep_renewing, name = "etcd lease" }, ticket, set_time_left)
    local fence = ticket:await_turn()
    if not fence or ticket:time_left() == 0 then return end
    local group <close> = core.group()
    task = group:spawn(0, job, fence)
    group:next()
  end
  local ok, err = pcall(core.movable_timeout, ticket:time_left(), run)
  if renewer then
    renewer:cancel()
    weir.shield(core.join, renewer)
  end
  core.check_cancelled()
  if not ok and err.kind ~= "timeout" then error(err, 0) end
  return task, not ok and task ~= nil and task.state == "cancelled"
end

---Waits for the name, runs the job with its fencing number, and gives the name up.
---@async
---@param client weir.EtcdClient
---@param name string
---@param ttl integer
---@param job weir.Chain
---@return weir.Task? task which has ended; nil if the name was lost while it ran
local function hold(client, name, ttl, job)
  local task, lost
  repeat
    task, lost = try(client, name, ttl, job)
  until task
  return not lost and task or nil
end

return hold
