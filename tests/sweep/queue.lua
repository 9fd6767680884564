local weir = require "weir"

require "support.sweep"(function(q)
  q:on("retry", weir.yield)
  q:on("failed", function(_, err) return err == "expected" end)
  local function flaky(n)
    weir.defer(weir.yield)
    if weir.current().attempts == 1 then error { retry_after = n } end
    return n, n, n
  end
  local function parent() return q:push(weir.sleep, 1):await() end
  local first = q:push({ flaky, retry = { retries = 1 }, key = "a", timeout = 5 }, 1)
  for i = 1, 6 do
    q:push({ parent, key = i % 2 == 0 and "a" or "b" }, "text")
  end
  local failing = q:unshift { function() error("expected", 0) end, name = "failing" }
  q:push({ weir.yield, needs = { first, failing } }):result()
  q:push({ weir.sleep, deadline = 1 }, 2):result()
  pcall(weir.timeout, 1, weir.shield, coroutine.wrap(weir.sleep), 2)
  q:push(weir.sleep, 9):cancel()
  weir.dump()
  q:wait()
end)
