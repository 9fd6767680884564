-- Closes a stream whose opening fails before an iterator owns it.
local Guard = {}

function Guard:__close()
  if self.stream then self.stream.close() end
end

---A value for <close>. Clear its field `stream` to keep the stream open.
---@param stream weir.InputStream
---@return { stream: weir.InputStream? }
return function(stream) return setmetatable({ stream = stream }, Guard) end
