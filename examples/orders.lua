-- Keeps each customer's orders in a file, in the order that they were sent. Start several readers, and kill them as
-- you like.
--   weir examples/orders.lua 127.0.0.1:9092 send ada tea cake
--   weir examples/orders.lua 127.0.0.1:9092 read ledger
local weir = require "weir"

local servers, role = ...
if not ((role == "send" or role == "read") and arg[3]) then
  io.stderr:write "usage: weir orders.lua SERVERS send CUSTOMER ITEM... | SERVERS read DIRECTORY\n"
  os.exit(2)
end

local config = { ["bootstrap.servers"] = servers, ["group.id"] = "ledger", dead_letter = "orders.failed" }

if role == "send" then
  local producer <close> = weir.kafka.producer(config)
  for i = 4, #arg do
    producer:send("orders", arg[i], arg[3])
  end
  return
end

-- A message can come twice, so its file is named after its offset.
local function record(order)
  local customer = assert(order.key and order.key:match "^%w+$", "no such customer")
  local directory = ("%s/%s"):format(arg[3], customer)
  weir.fs.mkdir(directory)
  weir.fs.write(("%s/%012d"):format(directory, order.offset), order.value)
  print(("%s: %s"):format(customer, order.value))
end

weir.kafka.consume(config, "orders", weir.queue { limit = 8, retry = 3, timeout = "30s" }, record)
