-- Runs a batch of requests in one transaction of a store.
--
-- A client that has lost an answer asks again, not knowing whether it was heard. So the replies to its last batch are
-- remembered, and a batch that a later one has overtaken does nothing.
local limits = require "weir.jobs.rules.limits"

-- Where each operation is. In Redis every module costs time in each run, so they are required when they are needed.
-- stylua: ignore
local HOMES = {
  push = "push", claim = "claim",
  register = "leases", renew = "leases", deregister = "leases", advance = "leases",
  stats = "reads", get = "reads", inspect = "reads", list = "reads", poll = "reads",
  record = "history", receive = "history", progress = "history", history = "history", large_value = "history",
  push_children = "children", send = "suspension", schedule = "schedules", tick = "schedules",
  define = "control", pause = "control", cancel = "control", retry = "control", purge = "control", drop = "control",
}

-- To repeat these is harmless, so their replies need not be remembered.
local READS = { stats = true, get = true, inspect = true, list = true, poll = true, history = true, large_value = true }

local NONE = math.huge

-- A queue's state has these fields only once they have changed.
-- stylua: ignore
local DEFAULTS = { __index = {
  key_rate = NONE, timeout = NONE, next_tick = NONE, last_cost = 1, delayed = 0, blocked = 0, suspended = 0,
  last_chore = 0, done_chores = 0,
} }

---@return weir.QueueRow
local function new_state()
  -- stylua: ignore
  return {
    limit = NONE, rate = NONE, key_limit = NONE, capacity = NONE, keep = 604800, paused = false,
    waiting = 0, running = 0, done = 0, failed = 0, cancelled = 0, retried = 0, bytes = 0, ends = 0, lanes = {},
    next_start = 0, held_until = 0, last_turn = 0, last_end = 0, next_due = NONE, next_expiry = NONE, first_end = NONE,
    lease_time = 0,
  }
end

---Leases have a clock of their own. It leaves out the time in which the store was held up, since nobody could renew a
---lease then. A step of the store's clock looks the same, and one backwards counts as no time.
---@param q weir.QueueContext
---@param clock number
---@param stall? { from: number, to: number }
local function set_clock(q, clock, stall)
  local state = q.state
  local last = state.last_clock or clock
  local lost = stall and math.min(stall.to, clock) - math.max(stall.from, last) - limits.STALL or 0
  q.clock = state.lease_time + math.max(clock - last - math.max(lost, 0), 0)
  q.is_changed = q.is_changed or lost > 0 or clock < last or not state.last_clock
  state.lease_time, state.last_clock = q.clock, clock
end

---@param storage weir.Storage
---@param batch weir.StoreBatch
---@param shared weir.BatchContext
---@param name string
---@param stall? { from: number, to: number }
---@return weir.QueueContext
local function open(storage, batch, shared, name, stall)
  local tx = storage.open(name)
  local stored, memo = tx.load_queue(), batch.memos and batch.memos[name]
  local state = setmetatable(stored or new_state(), DEFAULTS)
  -- stylua: ignore
  local q = {
    name = name, batch = shared, tx = tx, state = state, now = batch.now or storage.now, clock = 0, change = {},
    is_virtual = batch.now ~= nil, is_full = storage.is_full, was_waiting = state.waiting - state.suspended,
  }
  q.is_dropped = batch.makes_no_queue and not stored
  set_clock(q, storage.clock, stall)
  if memo and (not stored or memo.last_id > tx.last_id()) then
    require("weir.jobs.rules.control").restore(q, memo, not stored)
  end
  return q
end

---@param q weir.QueueContext
local function tidy(q)
  local state = q.state
  q.is_tidy = true
  if state.next_expiry <= q.clock then require("weir.jobs.rules.timers").reap(q) end
  local ended_by = state.keep == 0 and NONE or q.now - state.keep
  if state.first_end <= ended_by and state.first_end < NONE then
    require("weir.jobs.rules.timers").expire(q, ended_by)
  end
end

---@param q weir.QueueContext
---@return weir.QueueChange?
local function close(q)
  local state, change = q.state, q.change
  if q.is_dropped and state.waiting == 0 then
    q.tx.remove_queue()
  elseif q.is_changed then
    q.tx.save_queue(state)
  end
  local is_open = state.waiting > 0 and state.running < state.limit and not state.paused
  if is_open and (q.has_news or change.ended and state.limit < NONE) then change.work = true end
  if change.ended and state.running == 0 and (state.waiting == 0 or next(state.lanes)) then change.empty = true end
  if state.capacity < NONE and state.waiting - state.suspended < q.was_waiting then change.room = true end
  if state.done_chores < state.last_chore then change.chores = true end
  return next(change) and change
end

---@param storage weir.Storage
---@param batch weir.StoreBatch
---@param stall? { from: number, to: number }
---@return weir.BatchContext
local function new_context(storage, batch, stall)
  local by_name, queues = {}, {}
  local shared = { queues = queues, chores_left = limits.MAX_JOBS }
  function shared.open(name)
    if not by_name[name] then
      by_name[name] = open(storage, batch, shared, name, stall)
      queues[#queues + 1] = by_name[name]
    end
    return by_name[name]
  end
  function shared.do_chores()
    local position = 1
    while queues[position] and shared.chores_left > 0 do
      local q = queues[position]
      local has_chores = q.state.done_chores < q.state.last_chore
      if has_chores then require "weir.jobs.rules.chores"(q) end
      position = has_chores and 1 or position + 1 -- they may have made others, in any queue
    end
  end
  return shared
end

---Nothing for a batch that has been overtaken.
---@param storage weir.Storage
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
local function apply(storage, batch)
  local clock, stall, known = storage.clock, batch.stall, nil
  if batch.asked_at and clock - batch.asked_at > limits.STALL then stall = { from = batch.asked_at, to = clock } end
  if batch.client then
    local number
    number, known = storage.recall(batch.client, batch.repeats)
    if number and number >= batch.number then return nil end
  end
  local shared, replies, changes, to_remember = new_context(storage, batch, stall), {}, {}, nil
  -- All are opened first, since Redis cannot take back what it has written before an error.
  for _, request in ipairs(batch.requests) do
    if request.queue then shared.open(request.queue) end
  end
  for position, request in ipairs(batch.requests) do
    local op, q = request.op, request.queue and shared.open(request.queue)
    local reply = known and known[request.serial] ---@type any
    if not q then
      reply = storage.names()
    elseif reply == nil then
      -- A renewal is in time as long as nobody has acted on its absence, and new settings decide what is kept.
      if not q.is_tidy and op ~= "renew" and op ~= "define" then tidy(q) end
      reply = require("weir.jobs.rules." .. HOMES[op])[op](q, request)
      shared.do_chores()
    end
    if batch.client and q and not READS[op] then
      to_remember = to_remember or {}
      to_remember[request.serial] = reply
    end
    replies[position] = reply
  end
  for _, q in ipairs(shared.queues) do
    changes[q.name] = close(q)
  end
  if to_remember then storage.remember(batch.client, batch.number, to_remember) end
  return { replies = replies, changes = changes, clock = clock, stall = stall }
end

return { apply = apply, READS = READS }
