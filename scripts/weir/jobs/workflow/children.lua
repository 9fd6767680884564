-- The jobs that a workflow pushes, and its waits for them.
local Branch = require "weir.jobs.workflow.branch"
local Run = require "weir.jobs.workflow.run"
local codec = require "weir.driver.codec"
local core = require "weir.core"
local limits = require "weir.jobs.rules.limits"
local outcome = require "weir.jobs.outcome"
local plan = require "weir.jobs.plan"
local source = require "weir.flow.source"
local steps = require "weir.jobs.workflow.steps"
local stored_task = require "weir.jobs.task"
local waits = require "weir.jobs.workflow.waits"

local FINGERPRINT_SIZE, MAX_ERRORS = 8, 100

---@type table<weir.StoredTask, { run: weir.Run, number: integer, key: string }>
local known = setmetatable({}, { __mode = "k" })

local children = {}

---The children of one `push` or `map`. They are stored a page at a time, and each page is an entry of the history.
---@class weir.ChildPusher
---@field branch weir.Branch
---@field queue weir.StoredQueueState
---@field key string
---@field maker weir.JobMaker
---@field numbers integer[] of the children, by item
---@field page? weir.HistoryEntry the latest
---@field taken integer how many children of `page` have been passed
---@field jobs (weir.NewJob|string)[] that are still to be stored
---@field fingerprints string[] one for each of `jobs`
---@field size integer of `jobs`, in bytes
---@field is_new? true it has come to the end of what was kept
local Pusher = {}
Pusher.__index = Pusher

---@param branch weir.Branch
---@param queue weir.StoredQueueState
---@param kind string
---@param job weir.StoredJob
---@return weir.ChildPusher
function Pusher.new(branch, queue, kind, job)
  local maker = plan.maker(job, queue.client)
  local self = { branch = branch, queue = queue, maker = maker, key = branch:next_key(kind, maker.handler, "steps") }
  self.numbers, self.taken, self.jobs, self.fingerprints, self.size = {}, 0, {}, {}, 0
  return setmetatable(self, Pusher)
end

