-- Which jobs a worker gets next.
local Line = require "weir.jobs.sqlite.line"
local rules = require "weir.jobs.rules"

local DUE = Line.ROW .. "INDEXED BY by_time WHERE queue = ? AND state = 'delayed' AND at <= ? ORDER BY at LIMIT ?"

local FIRST = [[SELECT id, key, losses, name, plan, step, iif(length(arguments) <= ?3, arguments, NULL), failures
  FROM jobs INDEXED BY by_turn WHERE queue = ?1 AND state = 'ready' AND losses < ?2 ORDER BY rank, turn LIMIT 1]]

---Lines up what has come due. Returns when more will.
---@param line weir.Line
---@return number
local function ripen(line)
  local db = line.db
  for _, job in ipairs(db:rows(DUE, line.id, line.now, rules.MOST_AT_ONCE)) do
    line:send_to_back(job)
  end
  local freed =
    db:rows("SELECT key FROM holds WHERE queue = ? AND ends <= ? LIMIT ?", line.id, line.now, rules.MOST_AT_ONCE)
  for _, hold in ipairs(freed) do
    db:change("DELETE FROM holds WHERE queue = ? AND key = ?", line.id, hold.key)
    line:lift(hold.key)
  end
  local due = db:first("SELECT min(at) FROM jobs WHERE queue = ? AND state = 'delayed' AND at NOT NULL", line.id)
  return math.min(due or math.huge, db:first("SELECT min(ends) FROM holds WHERE queue = ?", line.id) or math.huge)
end

---@param line weir.Line
---@param key string
---@return boolean
local function is_blocked(line, key)
  if line.db:first("SELECT 1 FROM holds WHERE queue = ? AND key = ?", line.id, key) then return true end
  local sql = "SELECT count(*) FROM jobs INDEXED BY by_busy_key WHERE queue = ? AND key = ? AND worker NOT NULL"
  return line.key_limit < math.huge and line.db:first(sql, line.id, key) >= line.key_limit
end

---@param line weir.Line
---@param worker integer
---@return boolean
local function holds_suspect(line, worker)
  return line.db:first("SELECT 1 FROM jobs WHERE worker = ? AND losses >= ?", worker, rules.SUSPECT_LOSSES) ~= nil
end

---@param line weir.Line
local function spend_token(line)
  if line.rate == math.huge then return end
  local was_idle = line.now - line.next_start > rules.CATCH_UP
  line.next_start = (was_idle and line.now or line.next_start) + 1 / line.rate
end

---@param line weir.Line
---@param worker integer
---@param most integer
---@return weir.ClaimedJob[] jobs
---@return number due when time alone may let it claim more
local function claim(line, worker, most)
  local db, jobs, bytes, too_many_losses = line.db, {}, 0, math.huge
  local due = ripen(line)
  for _ = 1, rules.MOST_AT_ONCE do
    if #jobs >= most or line.paused == 1 or line.running >= line.slots then return jobs, due end
    local id, key, losses, name, plan, step, arguments, failures =
      db:first(FIRST, line.id, too_many_losses, rules.SMALL)
    if not id then return jobs, due end
    local opens = math.max(line.next_start, line.held_until)
    if opens > line.now then return jobs, math.min(due, opens) end
    if losses >= rules.SUSPECT_LOSSES and holds_suspect(line, worker) then
      too_many_losses = rules.SUSPECT_LOSSES
    elseif key and is_blocked(line, key) then
      db:change("UPDATE jobs SET state = 'parked' WHERE id = ?", id)
    else
      db:change("UPDATE jobs SET state = 'running', worker = ?, attempts = attempts + 1 WHERE id = ?", worker, id)
      line.waiting, line.running = line.waiting - 1, line.running + 1
      line:lift(key)
      spend_token(line)
      jobs[#jobs + 1] =
        { id = id, name = name, key = key, plan = plan, step = step, arguments = arguments, failures = failures }
      bytes = bytes + #(arguments or "")
      if bytes >= rules.MOST_BYTES_AT_ONCE then break end
    end
  end
  return jobs, line.now
end

return claim
