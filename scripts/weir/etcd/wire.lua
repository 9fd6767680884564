-- Keys and revisions as the gateway writes them. Its 64-bit numbers are strings, and it leaves out zero and false.
local base64 = require "weir.base64"

local wire = {}

---The fields that name one key, or all that begin with it.
---@class weir.EtcdRange: table<string, any>
---@field key string
---@field range_end? string

-- As the start of a range this is the first key, and as its end it means no end.
local UNBOUNDED = "\0"

---@param key string
---@return weir.EtcdRange
function wire.key(key) return { key = base64.encode(key) } end

---@param prefix string
---@return weir.EtcdRange
function wire.prefix(prefix)
  local stem, last = prefix:match "^(.*)([^\255])\255*$"
  return {
    key = base64.encode(prefix == "" and UNBOUNDED or prefix),
    range_end = base64.encode(stem and stem .. string.char(last:byte() + 1) or UNBOUNDED),
  }
end

---A request about `range`.
---@param range weir.EtcdRange
---@param fields table
---@return table
function wire.about(range, fields)
  fields.key, fields.range_end = range.key, range.range_end
  return fields
end

---@param text? string
---@return integer
function wire.integer(text) return math.tointeger(tonumber(text or "0")) or 0 end

---The cluster's revision at the time of a reply.
---@param reply table
---@return integer
function wire.revision(reply) return wire.integer(reply.header.revision) end

---@param reply table to a range request
---@return table? entry
function wire.first(reply) return reply.kvs and reply.kvs[1] end

return wire
