-- Tests a workflow that takes a month in a fraction of a second. It needs LuaUnit.
--   weir --virtual-time examples/shop_test.lua
local lu = require "luaunit"
local new_handlers = require "shop"
local weir = require "weir"

local DAY = 86400

---Runs one order, beside what the customer does. Returns how it ended, and the calls of services with their days.
local function place_order(amount, customer)
  local store <close> = weir.jobs.open(weir.fs.tempdir() .. "/shop.db")
  local orders, began, calls, services = store:queue "orders", weir.now(), {}, {}
  for _, name in ipairs { "charge", "refund", "print_label", "ship", "mail" } do
    services[name] = function()
      calls[name] = calls[name] and "twice" or math.floor((weir.now() - began) / DAY + 0.5)
      return name
    end
  end
  local task = orders:push("order", { number = "42", amount = amount, parcels = { "books" } })
  weir.all {
    function() orders:work(new_handlers(orders, services), { until_empty = true }) end,
    function() customer(task) end,
  }
  return task.state, calls
end

local shop = {}

function shop.test_a_large_order_waits_for_approval()
  local state, calls = place_order(1500, function(task)
    weir.sleep "2d"
    task:send("approval", true)
    weir.sleep "5d"
    task:send("delivered", true)
  end)
  lu.assertEquals({ state, calls }, { "done", { charge = 0, print_label = 2, ship = 2, mail = 2 } })
end

function shop.test_an_order_that_never_arrives_is_refunded_after_a_month()
  local state, calls = place_order(20, function() end)
  lu.assertEquals({ state, calls }, { "failed", { charge = 0, print_label = 0, ship = 0, mail = 0, refund = 30 } })
end

os.exit(lu.LuaUnit.new():runSuiteByInstances { { "shop", shop } } == 0)
