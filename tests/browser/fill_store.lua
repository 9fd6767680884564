-- Fills the store in the first argument, in the way that the second names.
local weir = require "weir"

local store <close> = weir.jobs.open(arg[1])
local fillers = {}

-- Of 300 jobs, the first 200 fail in one way, the next 70 in another and the last 30 in a third.
function fillers.failures()
  local mail = store:queue "mail & more"
  local function send(letter)
    if letter.n <= 200 then error(("no mailbox for %s"):format(letter.to)) end
    error(letter.n <= 270 and "status 503 from <b>the relay</b>" or "the disk is full")
  end
  local letters = {}
  for n = 1, 300 do
    letters[n] = { n = n, to = ("user%d@example.org"):format(n), password = "hunter2" }
  end
  mail:push_all(letters, "send")
  mail:work({ send = send }, { until_empty = true, limit = 1 })
end

-- Job 1 waits for an event, with a child that has failed and one that is delayed. Job 2 is done.
function fillers.workflow()
  local orders, handlers = store:queue "orders", {}
  function handlers.order()
    local job = weir.jobs.current()
    weir.step("charge", function() return "payment 7" end)
    job:push(orders, "label", "books")
    job:push(orders, { "label", delay = "1d" }, "tea")
    job:progress { packed = 2 }
    return job:receive "approval"
  end
  function handlers.label(parcel) error("no label for " .. parcel) end
  function handlers.check(...) return ... end
  orders:push(
    { "check", "order" },
    { note = ("long "):rep(5000) .. "<b>end</b>", id = 9007199254740993, token = "hunter2" }
  )
  orders:push("check", 42)
  local worker = weir.spawn(orders.work, orders, handlers)
  repeat
    weir.sleep "10ms"
    local stats = orders:stats()
  until stats.suspended + stats.failed + stats.done == 3
  worker:cancel()
end

function fillers.queues()
  for n = 1, tonumber(arg[3]) do
    store:queue(("tenant-%03d"):format(n)):push_all({ 1, 2 }, "bill")
  end
end

-- Finishes job 1 of `workflow`, once it has had its event.
function fillers.approval()
  local orders = store:queue "orders"
  local worker =
    weir.spawn(orders.work, orders, { order = function() return weir.jobs.current():receive "approval" end })
  orders:get(1):await()
  worker:cancel()
end

fillers[arg[2]]()
