-- Numbers that every kind of store goes by.
return {
  -- A job whose worker has died this often is a suspect. A worker holds one at a time, so that a job which kills its
  -- worker does not take its neighbours down with it.
  SUSPECT_LOSSES = 2,
  MOST_LOSSES = 5,

  -- Seconds of lateness that a rate makes up for.
  CATCH_UP = 0.01,

  -- Bytes. A larger job's values travel only when they are asked for, and alone, so that it can run nothing else out of
  -- memory.
  SMALL = 16 << 10,

  -- In one step of a store, which every other process has to wait for.
  MOST_AT_ONCE = 1000,
  MOST_BYTES_AT_ONCE = 4 << 20,
}
