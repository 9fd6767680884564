-- A job as the bytes of its record: a header, and then its arguments if they are small.
--
-- The header has the turn less the id, and the size only of large arguments. So it is the same for the jobs of a run,
-- and is packed and unpacked once for all of them.
local limits = require "weir.jobs.rules.limits"

local pack, unpack_fields, find, sub = struct.pack, struct.unpack, string.find, string.sub

-- stylua: ignore
local STATES = {
  "ready", "parked", "delayed", "running", "cancelling", "done", "failed", "cancelled", "blocked", "suspended",
}
-- stylua: ignore
local NUMBERS = {
  ready = 1, parked = 2, delayed = 3, running = 4, cancelling = 5, done = 6, failed = 7, cancelled = 8, blocked = 9,
  suspended = 10,
}

local HEADER, RECORD = "<Bdddddddi4I4I4I2sI4c0I4c0", "<Bdddddddi4I4I4I2sI4c0I4c0c0"

-- The record of a job that is in a run says so by a worker that no running job has. That is also the job's `was`.
local records = { IN_RUN = "-" }

---The fields that few jobs have, or nil if it has none.
---@param job weir.JobRow
---@return table?
function records.rest_of(job)
  if not (job.key or job.unique or job.lane or job.has_details) then return nil end
  -- stylua: ignore
  return {
    key = job.key, unique = job.unique, lane = job.lane, holds_key = job.holds_key, key_rank = job.key_rank,
    fair_turn = job.fair_turn, continues = job.continues, has_details = job.has_details,
  }
end

---@param job weir.JobRow
---@param fields? table from `rest_of`
---@param arguments? string to put in place of its own
---@return string
function records.pack(job, fields, arguments)
  local head, rest, is_small = job.head, fields and cmsgpack.pack(fields) or "", job.size <= limits.SMALL
  -- stylua: ignore
  return pack(
    RECORD, NUMBERS[job.state], job.token, job.rank, job.turn - job.id, job.pushed, job.since, job.at or -1,
    is_small and 0 or job.size, job.priority, job.attempts, job.failures, job.losses, job.worker or "", #head, head,
    #rest, rest, arguments or is_small and job.arguments or ""
  )
end

local packed = {}

---For a job that is in a run, or has just been started from one.
---@param job weir.JobRow
---@return string
function records.pack_plain(job)
  local offset = job.turn - job.id
  if job.token ~= packed.token or job.worker ~= packed.worker or offset ~= packed.offset then
    packed = { token = job.token, worker = job.worker, offset = offset, header = records.pack(job, nil, "") }
  end
  return packed.header .. job.arguments
end

-- The header that was last unpacked. `header` is its bytes, once a second record has had its token.
local header, number, token, rank, offset, pushed, since, at, size, priority, attempts, failures, losses, worker, head
local packed_rest, arguments_start

---@param bytes string
local function unpack_header(bytes)
  local former_token = token
  -- stylua: ignore
  number, token, rank, offset, pushed, since, at, size, priority, attempts, failures, losses, worker, head, packed_rest,
    arguments_start = unpack_fields(HEADER, bytes)
  header = token == former_token and sub(bytes, 1, arguments_start - 1)
end

---The job also has `field`, its id as text, and in those that begin with `was` what the indexes know it by.
---@param field string
---@param id integer
---@param bytes string
---@return weir.JobRow
function records.unpack(field, id, bytes)
  if not header or find(bytes, header, 1, true) ~= 1 then unpack_header(bytes) end
  local state, arguments = STATES[number], size == 0 and sub(bytes, arguments_start) or nil
  -- stylua: ignore
  local job = {
    id = id, field = field, token = token, state = state, rank = rank, turn = id + offset, pushed = pushed,
    since = since, size = arguments and #arguments or size, priority = priority, attempts = attempts,
    failures = failures, losses = losses, head = head, arguments = arguments, was = state, was_turn = id + offset,
  }
  if at >= 0 then job.at = at end
  if worker == records.IN_RUN then
    job.was = worker
  elseif worker ~= "" then
    job.worker, job.was_worker = worker, worker
  end
  if packed_rest == "" then return job end
  local rest = cmsgpack.unpack(packed_rest)
  for name, value in pairs(rest) do
    job[name] = value
  end
  job.was_with = rest
  return job
end

return records
