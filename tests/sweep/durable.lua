local weir = require "weir"

weir.resume(weir.fs.tempdir() .. "/resume.db")

local function work(n)
  weir.defer(os.clock)
  return weir.step("inner", function() return { n } end)[1]
end

require "support.sweep"(function(q)
  for _ = 1, 2 do
    assert(q:push({ work, record = "outer", retry = 1 }, 7):await() == 7)
  end
end)
