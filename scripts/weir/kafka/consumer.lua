-- A consumer's side that faces the queue. The reader hands it messages, a feeder pushes those whose turn it is, and
-- the task that runs it collects them as they end. So a full queue never keeps the reader from polling.
local DeadLetters = require "weir.kafka.dead_letters"
local Notices = require "weir.kafka.notices"
local Reader = require "weir.kafka.reader"
local Waitlist = require "weir.sync.waitlist"
local config = require "weir.kafka.config"
local support = require "weir.support"
local weir = require "weir"

-- Tags in the group. Those of messages count from 1.
local READER, HELPER = 0, -1

---@class weir.KafkaConsumer
---@field private settings weir.KafkaSettings
---@field private topics string[]
---@field private queue weir.Queue
---@field private job weir.Chain
---@field private notices weir.KafkaNotices
---@field private client weir.KafkaClient
---@field private dead_letters? weir.KafkaDeadLetters
---@field private reader weir.KafkaReader
---@field private group weir.TaskGroup
---@field private ready table<integer, weir.KafkaEntry> whose turn it is, by tag
---@field private active table<integer, weir.KafkaEntry> by tag
---@field private last_ready integer
---@field private last_fed integer
---@field private feeder weir.Waitlist
---@field private raise? fun() why it has stopped
local Consumer = {}
Consumer.__index = Consumer

---@param settings weir.KafkaSettings
---@param topics string[]
---@param queue weir.Queue
---@param job weir.Chain
---@return weir.KafkaConsumer
function Consumer.new(settings, topics, queue, job)
  local self = { settings = settings, topics = topics, queue = queue, job = job, notices = Notices.new(settings) }
  self.ready, self.active, self.last_ready, self.last_fed = {}, {}, 0, 0
  self.feeder = Waitlist.new("a Kafka message", function() return self.last_fed < self.last_ready end)
  return setmetatable(self, Consumer)
end

---@async
function Consumer:open()
  self.client = config.start(self.settings, "consumer")
  self.dead_letters = self.settings.dead_letter and DeadLetters.open(self.settings) or nil
  self.reader = Reader.new(self.client, self.settings, self.notices, function(entry, has_turn)
    if has_turn then self:line_up(entry) end
  end)
end

---Commits, and leaves the group. That needs neither memory nor a shield.
---@async
function Consumer:close()
  if self.reader then self.reader:store_offsets() end
  local problem = self.client and self.client:close()
  if self.dead_letters then self.dead_letters:close() end
  if not problem then return end
  local text = ("Kafka has not confirmed the last commit (%s), so messages may come again"):format(problem)
  weir.shield(self.notices.say, self.notices, text)
end

---@private
---@param entry weir.KafkaEntry
function Consumer:line_up(entry)
  self.ready[self.last_ready + 1] = entry
  self.last_ready = self.last_ready + 1
  self.feeder:nudge()
end

---Leaves the message, and so all later ones of its key, to the next consumer. What has begun goes on.
---@private
---@param entry weir.KafkaEntry
---@param raise fun()
function Consumer:stop_at(entry, raise)
  entry.partition:move(entry, "left")
  self.raise = self.raise or raise
  self.reader:stop "unbegun"
end

---@param entry weir.KafkaEntry
---@return string
local function describe(entry)
  return ("message %d of Kafka topic '%s', partition %d,"):format(
    entry.offset,
    entry.partition.topic,
    entry.partition.number
  )
end

---@private
---@param entry weir.KafkaEntry
---@param what string happened to it
---@param err any
function Consumer:stop_for_failure(entry, what, err)
  local message = ("%s %s: %s"):format(describe(entry), what, support.error_text(err))
  local fields =
    { cause = err, topic = entry.partition.topic, partition = entry.partition.number, offset = entry.offset }
  self:stop_at(entry, function() support.raise("failed", message, fields) end)
end

