local weir = require "weir"

assert(weir.all and weir.channel and weir.semaphore)

require "support.sweep"(function()
  local channel, semaphore = weir.channel(40), weir.semaphore(1)
  local function produce()
    local _ <close> = semaphore:acquire()
    for i = 1, 50 do
      channel:send(i)
    end
  end
  local function consume()
    for i = 0, 99 do
      local value = channel:receive()
      if value ~= i % 50 + 1 then os.exit(3) end
    end
  end
  local ok, err = pcall(weir.all, { produce, produce, consume })
  channel:close(err)
  semaphore:acquire() -- a permit that is lost would make this a deadlock
  if not ok then error(err, 0) end
end, { only_memory = true })
