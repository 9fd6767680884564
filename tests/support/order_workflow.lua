-- A workflow with steps, children, events, sleeps and undo jobs, for the simulator and the crash test to disturb.
-- Handlers note what they do, and `check` holds those notes and the outcomes to what is promised.
local lu = require "luaunit"
local weir = require "weir"

local orders = {}

-- The longer order has enough steps for a worker to keep it in memory.
local PARCELS, EVENTS, ROUNDS, MANY_ROUNDS = 3, 3, 2, 40

local function fate_of(number) return ({ "done", "done", "failed", "done", "cancelled", "long" })[number % 6 + 1] end

local function new_handlers(store, note, scale)
  local handlers = {}

  -- "kept" is noted once the handler has the result, after which the step must never begin again.
  local function step(name, label, value)
    local result = weir.step(label, function()
      note("begin", name)
      weir.sleep(math.random() * 0.2 * scale)
      return value
    end)
    note("kept", name)
    return result
  end

  function handlers.order(number)
    local job, fate, events = weir.jobs.current(), fate_of(number), {}
    for _, name in ipairs { "first", "second" } do
      job:undo({ "undo", key = number % 2 }, number .. name)
    end
    note("registered", number)
    local paid = step(number .. "pay", "pay", number)
    local parcels = {}
    for i = 1, PARCELS do
      parcels[i] = number * 10 + i
    end
    local parts = weir.all {
      function() return job:map(store:queue "parcels", parcels, "parcel") end,
      function() return job:push(store:queue "orders", { "parcel", key = number % 2 }, -number):await() end,
      function()
        for round = 1, fate == "long" and MANY_ROUNDS or ROUNDS do
          job:sleep(0.1 * scale)
          step(number .. "poll" .. round, "poll")
        end
      end,
    }
    for i = 1, EVENTS do
      events[i] = job:receive "event"
    end
    if fate == "failed" then error { message = "refused", retryable = false } end
    if fate == "cancelled" then job:receive "never" end
    return { paid, parts[1], parts[2], events }
  end

  function handlers.parcel(number)
    local half = step(number .. "half", "half", number)
    weir.jobs.current():sleep(0.3 * scale)
    return half * 2
  end

  function handlers.undo(name) step(name .. "undo", "undo") end

  return handlers
end

---`scale` stretches all waits.
function orders.work(store, note, options, scale)
  local handlers = new_handlers(store, note, scale)
  weir.all {
    function() store:queue("orders"):work(handlers, options) end,
    function() store:queue("parcels"):work(handlers, options) end,
  }
end

---Pushes orders and sends their events. Returns their outcomes by number, once no job is left.
function orders.place(store, first, count, scale)
  local queue, outcomes, customers = store:queue "orders", {}, {}
  for number = first, first + count - 1 do
    table.insert(customers, function()
      local task = queue:push({ "order", key = number % 2 }, number)
      for i = 1, EVENTS do
        weir.sleep(math.random() * 0.2 * scale)
        task:send("event", i)
      end
      if fate_of(number) == "cancelled" then
        weir.sleep(math.random() * scale)
        task:cancel()
      end
      outcomes[number] = table.pack(task:result())
    end)
  end
  weir.all(customers)
  while #queue + #store:queue "parcels" > 0 do
    weir.sleep(0.05 * scale)
  end
  return outcomes
end

function orders.check(outcomes, notes)
  local kept, registered = {}, {}
  for word, name in notes:gmatch "(%a+) (%S+)\n" do
    lu.assertFalse(word == "begin" and kept[name] ~= nil, name .. " has run again after it was kept")
    if word == "kept" then kept[name] = kept[name] or #kept + 1 end
    if word == "kept" then table.insert(kept, name) end
    if word == "registered" then registered[tonumber(name)] = true end
  end
  for number, outcome in pairs(outcomes) do
    local fate, ok, result = fate_of(number), table.unpack(outcome)
    if ok then
      lu.assertEquals(
        result,
        { number, { number * 20 + 2, number * 20 + 4, number * 20 + 6 }, -2 * number, { 1, 2, 3 } }
      )
      lu.assertNil(kept[number .. "secondundo"])
    else
      lu.assertEquals(result.kind or result.message, fate == "failed" and "refused" or fate, number)
    end
    if not ok and registered[number] then
      lu.assertTrue(assert(kept[number .. "secondundo"], number) < assert(kept[number .. "firstundo"], number))
    end
  end
end

return orders
