-- Follows the changes to a range of keys, from one endpoint to the next.
local Cursor = require "weir.etcd.cursor"
local base64 = require "weir.base64"
local iterator = require "weir.common.iterator"
local support = require "weir.support"
local weir = require "weir"
local wire = require "weir.etcd.wire"

local watch = {}

---@param endpoint weir.EtcdEndpoint
---@param reply table
local function raise_ended(endpoint, reply)
  local oldest = wire.integer(reply.compact_revision)
  if oldest == 0 then endpoint:fail("io", reply.cancel_reason or "it has ended the watch", { retryable = true }) end
  local problem = ("the watch cannot go on: changes before revision %d have been compacted"):format(oldest)
  endpoint:fail("closed", problem, { compacted = oldest, retryable = false })
end

---@param events table[]
---@return weir.EtcdChange[]
local function to_changes(events)
  local changes = {}
  for i, event in ipairs(events) do
    changes[i] = {
      key = base64.decode(event.kv.key),
      value = event.type ~= "DELETE" and base64.decode(event.kv.value or "") or nil,
      revision = wire.integer(event.kv.mod_revision),
    }
  end
  return changes
end

---Hands the changes after a revision to `take`, in order and each once. It ends only by raising.
---@async
---@param client weir.EtcdClient
---@param range weir.EtcdRange
---@param after integer
---@param take async fun(changes: weir.EtcdChange[])
local function follow(client, range, after, take)
  local cursor, cluster_id = Cursor.new(after), nil
  ---@async
  local function listen(endpoint)
    -- Without `fragment`, a watch that is behind gets up to a thousand revisions in one reply.
    local request = wire.about(range, { start_revision = cursor:rewind(), progress_notify = true, fragment = true })
    ---@async
    endpoint:stream("watch", { create_request = request }, function(reply)
      if reply.canceled then raise_ended(endpoint, reply) end
      if reply.events then
        local changes = cursor:unseen(to_changes(reply.events))
        if not changes[1] then return end
        take(changes)
        cursor:advance(changes, reply.fragment)
      elseif not reply.created then
        cursor:pass(wire.revision(reply)) -- or a quiet watch would fall behind compaction
      end
    end)
  end
  ---A member that hangs, or is cut off from the others, is as silent as a key that does not change. So is a
  ---cluster that has not reached the watch's revision.
  ---@async
  local function probe(endpoint)
    local reached = cursor.after
    local reply = client:ask(endpoint, "kv/range", { key = range.key, count_only = true })
    cluster_id = cluster_id or reply.header.cluster_id
    if wire.revision(reply) >= reached and reply.header.cluster_id == cluster_id then return end
    local problem = "the watch cannot go on after revision %d: the cluster is at %d, and was restored or replaced"
    endpoint:fail("closed", problem:format(reached, wire.revision(reply)), { retryable = false })
  end
  ---@async
  local function keep_probing(endpoint)
    while true do
      weir.sleep(client.timeout)
      probe(endpoint)
    end
  end
  ---@async
  client:fail_over(function(endpoint)
    probe(endpoint)
    -- Errors travel as results: a member that goes away is no failed task.
    ---@async
    local function error_of(fn) return select(2, pcall(fn, endpoint)) end
    local err = weir.race {
      { function() return error_of(listen) end, name = "etcd watch" },
      { function() return error_of(keep_probing) end, name = "etcd probe" },
    }
    error(err, 0)
  end)
end

---Waits for the first change after a revision. Nil if etcd no longer has that history.
---@async
---@param client weir.EtcdClient
---@param range weir.EtcdRange
---@param after integer
---@return weir.EtcdChange?
function watch.first(client, range, after)
  local found = {}
  local function take(changes)
    found.change = changes[1]
    error(found) -- the only way out of a stream
  end
  local err = select(2, pcall(follow, client, range, after, take)) ---@type any
  if err ~= found and err.kind ~= "closed" then error(err, 0) end
  return found.change
end

---@async
---@param client weir.EtcdClient
---@param range weir.EtcdRange
---@param after? integer by default, the present revision
---@return weir.Iterator
function watch.iterator(client, range, after)
  local present = wire.revision(client:call("kv/range", wire.about(range, { count_only = true })))
  local batches, failure = weir.channel(), nil
  ---@async
  local function send(changes) batches:send(changes) end
  ---@async
  local function pump()
    local _ <close> = batches
    local _, err = pcall(support.until_stop, follow, client, range, after or present, send)
    if not support.is_drain(err) then failure = err end
  end
  local task = support.spawn_service { pump, name = "etcd watch" }
  ---@async
  local function stop()
    task:cancel()
    batches:close()
    weir.shield(support.join, task)
  end
  -- An iterator that is collected is not closed, as after `break`. Its connection must go all the same.
  local cleanup = support.defer(setmetatable({}, { __close = stop }))
  local owner = setmetatable({ batches = batches }, {
    __gc = function()
      task:cancel()
      support.undefer(cleanup)
    end,
  })
  ---@async
  local function fetch() return owner.batches:receive() or failure and error(failure, 0) end
  ---@async
  local function release()
    support.undefer(cleanup)
    stop()
  end
  return iterator.new(fetch, release)
end

return watch
