-- The JSON API of `weir jobs STORE serve`: reads each request within its limits, and gives it a task.
local Gateway = require "weir.jobs.gateway"
local core = require "weir.core"
local present = require "weir.common.present"
local route = require "weir.api.routes"
local support = require "weir.support"
local weir = require "weir"

local MAX_BODY, MAX_CONNECTIONS, SPARE_DESCRIPTORS = 1 << 20, 4096, 64

-- Many clients read no answer until they have sent their body, so that of a refused request is read this far.
local MAX_DISCARDED = 64 << 20

local TOO_LARGE = "the body is larger than 1 MiB"

local STATUSES = { invalid = 400, absent = 404, ended = 409, lost = 410, full = 429 }
local PASSING = { timeout = true, io = true, memory = true, closed = true, cancelled = true }

---@class weir.JobsApi
---@field connections integer
---@field package gateway weir.Gateway
---@field package open_count integer requests that are not yet answered in full
---@field package wait_count integer
---@field package body_bytes integer of the requests that are being read or served
local Api = {}
Api.__index = Api

---@param client weir.StoreClient
---@return weir.JobsApi
function Api.new(client)
  local connections = math.max(math.min(MAX_CONNECTIONS, core.descriptor_limits() - SPARE_DESCRIPTORS), 4)
  local self = { gateway = Gateway.new(client), connections = connections }
  self.open_count, self.wait_count, self.body_bytes = 0, 0, 0
  return setmetatable(self, Api)
end

---@param status integer
---@param value table
---@param headers? table<string, string>
---@return integer status
---@return string body
---@return table<string, string> headers
local function answer(status, value, headers)
  headers = headers or {}
  headers["Content-Type"], headers["Cache-Control"] = "application/json", "no-store"
  headers["X-Content-Type-Options"] = "nosniff"
  if weir.stopping() then headers.Connection = "close" end
  if status == 429 or status == 503 then headers["Retry-After"] = "1" end
  return status, weir.json.encode(value) .. "\n", headers
end

---@param status integer
---@param problem string
---@param headers? table<string, string>
local function refusal(status, problem, headers)
  return answer(status, { error = present.unicode(present.abridged(problem, 1000)) }, headers)
end

---@param err any
local function failure(err)
  local kind = err == "not enough memory" and "memory" or type(err) == "table" and err.kind
  if kind == "timeout" then return refusal(503, "the store does not answer") end
  return refusal(STATUSES[kind] or PASSING[kind] and 503 or 500, core.error_text(err))
end

---@class weir.ApiExchange: weir.ApiRequest, weir.HttpExchange
---@field api weir.JobsApi
---@field listener weir.HttpServer
---@field action weir.ApiAction
---@field refused? any[] the answer, if it is known before the body has been read
---@field pieces string[]
---@field size integer of the body so far
---@field held integer its part of `body_bytes`
---@field has_hung_up? true
---@field waiter? weir.Task
local Exchange = {}
Exchange.__index = Exchange

function Exchange:drop_body()
  self.api.body_bytes, self.held, self.pieces, self.body = self.api.body_bytes - self.held, 0, nil, nil
end

---@param bytes string
function Exchange:on_data(bytes)
  self.size = self.size + #bytes
  if self.size > MAX_DISCARDED then error(TOO_LARGE, 0) end
  if self.refused then return end
  if self.size > MAX_BODY then
    self.refused = { refusal(413, TOO_LARGE) }
  elseif self.api.body_bytes > math.max(select(2, weir.memory()) // 16, MAX_BODY) then
    -- Decoded JSON takes several times its size.
    self.refused = { refusal(503, "too many large requests are under way") }
  end
  if self.refused then return self:drop_body() end
  table.insert(self.pieces, bytes)
  self.held, self.api.body_bytes = self.held + #bytes, self.api.body_bytes + #bytes
end

---Waits may have three quarters of the connections, so that other requests always get through.
---@async
---@param job weir.JobLink
---@param seconds number
function Exchange:wait(job, seconds)
  local api = self.api
  self:drop_body()
  if self.has_hung_up then return end
  if api.wait_count >= api.connections * 3 // 4 then
    support.raise("io", ("%d requests are waiting already"):format(api.wait_count))
  end
  -- What ends the wait, be it an error, shows when the job is read afterwards.
  self.waiter = core.spawn_unwatched({ pcall, name = "a wait" }, weir.timeout, seconds, Gateway.wait, api.gateway, job)
  api.wait_count = api.wait_count + 1
  pcall(core.join, self.waiter)
  api.wait_count = api.wait_count - 1
end

---@async
---@param self weir.ApiExchange
local function act(self) self.listener:answer(self, answer(self:action())) end

---@async
---@param self weir.ApiExchange
local function serve(self)
  -- Only the first answer counts. This one is for a task that is stopped from outside.
  weir.defer(function() self.listener:answer(self, refusal(503, "the request was cut short")) end)
  local ok, err = pcall(act, self)
  if not ok then self.listener:answer(self, failure(err)) end
end

function Exchange:on_end()
  if self.refused then return self.listener:answer(self, table.unpack(self.refused)) end
  self.body, self.pieces = table.concat(self.pieces), nil
  core.spawn_unwatched({ serve, name = "a request" }, self)
end

-- Only the wait is cut short, so that a request which has arrived whole acts whole.
function Exchange:on_hang_up()
  self.has_hung_up = true
  if self.waiter then self.waiter:cancel() end
end

function Exchange:on_close()
  self.api.open_count = self.api.open_count - 1
  self:drop_body()
end

---Takes a request whose head has arrived, and returns what a weir.HttpHandler does.
---@param listener weir.HttpServer
---@param method string
---@param target string
---@param header weir.HttpLookUp
---@param is_allowed boolean it has the token
---@return any ...
function Api:open(listener, method, target, header, is_allowed)
  local exchange = { api = self, gateway = self.gateway, listener = listener, pieces = {}, size = 0, held = 0 }
  local length, action, problem, headers = tonumber(header "Content-Length") or 0, route(exchange, method, target)
  if not is_allowed then
    action, problem = 401, "this needs the header Authorization: Bearer TOKEN"
    headers = { ["WWW-Authenticate"] = "Bearer" }
  elseif weir.stopping() then
    action, problem = 503, "the server is stopping"
  elseif not problem and length > MAX_BODY then
    action, problem = 413, TOO_LARGE
  end
  if problem and (length > MAX_DISCARDED or header "Expect") then return refusal(action, problem, headers) end
  exchange.action, exchange.refused = action, problem and { refusal(action, problem, headers) }
  exchange.idempotency_key, self.open_count = header "Idempotency-Key", self.open_count + 1
  return setmetatable(exchange, Exchange)
end

---For a drain, which ends the waits: returns once the requests that have begun are answered.
---@async
function Api:finish()
  while self.open_count > 0 do
    weir.sleep(0.01)
  end
end

return Api
