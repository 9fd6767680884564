-- Twenty calls to a service that fails one time in three: five a second, with retries, and the results collected.
--   weir examples/flaky.lua
local weir = require "weir"

---@param n integer
---@return integer
local function call_service(n)
  weir.sleep "100ms"
  if math.random(3) == 1 then error("service unavailable", 0) end
  return n * n
end

local q <close> = weir.queue { limit = 3, rate = "5/s", retry = { retries = 3, delay = "200ms" } }
q:on("retry", function(task, err, pause) print(("%s: %s; again in %.2f s"):format(task.name, err, pause)) end)

local tasks = {}
for n = 1, 20 do
  tasks[n] = q:push({ call_service, name = "call " .. n }, n)
end

for _, task in ipairs(tasks) do
  local ok, value = task:result()
  print(("%s %s %s after %d attempts"):format(task.name, ok and "gave" or "failed with", value, task.attempts))
end
print(("%d calls in %.1f s"):format(#tasks + q:stats().retried, weir.now()))
