-- One queue during one transaction: its counts, and the moves of its jobs from state to state.
--
-- Of the waiting jobs of a key only the first is 'ready', and only while the key may start one; the others are
-- 'parked'. So a claim never has to pass over a blocked key's backlog.

---What a move needs to know of a job.
---@class weir.JobRow
---@field id integer
---@field state string
---@field key? string
---@field size integer

---@class weir.Line: weir.StoredStats
---@field db weir.Connection
---@field now number
---@field clock number real time, for leases
---@field id integer
---@field slots number
---@field rate number
---@field key_limit number
---@field capacity number
---@field keep number
---@field paused integer
---@field next_start number
---@field held_until number
---@field last_turn integer
---@field tidied? boolean
---@field private saved table
local Line = {}
Line.__index = Line

Line.ROW = "SELECT id, state, key, length(arguments) AS size, losses FROM jobs "

Line.PUBLIC_STATES = {
  ready = "waiting",
  parked = "waiting",
  delayed = "waiting",
  running = "running",
  cancelling = "running",
  done = "done",
  failed = "failed",
  cancelled = "cancelled",
}

-- stylua: ignore
local CHANGING = {
  "slots", "rate", "key_limit", "capacity", "keep", "paused", "next_start", "held_until", "last_turn",
  "waiting", "running", "done", "failed", "cancelled", "retried", "bytes",
}
local SAVE = ("UPDATE queues SET %s = ? WHERE id = ?"):format(table.concat(CHANGING, " = ?, "))

---@param db weir.Connection
---@param name string
---@param now number
---@param clock number
---@return weir.Line
function Line.load(db, name, now, clock)
  local saved = db:rows("SELECT * FROM queues WHERE name = ?", name)[1]
    or db:rows("INSERT INTO queues (name) VALUES (?) RETURNING *", name)[1]
  local self = { db = db, now = now, clock = clock, id = saved.id, saved = saved }
  for _, column in ipairs(CHANGING) do
    self[column] = saved[column]
  end
  return setmetatable(self, Line)
end

---Writes nothing if nothing has changed, as in an idle worker's look.
function Line:save()
  local values, changed = {}, false
  for i, column in ipairs(CHANGING) do
    values[i], changed = self[column], changed or self[column] ~= self.saved[column]
  end
  values[#values + 1] = self.id
  if changed then self.db:change(SAVE, table.unpack(values)) end
end

---@param job weir.JobRow
---@param state string
function Line:count_move(job, state)
  local from, to = Line.PUBLIC_STATES[job.state], Line.PUBLIC_STATES[state]
  if from ~= to then
    self[from], self[to] = self[from] - 1, self[to] + 1
  end
end

---@return integer
function Line:next_turn()
  self.last_turn = self.last_turn + 1
  return self.last_turn
end

---Makes the first waiting job of the key ready. A claim parks it again if the key turns out to be blocked.
---@param key? string
function Line:lift(key)
  if not key then return end
  local id, state = self.db:first(
    [[SELECT id, state FROM jobs INDEXED BY by_key
      WHERE queue = ? AND key = ? AND state IN ('ready', 'parked') ORDER BY rank, turn LIMIT 1]],
    self.id,
    key
  )
  if state == "parked" then self.db:change("UPDATE jobs SET state = 'ready' WHERE id = ?", id) end
end

---@param key? string
---@param delay? number
---@return string state
---@return number? at
function Line:waiting_state(key, delay)
  if delay and delay > 0 then return "delayed", self.now + delay end
  return key and "parked" or "ready", nil
end

---Puts a job back in its old place.
---@param job weir.JobRow
---@param delay? number
function Line:put_back(job, delay)
  local state, at = self:waiting_state(job.key, delay)
  self.db:change("UPDATE jobs SET state = ?, at = ?, worker = NULL WHERE id = ?", state, at, job.id)
  self:count_move(job, state)
  self:lift(job.key)
end

---Puts a job at the back of its priority's line. An unshifted one has its own priority again.
---@param job weir.JobRow
---@param delay? number
function Line:send_to_back(job, delay)
  self.db:change("UPDATE jobs SET rank = -priority, turn = ? WHERE id = ?", self:next_turn(), job.id)
  self:put_back(job, delay)
end

---@param job weir.JobRow
---@param state "done"|"failed"|"cancelled"
---@param outcome? string
function Line:finish(job, state, outcome)
  if self.keep == 0 then
    self.db:change("DELETE FROM jobs WHERE id = ?", job.id)
  else
    local sql = "UPDATE jobs SET state = ?, at = ?, worker = NULL, outcome = CAST(? AS BLOB) WHERE id = ?"
    self.db:change(sql, state, self.now, outcome, job.id)
  end
  self:count_move(job, state)
  self.bytes = self.bytes - job.size
  self:lift(job.key)
end

---@param state string
---@param ended_by number
---@param most integer
---@return integer removed
function Line:remove_ended(state, ended_by, most)
  local sql = [[DELETE FROM jobs WHERE id IN
    (SELECT id FROM jobs INDEXED BY by_time WHERE queue = ? AND state = ? AND at <= ? LIMIT ?)]]
  return (self.db:change(sql, self.id, state, ended_by, most))
end

return Line
