-- What must hold of a store in memory between any two transactions, as long as its queues' settings stay.
local suite = require "support.suite"

local PUBLIC_STATES = suite.private("weir.jobs.rules.transitions").PUBLIC_STATES

local function check(holds, format, ...)
  if not holds then error(format:format(...), 2) end
end

local function add(counts, name, amount) counts[name] = (counts[name] or 0) + (amount or 1) end

local function check_counts(queue)
  local state, counts, lanes =
    queue.state, { waiting = 0, running = 0, bytes = 0, delayed = 0, blocked = 0, suspended = 0 }, {}
  for _, job in pairs(queue.jobs) do
    local public = PUBLIC_STATES[job.state]
    if counts[public] then
      add(counts, public)
      add(counts, "bytes", job.size)
    end
    if public ~= job.state and counts[job.state] then add(counts, job.state) end
    if job.lane and job.state == "ready" then add(lanes, job.lane) end
  end
  for name, count in pairs(counts) do
    check((state[name] or 0) == count, "%s is %s, not %s", name, state[name], count)
  end
  for _, some in ipairs { lanes, state.lanes } do
    for lane in pairs(some) do
      check(lanes[lane] == state.lanes[lane], "the count of lane %s is off", lane)
    end
  end
  check(state.running <= state.limit, "%d jobs run", state.running)
end

local function check_job(queue, job)
  local state, leases = queue.state, queue.timers.lease or {}
  check((job.worker ~= nil) == (PUBLIC_STATES[job.state] == "running"), "job %d is %s", job.id, job.state)
  check(not job.worker or leases[job.worker] >= state.next_expiry, "job %d has no lease that can run out", job.id)
  check(
    PUBLIC_STATES[job.state] ~= "waiting" or not job.at or job.at >= state.next_due,
    "job %d would be due unnoticed",
    job.id
  )
  check(job.id <= queue.last_id, "the id of job %d would be given out again", job.id)
end

local function check_keys(queue)
  local holders, running, has_ready, has_parked = {}, {}, {}, {}
  for _, job in pairs(queue.jobs) do
    if job.holds_key then add(holders, job.key) end
    if job.key and job.worker then add(running, job.key) end
    if job.key and job.state == "ready" then has_ready[job.key] = true end
    if job.state == "parked" then has_parked[job.key] = true end
  end
  for key, count in pairs(running) do
    check(count <= queue.state.key_limit, "%d jobs run with the key %s", count, key)
  end
  for key in pairs(has_parked) do
    local is_blocked = (holders[key] or 0) >= queue.state.key_limit or (queue.timers.hold or {})[key]
    check(has_ready[key] or is_blocked, "the key %s is parked for no reason", key)
  end
end

return function(data)
  for _, queue in pairs(data.queues) do
    check_counts(queue)
    check_keys(queue)
    for _, job in pairs(queue.jobs) do
      check_job(queue, job)
    end
  end
end
