-- Opening a job store in a test, and in a script that it starts.
local weir = require "weir"

local stores = {}

---The store is closed at the end of the test.
function stores.open(url)
  local store = weir.jobs.open(url)
  weir.defer(function() store:close() end)
  return store
end

---The beginning of a script that has the store as `store`, and its queue "q" as `q`.
function stores.opening(url)
  return ("io.stdout:setvbuf 'line' local store <close> = weir.jobs.open %q local q = store:queue 'q' "):format(url)
end

return stores
