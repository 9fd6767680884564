-- A job as the bytes of its record. docs/formats.md has the layout.
local limits = require "weir.jobs.rules.limits"

local pack, unpack_fields = struct.pack, struct.unpack

-- stylua: ignore
local STATES = {
  "ready", "parked", "delayed", "running", "cancelling", "done", "failed", "cancelled", "blocked", "suspended",
}
-- stylua: ignore
local NUMBERS = {
  ready = 1, parked = 2, delayed = 3, running = 4, cancelling = 5, done = 6, failed = 7, cancelled = 8, blocked = 9,
  suspended = 10,
}

local LAYOUT = "<Bdddddddi4I4I4I2sI4c0I4c0I4c0"

local records = {}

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
---@return string
function records.pack(job)
  local fields, head = records.rest_of(job), job.head
  local rest, arguments = fields and cmsgpack.pack(fields) or "", job.size <= limits.SMALL and job.arguments or ""
  -- stylua: ignore
  return pack(
    LAYOUT, NUMBERS[job.state], job.token, job.rank, job.turn, job.pushed, job.since, job.at or -1, job.size,
    job.priority, job.attempts, job.failures, job.losses, job.worker or "", #head, head, #arguments, arguments,
    #rest, rest
  )
end

---The job also has `field`, its id as text, and in those that begin with `was` what the indexes know it by.
---@param field string
---@param id integer
---@param bytes string
---@return weir.JobRow
function records.unpack(field, id, bytes)
  -- stylua: ignore
  local number, token, rank, turn, pushed, since, at, size, priority, attempts, failures, losses, worker, head,
    arguments, rest = unpack_fields(LAYOUT, bytes)
  local state = STATES[number]
  worker = worker ~= "" and worker or nil
  -- stylua: ignore
  local job = {
    id = id, field = field, token = token, state = state, rank = rank, turn = turn, pushed = pushed, since = since,
    at = at >= 0 and at or nil, size = size, priority = priority, attempts = attempts, failures = failures,
    losses = losses, worker = worker, head = head, arguments = size <= limits.SMALL and arguments or nil,
    was = state, was_turn = turn, was_worker = worker,
  }
  if rest == "" then return job end
  rest = cmsgpack.unpack(rest)
  for name, value in pairs(rest) do
    job[name] = value
  end
  job.was_with = rest
  return job
end

return records
