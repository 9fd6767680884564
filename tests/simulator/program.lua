-- A random program. It is made up as it runs, from math.random, so one seed is one program.
local language = require "simulator.language"
local pressure = require "simulator.pressure"
local weir = require "weir"

local random = math.random
local PERMITS, MAX_DEPTH, MAX_STEPS = 2, 4, 150

local function chance(percent) return random(100) <= percent end
local function pick(list) return list[random(math.max(#list, 1))] end
local function maybe(percent, value) return chance(percent) and value or nil end
local function short_delay() return random(0, 8) / 4 end -- few values, so that many things happen at one instant

local act

local function body(model, record, depth)
  return function()
    for _ = 1, random(0, 3) do
      act(model, record, depth + 1)
    end
    return true
  end
end

---A job, and the model's record of its task.
local function make_job(model, queue, depth)
  local job = {
    slots = maybe(15, random(3)),
    key = maybe(50, random(3)),
    cost = maybe(20, random(0, 3)),
    priority = maybe(20, random(-1, 1)),
    bytes = maybe(30, random(150)),
    timeout = maybe(20, short_delay()),
    deadline = maybe(10, 2 * short_delay()),
    delay = maybe(10, short_delay()),
    retry = maybe(25, { retries = random(2), delay = short_delay(), jitter = 0 }),
  }
  local record = model:add_record(queue, job)
  local needed = chance(10) and model:expose(pick(model.records).task)
  job.needs = needed and { needed } or nil
  record.needs, record.plain = job.needs, not (job.delay or job.needs or queue and queue.holds_back)
  job[1] = function()
    model:attempt_begins(record)
    weir.defer(function() record.inside = false end)
  end
  job[2] = body(model, record, depth)
  return job, record
end

local function enqueue(model, depth, method)
  local queue = pick(model.queues)
  local job, record = make_job(model, queue, depth)
  record.task = queue.handle[method](queue.handle, job)
  return record.task
end

---Calls `fn`, during which the task may lend its slots.
local function waiting_for_tasks(record, fn, ...)
  record.may_be_lending = (record.may_be_lending or 0) + 1
  local _ <close> = setmetatable({}, { __close = function() record.may_be_lending = record.may_be_lending - 1 end })
  return fn(...)
end

local function item_job(model, queue, depth)
  return function()
    local record = model:add_record(queue, {})
    model:expose(weir.current())
    model:attempt_begins(record)
    weir.defer(function() record.inside = false end)
    return body(model, record, depth)()
  end
end

---Runs `each` or `map` over enough items that records are reused. Only some of the items ask for their handle.
local function run_bulk(model, record, method)
  local queue, count, read, ran, handles = pick(model.queues), random(8), 0, {}, {}
  local options = { timeout = maybe(20, short_delay()), priority = maybe(20, function(item) return item % 2 end) }
  local function job(item)
    model:verify(not ran[item], "an item runs twice")
    ran[item] = true
    local own = model:add_record(queue, { key = options.key and options.key(item) })
    own.is_anonymous = chance(80)
    if not own.is_anonymous then
      local handle = model:expose(weir.current())
      model:verify(not handles[handle], "two items have one handle")
      handles[handle] = handle.id
    end
    model:attempt_begins(own)
    local _ <close> = setmetatable({}, { __close = function() own.inside = false end })
    if chance(30) then act(model, own, MAX_DEPTH) end
    return -item
  end
  local function source()
    if chance(20) then weir.sleep(short_delay()) end
    read = read + 1
    return read <= count and read or nil
  end
  options[1], options.key = job, maybe(30, function(item) return item % 3 > 0 and item % 3 or nil end)
  local items = chance(50) and source or table.move({ 1, 2, 3, 4, 5, 6, 7, 8 }, 1, count, 1, {})
  local result = waiting_for_tasks(record, queue.handle[method], queue.handle, items, options)
  model:verify(method == "map" or result == count, "each gives a wrong count")
  for item = 1, method == "map" and count or 0 do
    model:verify(result[item] == -item, "map gives a wrong result")
  end
  for handle, id in pairs(handles) do
    model:verify(handle.id == id, "a handle has become another task's")
  end
end

-- Each is (model, the record of the task that it runs for, depth). The first few never nest.
local LEAVES = 9
local ACTIONS = {
  function() weir.sleep(short_delay()) end,
  function() weir.sleep(short_delay()) end,
  weir.yield,
  function(_, record)
    if chance(70) then return end
    local retry_after = maybe(30, short_delay())
    local held_queue = retry_after and record.queue
    for _, other in ipairs(held_queue and held_queue.records or {}) do
      other.plain = false
    end
    if retry_after and record.queue then record.queue.holds_back = true end
    error { retry_after = retry_after, overload = chance(30) }
  end,
  function(model)
    local task = pick(model.records).task
    if task then task:cancel() end
  end,
  function(model)
    local queue = pick(model.queues)
    if chance(50) then
      queue.handle:limit(random(4))
    elseif chance(95) then
      queue.paused = chance(40)
      queue.handle[queue.paused and "pause" or "resume"](queue.handle)
    else
      queue.handle:cancel()
    end
  end,
  function(model)
    model.channel:send(true)
    model.sent = model.sent + 1
  end,
  function(model)
    -- Whatever is cancelled, the values come in order, and the end never looks clean.
    local channel, failure, last = weir.channel(random(0, 2)), {}, 0
    local function produce()
      for number = 1, 4 do
        weir.sleep(short_delay())
        channel:send(number)
      end
      channel:close(failure)
    end
    local function consume()
      local _, err = pcall(function()
        for number in channel do
          model:verify(number == last + 1, "a channel's values are out of order")
          last = number
        end
        model:verify(false, "a failed channel has ended cleanly")
      end)
      if err ~= failure then error(err, 0) end
      model:verify(last == 4, "a channel has failed before it was empty")
    end
    weir.all { produce, consume, consume }
  end,
  function(model)
    weir.timeout(short_delay(), model.channel.receive, model.channel)
    model.received = model.received + 1
  end,
  function(model)
    model.limiter:take()
    local item = random(1000)
    model:verify(model.batch(item) == item, "a batch gives another item's result")
  end,

  function(model, _, depth) enqueue(model, depth, pick { "push", "push", "unshift", "try_push" }) end,
  function(model, _, depth) enqueue(model, depth, "push") end,
  function(model, record, depth)
    local task = model:expose(enqueue(model, depth, "push"))
    waiting_for_tasks(record, task.await, task)
  end,
  function(model, record)
    local task = model:expose(pick(model.records).task)
    if task then waiting_for_tasks(record, task.result, task) end
  end,
  function(model, _, depth)
    local job, record = make_job(model, nil, depth)
    record.task = weir.spawn(job)
  end,
  function(model, record, depth) weir.timeout(short_delay(), body(model, record, depth)) end,
  function(model, record, depth) weir.shield(body(model, record, depth)) end,
  function(model, record, depth) pcall(body(model, record, depth)) end,
  function(model, record, depth) coroutine.wrap(body(model, record, depth))() end,
  function(model, record, depth)
    record.cleanups = record.cleanups + 1
    weir.defer(function()
      pcall(body(model, record, depth + 1))
      record.cleanups = record.cleanups - 1
    end)
  end,
  function(model, record, depth)
    local tries = 0
    local function step()
      tries = tries + 1
      if tries > 1 and record.task == weir.current() and record.queue then
        model:check_spending(record.queue, record)
      end
      body(model, record, depth)()
    end
    -- Its cleanups run before its retry, and may wait for tasks.
    weir.chain { step, timeout = maybe(50, short_delay()), retry = { retries = 1, delay = short_delay(), jitter = 0 } }()
  end,
  function(model, record, depth)
    local jobs = {
      body(model, record, depth),
      body(model, record, depth),
      chance(30) and model:expose(pick(model.records).task) or nil,
    }
    waiting_for_tasks(record, pick { weir.all, weir.race }, jobs)
  end,
  function(model, record, depth)
    local queue = pick(model.queues)
    local method = queue.handle[pick { "each", "map" }]
    waiting_for_tasks(record, method, queue.handle, { 1, 2, 3 }, item_job(model, queue, depth + 1))
  end,
  function(model, record) run_bulk(model, record, pick { "each", "map" }) end,
  function(model, record, depth)
    local queue, ordered = pick(model.queues), chance(50)
    waiting_for_tasks(record, function()
      local stream <close> = queue.handle:stream({ 1, 2, 3 }, item_job(model, queue, depth + 1), { ordered = ordered })
      for turn = 1, random(4) do
        local task, item, index = stream()
        model:verify(not task or item == index and (index == turn or not ordered), "a stream is out of order")
      end
    end)
  end,
  -- A stream that is closed by one of its own tasks, or by a task that one of those waits for.
  function(model, record, depth)
    local queue, closer, is_direct = pick(model.queues), random(3), chance(70)
    local stream
    local function close() local _ <close> = stream end
    local function job(item)
      item_job(model, queue, depth + 1)()
      if item ~= closer then return end
      if is_direct then return close() end
      weir.all { close }
    end
    stream = queue.handle:stream({ 1, 2, 3 }, job, { ordered = chance(50) })
    waiting_for_tasks(record, function()
      local _ <close> = stream
      for _ in stream do
        if chance(30) then weir.sleep(short_delay()) end
      end
    end)
  end,
  function(model, record, depth)
    local queue = pick(model.queues)
    local job = item_job(model, queue, depth + 1)
    local nodes = { a = job, b = { job, needs = { "a" } }, c = { job, needs = { "a", pick { "a", "b" } } } }
    waiting_for_tasks(record, queue.handle.graph, queue.handle, nodes)
  end,
  function(model, record, depth)
    local wanted = random(PERMITS)
    local _ <close> = model.semaphore:acquire(wanted)
    model.permits = model.permits + wanted
    local _ <close> = setmetatable({}, { __close = function() model.permits = model.permits - wanted end })
    model:verify(model.permits <= PERMITS, "a semaphore is passed")
    body(model, record, depth)()
  end,
  function(model)
    local inside = false
    local task = weir.every(0.5, function()
      model:verify(not inside, "two runs overlap")
      inside = true
      weir.defer(function() inside = false end)
      weir.sleep(short_delay())
    end, { missed = pick { "skip", "burst", "delay" } })
    pcall(weir.sleep, 2 * short_delay())
    task:cancel()
  end,
  function(model) model:wait_for(pick(model.queues)) end,
}

for _, action in ipairs(language) do
  table.insert(ACTIONS, function(model, record, depth) action(model, body(model, record, depth)) end)
end

table.insert(ACTIONS, function(model, record, depth) pressure.act(model, body(model, record, depth)) end)

function act(model, record, depth)
  local must_not_nest = depth >= MAX_DEPTH or model.counts.steps > MAX_STEPS
  local ok, err = pcall(ACTIONS[random(must_not_nest and LEAVES or #ACTIONS)], model, record, depth)
  model:check_step()
  if ok then return end
  if model.is_out_of_memory and err == "not enough memory" then error(err, 0) end
  model:expect(type(err) == "table", tostring(err))
  model:verify(err.kind ~= "memory", "a task fails for another's memory")
  if err.kind == "deadlock" then model.counts.deadlocks = model.counts.deadlocks + 1 end
  error(err)
end

local function add_queue(model)
  model:add_queue {
    limit = chance(20) and { min = 1, max = 4 } or random(3),
    capacity = maybe(50, random(4)),
    max_bytes = maybe(30, 200),
    burst = random(2),
    rate = maybe(25, random(4)),
    quota = maybe(20, random(3, 5)),
    key_limit = maybe(40, random(2)),
    key_rate = maybe(20, random(4)),
    on_error = maybe(10, "stop"),
  }
end

local function is_over() return #weir.snapshot({ tasks = 2 }).tasks == 1 end

local function resume_all(model)
  for _, queue in ipairs(model.queues) do
    if not queue.paused then queue.handle:cancel() end
    queue.paused = false
    queue.handle:resume()
  end
end

---Waits with no timer of its own, so that weir has to break what is stuck. That may pick this very wait.
local function await_any(model)
  local waited
  for _, record in ipairs(model.records) do
    local state = record.task and record.task.state
    if state == "waiting" or state == "running" then waited = record.task end
  end
  -- A task is unknown here if its push was cut short before it returned.
  if not waited then return resume_all(model) end
  local watcher = weir.spawn { weir.yield, needs = { model:expose(waited) } }
  if pcall(watcher.result, watcher) then return end
  watcher:cancel()
  waited:cancel()
  resume_all(model)
end

local function run_to_end(model)
  for round = 1, math.huge do
    weir.sleep(round == 1 and 1 / 1024 or 1) -- at an instant of its own
    pressure.release(model, round >= 9)
    if round < 10 then model:check_idle() end
    if is_over() then
      model.is_over = true -- a finalizer may have spawned a task during that check, and none does from now on
      if is_over() then return end
    end
    if round >= 10 then await_any(model) end
    model:expect(round < 1000, "the program hangs")
  end
end

local function run(model)
  for _ = 1, random(3) do
    add_queue(model)
  end
  model.channel, model.semaphore, model.limiter = weir.channel(random(0, 2)), weir.semaphore(PERMITS), weir.limiter(4)
  model.batch = weir.batch(function(items) return items end, { size = 2, wait = 0.5 })
  for _ = 1, random(3, 8) do
    local job, record = make_job(model, nil, 0)
    job[3] = function() enqueue(model, 0, "push") end
    record.task = weir.spawn(job)
  end
  run_to_end(model)
  model:expect(pcall(weir.timeout, 1, model.semaphore.acquire, model.semaphore, PERMITS), "a permit is lost")
  model.channel:close()
  for _ in model.channel do
    model.received = model.received + 1
  end
end

return { run = run }
