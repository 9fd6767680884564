-- What tests/cli/threads_test.lua calls in threads.
local weir = require "weir"

local threaded, calls = { error = error, sleep = weir.sleep, exit = os.exit }, 0

function threaded.echo(...) return ... end

function threaded.count()
  calls = calls + 1
  return calls
end

function threaded.spin()
  while true do
    weir.now() -- ThreadSanitizer holds signals back until a call such as this
  end
end

function threaded.hog()
  local kept = {}
  while true do
    kept = { kept, ("x"):rep(1000) }
  end
end

function threaded.closure() return print end

function threaded.time_out() weir.timeout("1ms", weir.sleep, 9) end

return threaded
