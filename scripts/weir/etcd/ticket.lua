-- A place in the line for a name: a key that lasts as long as its lease. The oldest key holds the name.
-- etcd's own election and lock services are not used, since they tell a waiter whose lease has ended that it has won.
local percent = require "weir.common.percent"
local watch = require "weir.etcd.watch"
local weir = require "weir"
local wire = require "weir.etcd.wire"

-- Shares of the lease. What is not trusted allows for clocks that run apart, and for the time that cancelling takes.
local TRUSTED, RENEWAL_PAUSE, RENEWAL_TIMEOUT = 0.9, 0.2, 0.2

---@class weir.EtcdTicket
---@field private client weir.EtcdClient
---@field private line weir.EtcdRange
---@field private key weir.EtcdRange
---@field private lease string
---@field private ttl integer seconds
---@field private renewed_at number when the last request that renewed it was sent, on weir.now()
local Ticket = {}
Ticket.__index = Ticket

---Slashes are escaped, so that no name's line lies inside another's.
---@param name string
---@return string
local function line_prefix(name) return "weir/locks/" .. percent.encode(name, "[%%/]") .. "/" end

---@async
---@param client weir.EtcdClient
---@param name string
---@param ttl integer seconds; etcd may grant more
---@return weir.EtcdTicket
function Ticket.new(client, name, ttl)
  local grant, tries = client:with("forever"):call("lease/grant", { TTL = ttl })
  local prefix, granted = line_prefix(name), wire.integer(grant.TTL)
  return setmetatable({
    client = client:with("forever", granted * RENEWAL_TIMEOUT),
    line = wire.prefix(prefix),
    key = wire.key(prefix .. grant.ID),
    lease = grant.ID,
    ttl = granted,
    renewed_at = tries.last_at,
  }, Ticket)
end

---Seconds for which the lease is sure to last.
---@return number
function Ticket:time_left() return math.max(self.renewed_at + self.ttl * TRUSTED - weir.now(), 0) end

---@async
function Ticket:line_up() self.client:call("kv/put", wire.about(self.key, { lease = self.lease })) end

---Waits until a renewal is due, and makes it. False if the ticket has gone.
---@async
---@return boolean
function Ticket:renew()
  weir.sleep(math.max(self.renewed_at + self.ttl * RENEWAL_PAUSE - weir.now(), 0))
  local reply, tries = self.client:call("lease/keepalive", { ID = self.lease })
  -- A member renews on its own word, but a read needs a majority. It also shows if the key has been deleted.
  if not (reply.TTL and wire.first(self.client:call("kv/range", self.key))) then return false end
  self.renewed_at = tries.last_at
  return true
end

---Waits until the ticket's key has gone.
---@async
function Ticket:await_loss()
  while true do
    local reply = self.client:call("kv/range", self.key)
    if not wire.first(reply) then return end
    watch.first(self.client, self.key, wire.revision(reply))
  end
end

---Whether the ticket is in line in that client's cluster. Neither addresses nor a cluster's id would tell for sure.
---@async
---@param client weir.EtcdClient
---@return boolean
function Ticket:is_in(client) return wire.first(client:with("forever"):call("kv/range", self.key)) ~= nil end

---Waits until the ticket is the first in line.
---@async
---@return integer? fence nil if the ticket has gone
function Ticket:await_turn()
  while true do
    local own = wire.first(self.client:call("kv/range", self.key))
    if not own then return nil end
    local fence = wire.integer(own.create_revision)
    local last_two = { max_create_revision = fence, sort_target = "CREATE", sort_order = "DESCEND", limit = 2 }
    local reply = self.client:call("kv/range", wire.about(self.line, last_two))
    local last, ahead = table.unpack(reply.kvs or {})
    if not last or last.key ~= own.key then return nil end
    if not ahead then return fence end
    watch.first(self.client, { key = ahead.key }, wire.revision(reply))
  end
end

---@private
---@async
function Ticket:revoke() self.client:with("briefly"):call("lease/revoke", { ID = self.lease }) end

---Lets the next in line go at once. If etcd cannot be told, the lease runs out.
---@async
function Ticket:__close() pcall(weir.shield, self.revoke, self) end

return Ticket
