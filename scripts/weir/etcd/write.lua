-- Puts and deletes that take effect once. Each names the version of the key that it replaces, so a copy that is sent
-- after a lost reply, or that a hung member carries out late, does nothing.
local base64 = require "weir.base64"
local watch = require "weir.etcd.watch"
local support = require "weir.support"
local wire = require "weir.etcd.wire"

---@async
---@param client weir.EtcdClient
---@param key string
---@param value? string nil deletes
---@return integer? revision of the change; nil if there was nothing to delete
local function write(client, key, value)
  support.note_effect "a write to etcd"
  local range = wire.key(key)
  local look = wire.about(range, { keys_only = true })
  local change = value and { request_put = wire.about(range, { value = base64.encode(value) }) }
    or { request_delete_range = range }
  local seen = client:call("kv/range", look)
  while value or wire.first(seen) do
    local version = wire.integer((wire.first(seen) or {}).mod_revision)
    local reply, tries = client:call("kv/txn", {
      compare = { wire.about(range, { target = "MOD", result = "EQUAL", mod_revision = version }) },
      success = { change },
      failure = { { request_range = look } },
    })
    if reply.succeeded then return wire.revision(reply) end
    -- If an earlier try got through, it was the next change to the key.
    local next_change = tries.count > 1 and watch.first(client, range, wire.revision(seen))
    if next_change and next_change.value == value then return next_change.revision end
    seen = { header = reply.header, kvs = reply.responses[1].response_range.kvs }
  end
  return nil
end

return write
