local lu = require "luaunit"

---Ends a worker's lease, and returns once the store has taken back its jobs. A store that the machine has held up spares
---such leases for a moment of real time, which a virtual clock cannot sleep through.
return function(link, queue, worker)
  local began = os.time()
  while link:call("renew", queue, worker, 0) do
    lu.assertTrue(os.time() - began < 60, "the store keeps a worker whose lease is over")
    link:call("stats", queue)
  end
end
