---Ends a worker's lease, and has the store take back its jobs.
return function(client, queue, worker)
  client:call("renew", queue, { worker = worker, lease = 0 })
  client:call("stats", queue)
end
