-- The job store on PostgreSQL: a weir.Backend. It lives on the store's thread, since it runs the rules while it holds
-- locks, and no handler that computes must hold that up.
local Outage = require "weir.jobs.store.outage"
local Transaction = require "weir.jobs.postgres.transaction"
local schema = require "weir.jobs.postgres.schema"
local session = require "weir.jobs.postgres.session"

local FORGET_CLIENTS = [[DELETE FROM weir.clients WHERE id IN (
  SELECT id FROM weir.clients WHERE at < now() - interval '1 day' FOR UPDATE SKIP LOCKED)]]

-- Seconds. It is longer than a frozen process can keep its locks.
local SHORTEST_PATIENCE = 15

---@class weir.PostgresStore: weir.Backend
---@field sync string
---@field spare_ids integer[] that it has taken from the sequence
---@field caches table<string, weir.PostgresCache> by queue
---@field private url string
---@field private may_create boolean
---@field private outage weir.Outage
---@field private session? weir.PostgresSession
local Store = {}
Store.__index = Store

---@param url string
---@param options weir.StoreOptions
---@return weir.Backend
function Store.open(url, options)
  local self = { url = url, may_create = options.create, sync = options.sync, outage = Outage.new(SHORTEST_PATIENCE) }
  return setmetatable(self, Store)
end

---Nothing is kept from an earlier connection, since the server may have lost data.
---@private
---@async
function Store:connect()
  self.session, self.spare_ids, self.caches = session.open(self.url), {}, {}
  schema.open(self.session, self.may_create)
  self.session:script(FORGET_CLIENTS)
end

---@private
---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
function Store:exchange(batch)
  if not self.session then self:connect() end
  local names, is_named = {}, {}
  for _, request in ipairs(batch.requests) do
    if request.queue and not is_named[request.queue] then
      names[#names + 1], is_named[request.queue] = request.queue, true
    end
  end
  while true do
    table.sort(names)
    local transaction, sent_at = Transaction.new(self, self.session, batch), self.outage:stamp(batch)
    local ok, answer = pcall(transaction.run, transaction, names)
    if ok then return answer and self.outage:note_answer(answer, sent_at) end
    if not transaction.busy_queue then error(answer, 0) end
    self.session:query "ROLLBACK"
    table.insert(names, transaction.busy_queue)
  end
end

---@async
---@param batch weir.StoreBatch
---@return weir.StoreAnswer?
---@return string? away
function Store:apply(batch)
  local was_connected = self.session ~= nil
  local ok, answer = self.outage:try(self.exchange, self, batch)
  if ok then return answer, nil end
  if self.session then self.session:close() end
  self.session = nil
  local away = session.away(answer)
  if not away then error(answer, 0) end
  -- A server may close a connection that is idle, and one try with a new one tells that from an outage.
  local is_hang_up = tostring(answer.code):find "^08" or tostring(answer.code):find "^57P"
  if was_connected and is_hang_up then return nil, nil end
  return nil, away
end

---Uses the time in which a worker runs its jobs, if it alone is working off a backlog.
---@async
function Store:prepare_next()
  for _, cache in pairs(self.session and self.caches or {}) do
    if cache.claimed and not cache.ready then
      if self.outage:try_aside(Transaction.read_ahead, self.session, cache) then return end
      self.session:close()
      self.session = nil
      return
    end
  end
end

return Store
