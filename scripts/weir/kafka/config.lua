-- Checks a script's `config` and topics, and starts a librdkafka client. No error shows a secret.
local driver = require "weir.driver.kafka"
local support = require "weir.support"
local weir = require "weir"

-- librdkafka's own would buffer 1 GB to send and 64 MB to read, and could reorder messages when it retries.
local DEFAULTS = {
  producer = {
    ["enable.idempotence"] = "true",
    ["linger.ms"] = "0",
    ["socket.nagle.disable"] = "true",
    ["queue.buffering.max.kbytes"] = "16384",
    ["queue.buffering.max.messages"] = "10000",
  },
  consumer = {
    ["auto.offset.reset"] = "earliest",
    ["auto.commit.interval.ms"] = "1000",
    ["enable.auto.offset.store"] = "false",
    ["max.partition.fetch.bytes"] = "262144",
    ["queued.max.messages.kbytes"] = "8192",
    ["queued.min.messages"] = "20000",
  },
}

-- As librdkafka spells it.
local FALSE = { ["false"] = true, f = true, ["0"] = true }

-- The guarantees rest on these.
local RESERVED = {
  ["enable.auto.commit"] = true,
  ["enable.auto.offset.store"] = true,
  ["delivery.report.only.error"] = true,
  ["transactional.id"] = true,
}

---@class weir.KafkaSettings
---@field properties table<string, string>
---@field servers string
---@field dead_letter? string

local config = {}

---@param value any
---@param name string
---@return string
function config.topic(value, name)
  if type(value) == "string" and #value < 250 and value:find "^[A-Za-z0-9._-]+$" then return value end
  return support.bad(value, name, "a topic's name, of letters, digits, '.', '_' and '-'")
end

---@param name any
---@param value any
---@return string
local function check_property(name, value)
  if type(name) ~= "string" then support.misuse "bad config: expected only properties by name" end
  if RESERVED[name] then support.misuse(("bad config: '%s' cannot be set in weir"):format(name)) end
  if type(value) == "number" or type(value) == "boolean" then return tostring(math.tointeger(value) or value) end
  if type(value) == "string" and not value:find "\0" then return value end
  return support.misuse(("bad config: '%s' must be a number, a boolean or a string with no NUL"):format(name))
end

---@param given any
---@return weir.KafkaSettings
function config.check(given)
  if type(given) ~= "table" then
    support.misuse(("bad config: expected a table of librdkafka's properties, got a %s value"):format(type(given)))
  end
  local properties = {}
  for name, value in pairs(given) do
    if name ~= "dead_letter" then properties[name] = check_property(name, value) end
    -- librdkafka's messages may repeat a value without its name.
    if support.is_secret_name(name) then weir.secret(properties[name]) end
  end
  local servers = properties["bootstrap.servers"] or properties["metadata.broker.list"] or ""
  if servers == "" then support.misuse "bad config: it needs 'bootstrap.servers'" end
  if servers:find "@" then
    support.misuse "bad config: a user belongs in 'sasl.username' and 'sasl.password', not in 'bootstrap.servers'"
  end
  local dead_letter = given.dead_letter ~= nil and config.topic(given.dead_letter, "dead_letter") or nil
  return { properties = properties, servers = servers, dead_letter = dead_letter }
end

---Whether a producer numbers its messages, so that the broker keeps their order through retries.
---@param settings weir.KafkaSettings
---@return boolean
function config.is_idempotent(settings)
  local given = settings.properties
  if given["enable.idempotence"] then return not FALSE[given["enable.idempotence"]:lower()] end
  -- librdkafka would refuse idempotence with fewer acknowledgements.
  local acks = given.acks or given["request.required.acks"] or "all"
  return acks == "all" or acks == "-1"
end

---@async
---@param settings weir.KafkaSettings
---@param role "producer"|"consumer"
---@return weir.KafkaClient
function config.start(settings, role)
  local client, given = driver.new(role), settings.properties
  local function check(problem)
    if problem then support.misuse("bad config: " .. problem) end
  end
  for name, value in pairs(DEFAULTS[role]) do
    check(client:set(name, value))
  end
  if role == "producer" and not config.is_idempotent(settings) then client:set("enable.idempotence", "false") end
  for name, value in pairs(given) do
    check(client:set(name, value))
  end
  check(client:start())
  return client
end

return config