---@return string
function Pusher:next_page_key() return self.numbers[1] and ("%s+%d"):format(self.key, #self.numbers) or self.key end

---@async
---@param is_last? true
function Pusher:store(is_last)
  local run, fingerprints, total = self.branch.run, table.concat(self.fingerprints), #self.jobs
  ---@async
  local function send(request, size, stored)
    run:check()
    local own = fingerprints:sub(stored * FINGERPRINT_SIZE + 1, (stored + #request.jobs) * FINGERPRINT_SIZE)
    request.parent = run:sign { queue = run.worker.queue.name }
    request.entry =
      { key = self:next_page_key(), fingerprint = own, is_last = stored + #request.jobs == total and is_last }
    local client = self.queue.client
    local reply = run:conclude(pcall(client.call, client, "push_children", self.queue.name, request, size + #own))
    if not reply.entry then return reply end
    run.history:add_step(reply.entry, reply.steps)
    for offset = 0, reply.count - 1 do
      table.insert(self.numbers, reply.entry.child + offset)
    end
    self.page = reply.entry
    return reply
  end
  local is_own = self.queue.name == run.worker.queue.name
  self.queue:store { jobs = self.jobs, maker = self.maker, size = self.size, past_capacity = is_own, send = send }
  self.jobs, self.fingerprints, self.size, self.is_new = {}, {}, 0, true
end

---Whether an earlier run has pushed the next child.
---@async
---@param fingerprint string
---@return boolean
function Pusher:take_kept(fingerprint)
  local page = self.page
  if self.is_new or self.jobs[1] then return false end
  if not page or self.taken * FINGERPRINT_SIZE == #page.fingerprint then
    if page and page.is_last then self.branch:halt(self.key, "fewer items") end
    page = self.branch.run.history:find(self:next_page_key())
    self.page, self.taken = page, 0
    if not page then return false end
  end
  local at = self.taken * FINGERPRINT_SIZE
  if page.fingerprint:sub(at + 1, at + FINGERPRINT_SIZE) ~= fingerprint then
    self.branch:halt(self.key, "other arguments")
  end
  table.insert(self.numbers, page.child + self.taken)
  self.taken = self.taken + 1
  return true
end

---@async
function Pusher:add(...)
  local run, fingerprint = self.branch.run, codec.fingerprint("argument", ...)
  if run.child_count == Run.MAX_STEPS then
    local advice = "use job:restart in a loop that goes on for longer, or give each child several items"
    run:refuse("a job may have 100000 children; " .. advice)
  end
  run.child_count = run.child_count + 1
  if self:take_kept(fingerprint) then return end
  local new, size = self.maker.make(...)
  local is_full = #self.jobs == limits.MAX_JOBS or self.size + size > limits.MAX_BYTES
  if is_full and self.jobs[1] then self:store() end
  table.insert(self.jobs, new)
  table.insert(self.fingerprints, fingerprint)
  self.size = self.size + size + self.queue.client.OVERHEAD
end

---@async
function Pusher:finish()
  if self.jobs[1] then return self:store(true) end
  local page = self.page
  local has_more = page and (not page.is_last or self.taken * FINGERPRINT_SIZE < #page.fingerprint)
  if has_more or not page and self.branch.run.history:find(self.key) then self.branch:halt(self.key, "more items") end
end

---@async
---@param run weir.Run
---@param number integer of a child that has ended
---@return boolean ok
---@return any ...
local function outcome_of(run, number)
  local entry = run.history.ends[number]
  if entry.state == "cancelled" then return false, outcome.error("cancelled", "cancelled") end
  local bytes = run.history:value_of("ends", entry)
  if entry.state == "done" then return true, codec.decode(bytes) end
  return false, (outcome.decode_failure { outcome = bytes })
end

---Returns once all have ended; or, with `stops_early`, gives the first that has not succeeded.
---@async
---@param branch weir.Branch
---@param numbers integer[] in ascending order
---@param stops_early? true
---@return integer?
local function await_ends(branch, numbers, stops_early)
  local history, range = branch.run.history, { left = 0, stops_early = stops_early }
  local is_wanted, has_ended, spoilers, spoiler = {}, {}, {}, nil
  ---@param number integer
  local function look_at(number)
    local entry = history.ends[number] -- one that had failed may have been retried since
    if has_ended[number] then range.left = range.left + 1 end
    if entry then range.left = range.left - 1 end
    has_ended[number], spoilers[number] = entry ~= nil, nil
    if stops_early and entry and entry.state ~= "done" then spoilers[number] = entry end
  end
  for _, number in ipairs(numbers) do
    is_wanted[number], range.left = true, range.left + 1
    look_at(number)
  end
  local wait, read = { children = range }, history.read.ends
  range.from, range.to = numbers[1], numbers[#numbers]
  function wait.is_over()
    for position = read + 1, history.read.ends do
      local number = history.ended[position]
      if is_wanted[number] then look_at(number) end
    end
    read = history.read.ends
    for _, entry in pairs(spoilers) do
      if not spoiler or entry.position < spoiler.position then spoiler = entry end
    end
    wait.description = #numbers == 1 and "a child" or ("%d of %d children"):format(range.left, #numbers)
    return spoiler ~= nil or range.left == 0
  end
  while not wait.is_over() do
    waits.park(branch, wait)
    spoiler = nil
  end
  return spoiler and spoiler.child
end

---A wait for children, whose failure is kept as that of a step is.
---@async
---@param branch weir.Branch
---@param is_timed? boolean
---@param label string
---@param wait async fun(): boolean, ...
---@return boolean ok
---@return any ...
local function await_as_step(branch, is_timed, label, wait)
  waits.check_place(branch, is_timed)
  local key = branch:next_key("await", label)
  local entry, err = steps.look_up(branch, key)
  if entry then return false, err end
  local results = table.pack(wait())
  -- Another worker may have kept a failure while this handler was suspended in memory.
  if branch.run.history:find(key) then
    entry, err = steps.look_up(branch, key)
    if entry then return false, err end
  end
  if not results[1] then branch:note_failure(key, results[2]) end
  return table.unpack(results, 1, results.n)
end

---@async
---@param branch weir.Branch
---@param queue weir.StoredQueueState
---@param job weir.StoredJob
---@return weir.StoredTask
function children.push(branch, queue, job, ...)
  local pusher = Pusher.new(branch, queue, "push", job)
  branch:go_on()
  pusher:add(...)
  pusher:finish()
  local run, number = branch.run, pusher.numbers[1]
  if queue.name == run.worker.queue.name and pusher.page.id == run.job.id then
    run:refuse "a job cannot be its own child; give the child another `unique`, or use job:restart to run again"
  end
  ---@async
  local function result()
    local current, is_timed = Branch.current()
    if not current or current.run ~= run then return nil end
    ---@async
    return await_as_step(current, is_timed, pusher.key, function()
      await_ends(current, { number })
      return outcome_of(run, number)
    end)
  end
  local task = stored_task.new(queue, pusher.page.id, pusher.page.token, result)
  known[task] = { run = run, number = number, key = pusher.key }
  return task
end

---@async
---@param run weir.Run
---@param numbers integer[]
---@param name string
---@return boolean ok
---@return any
local function collect(run, numbers, name)
  local results, errors, count, cancelled = {}, {}, 0, nil
  for index, number in ipairs(numbers) do
    local ok, result = outcome_of(run, number)
    if ok then
      results[index] = result
    elseif run.history.ends[number].state == "cancelled" then
      cancelled = result
    else
      count = count + 1
      local attempts = run.history.ends[number].attempts
      if count <= MAX_ERRORS then errors[count] = { name = name, error = result, attempts = attempts } end
    end
  end
  if count == 0 then return not cancelled, cancelled or results end
  local heading = count == 1 and "1 job failed:" or ("%d jobs failed, the first was"):format(count)
  local err = outcome.error("failed", ("%s %s: %s"):format(heading, name, core.error_text(errors[1].error)))
  err.count, err.cause, err.errors, err.results = count, errors[1].error, errors, results
  return false, err
end

---@async
---@param branch weir.Branch
---@param is_timed? boolean
---@param queue weir.StoredQueueState
---@param items weir.Source
---@param job weir.StoredJob
---@return any[]
function children.map(branch, is_timed, queue, items, job)
  waits.check_place(branch, is_timed)
  local read, pusher = source.reader(items), Pusher.new(branch, queue, "map", job)
  branch:go_on()
  branch.run.open_maps = branch.run.open_maps + 1
  ---@async
  local refusal = read(function(_, item) pusher:add(item) end)
  branch.run.open_maps = branch.run.open_maps - 1
  if refusal then error(refusal, 0) end
  pusher:finish()
  ---@async
  local ok, result = await_as_step(branch, is_timed, pusher.key, function()
    await_ends(branch, pusher.numbers)
    return collect(branch.run, pusher.numbers, pusher.maker.handler)
  end)
  if not ok then error(result, 0) end
  return result
end

---@param branch weir.Branch
---@param list any
---@return boolean
function children.are_all_children(branch, list)
  if type(list) ~= "table" or #list == 0 then return false end
  local count = 0
  for _, entry in pairs(list) do
    if not known[entry] or known[entry].run ~= branch.run then return false end
    count = count + 1
  end
  return count == #list
end

---`weir.all` on children is one wait, however many they are.
---@async
---@param branch weir.Branch
---@param is_timed? boolean
---@param list weir.StoredTask[]
---@return any[]
function children.await_all(branch, is_timed, list)
  local numbers, is_listed = {}, {}
  for _, task in ipairs(list) do
    local number = known[task].number
    if not is_listed[number] then table.insert(numbers, number) end
    is_listed[number] = true
  end
  table.sort(numbers)
  ---@async
  local ok, result = await_as_step(branch, is_timed, "all from " .. known[list[1]].key, function()
    local spoiler, results = await_ends(branch, numbers, true), {}
    if spoiler then return outcome_of(branch.run, spoiler) end
    for index, task in ipairs(list) do
      results[index] = select(2, outcome_of(branch.run, known[task].number))
    end
    return true, results
  end)
  if not ok then error(result, 0) end
  return result
end

return children
