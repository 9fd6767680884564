-- What this process knows of one stored queue: its workers here, and who waits for which change.
local Bell = require "weir.jobs.bell"
local core = require "weir.core"
local weir = require "weir"

---@class weir.StoredQueueState
---@field link weir.Link
---@field name string
---@field workers table<weir.Worker, weir.Task>
---@field work weir.Bell for workers
---@field room weir.Bell for producers
---@field handle? weir.StoredQueue
---@field warned? boolean
---@field private ends table<integer, weir.Bell> for those who await a job
local State = {}
State.__index = State

---@param link weir.Link
---@param name string
---@return weir.StoredQueueState
function State.new(link, name)
  local self = { link = link, name = name, workers = {}, work = Bell.new(), room = Bell.new() }
  self.ends = setmetatable({}, { __mode = "v" })
  return setmetatable(self, State)
end

---@param id integer
---@return weir.Bell
function State:bell_of(id)
  local bell = self.ends[id] or Bell.new()
  self.ends[id] = bell
  return bell
end

---@param id integer
function State:announce_end(id)
  if self.ends[id] then self.ends[id]:ring() end
end

---Follows other processes' changes until the second result is closed. Nothing if the store has no news.
---@param subject "work"|"ends"
---@return weir.Topic?
---@return table?
function State:follow(subject)
  if not self.link.news then return nil, nil end
  local function hear_of_work(message)
    for worker in pairs(self.workers) do
      if message ~= "" or #worker.slots < worker.slots:limit() then return self.work:ring() end
    end
  end
  local function hear_of_ends(message)
    self.room:ring()
    for id in (message or ""):gmatch "%d+" do
      self:announce_end(tonumber(id) --[[@as integer]])
    end
    for _, bell in pairs(message and {} or self.ends) do
      bell:ring()
    end
  end
  return self.link.news:follow(self.name, subject, subject == "work" and hear_of_work or hear_of_ends)
end

---Waits until a job may have ended, or left the line.
---@async
---@param bell weir.Bell
---@param heard integer
---@param misses integer
---@param may_go_unannounced boolean as when a worker dies, or Redis has memory again
function State:await_change(bell, heard, misses, may_go_unannounced)
  local topic, interest = self:follow "ends"
  local _ <close> = interest
  bell:wait(heard, misses, topic, topic and may_go_unannounced and 1 or nil)
end

---A queue's own jobs never wait for room in it.
---@return boolean
function State:is_own()
  for worker in pairs(self.workers) do
    if core.is_inside(worker.slots) then return true end
  end
  return false
end

function State.refuse_in_drain()
  if weir.stopping() and core.acts_for_main() then core.raise_drained() end
end

---Stores the jobs in order, waiting for room. Returns the id of the last.
---@async
---@param jobs weir.NewJob[]
---@param past_capacity boolean
---@return integer
function State:store(jobs, past_capacity)
  local stored, offered, misses = 0, #jobs, 0
  while true do
    local heard = self.room:count()
    local offer = table.move(jobs, stored + 1, math.min(stored + offered, #jobs), 1, {})
    local ids = self.link:call("push", self.name, offer, past_capacity)
    if ids[1] then self.work:ring() end
    stored, offered, misses = stored + #ids, 2 * #ids + 1, ids[1] and 0 or misses + 1
    if stored == #jobs then return ids[#ids] end
    if #ids < #offer then
      State.refuse_in_drain()
      self:await_change(self.room, heard, misses, true)
    end
  end
end

return State
