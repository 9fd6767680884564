-- A few minutes in a make-believe shop, to watch on the dashboard: open the address that this prints.
-- Some of its tasks fail on purpose, so it ends with status 1.
--   weir --listen 8080 examples/busy_day.lua
local weir = require "weir"

local ORDERS, PHOTOS = 3000, 600

---Stands in for real work.
---@param seconds number about how long it takes
local function toil(seconds) weir.sleep(seconds * (0.4 + 1.2 * math.random())) end

local store <close> = weir.jobs.open(weir.fs.tempdir() .. "/shop.db")
local receipts = store:queue("receipts", { limit = 3 })
local payments <close> = weir.queue { name = "payments", limit = 8, retry = 1, timeout = "3s" }
local photos <close> = weir.queue { name = "photos", limit = 4, rate = "3/s" }
local reports <close> = weir.queue { name = "reports", limit = 3 }

---@param order integer
local function charge(order)
  toil(0.5)
  if math.random(9) == 1 then error "the bank did not answer" end
  receipts:push({ "render", "send" }, { order = order, to = ("customer%d@example.org"):format(order) })
end

---@param file string
local function resize(file)
  toil(1.1)
  if file:find "[27]3%.jpg$" then error(file .. " ends in the middle of a row") end
end

local handlers = {}

function handlers.render(receipt) return receipt.to, ("Thank you for order %d."):format(receipt.order) end

function handlers.send(address)
  toil(0.2)
  if math.random(250) == 1 then error("no such mailbox: " .. address) end
end

local function take_orders()
  for order = 1, ORDERS do
    payments:push({ charge, name = "charge" }, order)
    toil(0.085 - 0.05 * math.sin(order / 45)) -- customers come in waves
  end
end

local function resize_photos()
  for n = 1, PHOTOS do
    photos:push({ resize, name = "resize" }, ("item-%03d.jpg"):format(n))
  end
end

local function close_the_books()
  local function step(seconds, ...)
    return { function() toil(seconds) end, needs = { ... } }
  end
  reports:graph {
    export_orders = step(8),
    export_stock = step(12),
    exchange_rates = step(5),
    revenue = step(14, "export_orders", "exchange_rates"),
    best_sellers = step(18, "export_orders", "export_stock"),
    forecast = step(50, "revenue", "best_sellers"),
    tax_return = step(45, "revenue"),
    restock_list = step(10, "best_sellers"),
    summary = step(15, "forecast", "tax_return", "restock_list"),
    publish = step(5, "summary"),
  }
end

local mailer = weir.spawn { function() receipts:work(handlers) end, name = "mailer" }
weir.all {
  { take_orders, name = "take orders" },
  { resize_photos, name = "resize photos" },
  { close_the_books, name = "close the books" },
}
while #payments + #receipts > 0 do
  weir.sleep "1s"
end
mailer:cancel()
