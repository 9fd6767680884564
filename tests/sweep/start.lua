-- From the first allocation of the Lua state on.
-- luacheck: read globals stop_failing
local weir = require "weir"

assert(weir.push(math.max, 1, 2):await() == 2)
stop_failing()