---The message stays active, and holds back its key, until the broker has its dead letter.
---@private
---@param tag integer
---@param entry weir.KafkaEntry
---@param err any
function Consumer:send_dead_letter(tag, entry, err)
  local topic, reason = self.settings.dead_letter, support.error_text(err)
  ---@async
  local function send()
    local remark = self.dead_letters:send(entry, reason) and "" or " without weir's headers, which did not fit"
    self.notices:say(("%s failed and went to '%s'%s: %s"):format(describe(entry), topic, remark, reason))
  end
  self.active[tag] = entry
  entry.partition:hold_dead_letter(entry, self.group:spawn(tag, { send, name = "a dead letter" }))
end

---@private
---@param tag integer
---@param entry weir.KafkaEntry
---@param err any
function Consumer:fail(tag, entry, err)
  if entry.is_dead_letter then return self:stop_for_failure(entry, "failed, and so did its dead letter", err) end
  if not self.dead_letters then return self:stop_for_failure(entry, "failed", err) end
  self:send_dead_letter(tag, entry, err)
end

---@private
---@async
---@param tag integer
---@param entry weir.KafkaEntry
function Consumer:push(tag, entry)
  local ok, result, refusal = pcall(self.group.push, self.group, tag, self.job, entry.message)
  local task = ok and result
  if not task then support.check_cancelled() end
  if entry.state == "left" then -- while it waited for room
    if task then task:cancel() end
  elseif task then
    self.active[tag], entry.task = entry, task
    entry.partition:move(entry, "active")
  elseif refusal or result == "not enough memory" then -- no fault of the message
    self:stop_at(entry, function() error(refusal or result, 0) end)
  else -- an option such as `key` is a function, and has raised
    self:fail(tag, entry, result)
  end
  self.reader:nudge(entry.partition)
end

---@private
---@async
function Consumer:feed()
  while true do
    self.feeder:wait()
    local tag = self.last_fed + 1
    local entry = self.ready[tag]
    self.ready[tag], self.last_fed = nil, tag
    if entry.state == "held" then self:push(tag, entry) end
  end
end

---@private
---@async
function Consumer:await_drain()
  if not weir.stopping() then
    local _, err = pcall(support.until_stop, weir.suspend, function() end, "a drain")
    if not support.is_drain(err) then error(err, 0) end
  end
  support.check_cancelled()
  self.reader:stop "tail"
end

---@private
---@async
---@param tag integer
---@param entry weir.KafkaEntry
function Consumer:collect(tag, entry)
  local partition, state = entry.partition, entry.task.state
  local _, err = entry.task:result()
  if state == "done" then
    local follower = partition:finish(entry)
    if follower then self:line_up(follower) end
    if not entry.prev then self.reader:store_offset(partition) end
  elseif state == "failed" then
    if self.raise and not self.dead_letters then support.print_failure(entry.task) end -- only the first is raised
    self:fail(tag, entry, err)
  elseif entry.given_up then
    partition:move(entry, "left")
  else
    self:stop_at(entry, function() error(self.group:stop_error() or err, 0) end)
  end
  self.reader:nudge(partition)
end

---@private
---@async
function Consumer:read() self.reader:run(self.topics) end

---The consumer is no argument of the task, or dumps would show its fields.
---@private
---@param tag integer
---@param name string
---@param method function
function Consumer:spawn(tag, name, method)
  self.group:spawn(tag, { function() method(self) end, name = name })
end

---@async
function Consumer:run()
  local group <close> = support.group(self.queue)
  self.group = group
  self:spawn(READER, "the reader of Kafka", self.read)
  self:spawn(HELPER, "the feeder of Kafka's messages", self.feed)
  self:spawn(HELPER, "the stopper of a Kafka consumer", self.await_drain)
  for task, tag in group.next, group do
    support.check_cancelled() -- or the messages that were cancelled with it would look like a reason to stop
    local entry = self.active[tag]
    self.active[tag] = nil
    if entry then self:collect(tag, entry) end
    if tag <= READER then task:await() end
    if tag == READER then return self.raise and self.raise() end
  end
end

return Consumer
