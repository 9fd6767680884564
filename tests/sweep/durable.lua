local weir = require "weir"

weir.resume(weir.fs.tempdir() .. "/resume.db")

local function work(n)
  weir.defer(os.clock)
  return weir.step("inner", { function() return { n } end, version = 1 })[1]
end

-- The comparison of code is Lua alone, and makes too many allocations to fail each in turn. A version turns it off.
require "support.sweep"(function(q)
  for _ = 1, 2 do
    assert(q:push({ work, record = "outer", version = 1, retry = 1 }, 7):await() == 7)
  end
end)
