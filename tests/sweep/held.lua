-- Results that are held for what their work has pushed, batched and written, in a queue with a quota.
local weir = require "weir"

local directory = weir.fs.tempdir()
weir.resume(directory .. "/resume.db")

local out <close> = assert(io.open(directory .. "/out", "a"))
local batch <close> = weir.batch(function(items) out:write(assert(items[1])) end, { size = 2 })

require "support.sweep"(function(q)
  local function page(n)
    out:write(n)
    if n > 1 then batch:add(n) end
    if n < 3 then q:push({ page, record = "page", version = 1 }, n + 1) end
  end
  q:push({ page, record = "page", version = 1 }, 1)
  q:wait()
  batch:close()
end)
