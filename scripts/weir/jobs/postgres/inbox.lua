-- What weir.push and weir.send have added in other programs' transactions, as requests to the rules.
local codec = require "weir.driver.codec"
local head = require "weir.jobs.head"
local limits = require "weir.jobs.rules.limits"
local weir = require "weir"

local inbox = {}

-- The first rows for a queue, as many as one request may have.
inbox.READ = ([[SELECT id, name, value, uniq, key, priority, is_event, job, job_uniq,
    extract(epoch FROM made + delay - clock_timestamp())::float8 AS delay,
    ('x' || substr(md5(id || ' ' || made), 1, 13))::bit(52)::bigint AS token
  FROM (SELECT *, sum(octet_length(value)) OVER (ORDER BY id) - octet_length(value) AS before
    FROM weir.inbox WHERE queue = $1 ORDER BY id LIMIT %d) first WHERE before < %d]]):format(
  limits.MAX_JOBS,
  limits.MAX_BYTES
)

inbox.REMOVE = "DELETE FROM weir.inbox WHERE queue = $1 AND id = ANY ($2::bigint[])"

---@param text string
---@return string
local function seal_arguments(text) return codec.seal("argument", table.unpack(weir.json.decode(text))) end

---@param text string
---@return string
local function seal_value(text) return codec.seal("value", weir.json.decode(text)) end

---JSON that PostgreSQL takes and weir does not, such as one that is nested too deep, gives a job that fails.
---@param seal fun(text: string): string
---@param text string
---@return string
local function bytes_of(seal, text)
  local ok, bytes = pcall(seal, text)
  if not ok and bytes == "not enough memory" then error(bytes, 0) end
  return ok and bytes or ""
end

---@param queue string
---@param row table
---@return weir.StoreRequest
function inbox.as_request(queue, row)
  if row.is_event then
    local value = bytes_of(seal_value, row.value)
    return {
      op = "send",
      queue = queue,
      id = row.job,
      job = row.job_uniq,
      name = row.name,
      value = value,
      unique = row.uniq,
    }
  end
  local job = { id = row.id, arguments = bytes_of(seal_arguments, row.value), delay = row.delay }
  job.unique, job.key, job.priority = row.uniq, row.key, row.priority
  local job_head = head.pack(row.name, codec.seal("job", { row.name }), 1)
  return { op = "push", queue = queue, jobs = { job }, head = job_head, token = row.token, past_capacity = true }
end

return inbox
