-- Orders as workflows: payment, approval of large orders, shipping beside mail, and a refund if anything goes wrong.
-- docs/workflows.md builds it step by step, and shop_test.lua runs a month of it in a moment.
--   weir examples/shop.lua shop.db work &
--   weir examples/shop.lua shop.db order 42 1500
--   weir examples/shop.lua shop.db send 42 approval
--   weir examples/shop.lua shop.db send 42 delivered
--   weir jobs shop.db show 1
local weir = require "weir"

---@class ShopServices
---@field charge fun(amount: number, idempotency_key: string): string
---@field refund fun(payment: string)
---@field print_label fun(parcel: string): string
---@field ship fun(labels: string[])
---@field mail fun(number: string)

---@param orders weir.StoredQueue
---@param services ShopServices
---@return table<string, function> handlers
local function new_handlers(orders, services)
  ---@async
  local function order(details)
    local job = assert(weir.jobs.current())
    local payment = weir.step("charge", services.charge, details.amount, job.token)
    job:undo({ "refund", retry = 20 }, payment)

    if details.amount >= 1000 and not job:receive("approval", "3d") then
      error { message = "nobody approved it", retryable = false }
    end

    local labels = job:map(orders, details.parcels, "label")
    weir.all {
      function() weir.step("ship", services.ship, labels) end, ---@diagnostic disable-line: await-in-sync
      function() weir.step("mail", services.mail, details.number) end, ---@diagnostic disable-line: await-in-sync
    }

    if not job:receive("delivered", "30d") then error { message = "lost in the post", retryable = false } end
    return payment
  end
  return { order = order, refund = services.refund, label = services.print_label }
end

local path, command, number, word = ...
if path == "shop" then return new_handlers end -- it has been required

local store <close> = weir.jobs.open(path or "shop.db")
local orders = store:queue("orders", { retry = 5 })

if command == "work" then
  orders:work(new_handlers(orders, {
    charge = function(amount, key)
      weir.log.info("charged", { amount = amount })
      return "payment " .. key
    end,
    refund = function(payment) weir.log.info("refunded", { payment = payment }) end,
    print_label = function(parcel) return "label for " .. parcel end,
    ship = function(labels) weir.log.info("shipped", { parcels = #labels }) end,
    mail = function(order) weir.log.info("mailed", { order = order }) end,
  }))
elseif command == "order" and tonumber(word) then
  local details = { number = number, amount = tonumber(word), parcels = { "books", "tea" } }
  print(orders:push({ "order", unique = number }, details))
elseif command == "send" and word then
  local task = orders:find(number)
  print(task and task:send(word, true) and "sent" or "there is no such open order")
else
  io.stderr:write "usage: weir shop.lua STORE work | STORE order NUMBER AMOUNT | STORE send NUMBER EVENT\n"
  os.exit(2)
end
