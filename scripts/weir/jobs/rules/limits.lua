-- The numbers that stored jobs go by.
--
-- The files in this folder are the rules of stored jobs. They run where the transaction is, in Redis too, so they keep
-- to the Lua that 5.1 and 5.4 share.
return {
  -- A job whose worker has died this often is kept apart from others like it, so that one which kills its worker does
  -- not take its neighbours down with it. It is cleared once it has run for that many leases.
  SUSPECT_LOSSES = 2,
  CLEARING_LEASES = 3,
  MAX_LOSSES = 5,

  -- Seconds of lateness that a rate makes up for.
  CATCH_UP = 0.01,

  -- Seconds. A store that takes longer to serve a batch has been held up, and nobody could renew a lease meanwhile.
  STALL = 0.1,

  -- Bytes. A larger job's values travel only when they are asked for, and alone, so that it can run nothing else out of
  -- memory.
  SMALL = 16384,

  -- Bytes. A larger result, or value in a workflow's history, travels only when it is asked for.
  SMALL_STEP = 1024,

  -- Places in the line of a key, before those of all priorities: of a workflow that holds the key, and, less the id of
  -- that workflow, of its descendants.
  HOLDER_RANK = -2 ^ 52,
  DESCENDANT_RANK = -2 ^ 50,

  -- The outcome of a job that is skipped is this, and then the outcome of the need that has failed.
  SKIPPED = "skipped:",

  -- In one request, which every other process has to wait for. Redis takes a megabyte however it is set up.
  MAX_JOBS = 1000,
  MAX_BYTES = 524288,
}
