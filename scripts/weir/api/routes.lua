-- What each request of the JSON API does. docs/openapi.yaml describes them.
local Gateway = require "weir.jobs.gateway"
local core = require "weir.core"
local outcome = require "weir.jobs.outcome"
local percent = require "weir.common.percent"
local support = require "weir.support"
local view = require "weir.jobs.view"
local weir = require "weir"

-- Seconds: the longest wait for a job's end, and for an answer of the store.
local MAX_WAIT, STORE_TIMEOUT = 3600, 10

---@class weir.ApiRequest
---@field gateway weir.Gateway
---@field queue string
---@field id integer
---@field event string
---@field query table<string, string>
---@field idempotency_key? string
---@field body string
---@field wait async fun(self: weir.ApiRequest, job: weir.JobLink, seconds: number) may return early

---@alias weir.ApiAction async fun(request: weir.ApiRequest): integer, table, table<string, string>?

---@param message string
---@return any never
local function invalid(message) error(outcome.error("invalid", message)) end

---Calls a method of the gateway.
---@async
---@param request weir.ApiRequest
---@param method string
---@return any ...
local function ask(request, method, ...) return weir.timeout(STORE_TIMEOUT, Gateway[method], request.gateway, ...) end

---@param request weir.ApiRequest
---@return number seconds
local function wait_of(request)
  local given = request.query.wait or "0"
  local seconds = Gateway.checked(support.duration, given:find "^[%d.]+$" and tonumber(given) or given, "wait")
  return seconds <= MAX_WAIT and seconds or invalid "bad wait: it may be at most 1h"
end

---@async
---@param request weir.ApiRequest
---@return weir.JobLink
local function find(request) return ask(request, "find", request.queue, request.id, request.query.job_token) end

---@async
---@param request weir.ApiRequest
---@param job weir.JobLink
---@param seconds number
---@return table
local function describe_after(request, job, seconds)
  if seconds > 0 then request:wait(job, seconds) end
  return ask(request, "describe", job)
end

---@async
---@type weir.ApiAction
local function push(request)
  local seconds, asked = wait_of(request), Gateway.checked(weir.json.decode, request.body)
  if request.idempotency_key and type(asked) == "table" and not getmetatable(asked) then
    if asked.replace == true then invalid "an Idempotency-Key cannot go with `replace`, which may push again" end
    if asked.unique == nil or asked.unique == weir.json.null then asked.unique = request.idempotency_key end
  end
  local job, is_new = ask(request, "push", request.queue, asked)
  -- The job is stored, so nothing that goes wrong from here on may look like a reason to push it again.
  local is_described, shown = pcall(describe_after, request, job, seconds)
  core.check_cancelled()
  if not is_described then shown = { id = job.id, queue = job.queue, token = view.token_of(job) } end
  return is_new and 201 or 200, shown, { Location = ("jobs/%d?job_token=%s"):format(job.id, shown.token) }
end

---@async
---@type weir.ApiAction
local function get(request)
  local seconds = wait_of(request)
  return 200, describe_after(request, find(request), seconds)
end

---@async
---@type weir.ApiAction
local function cancel(request)
  local seconds, job = wait_of(request), find(request)
  ask(request, "cancel", job)
  local is_described, shown = pcall(describe_after, request, job, seconds)
  if is_described then return Gateway.has_ended(shown) and 200 or 202, shown end
  -- A queue that keeps no ended job has removed it.
  if shown.kind ~= "absent" then error(shown, 0) end
  return 200, { id = job.id, queue = job.queue, token = view.token_of(job), state = "cancelled" }
end

---@async
---@type weir.ApiAction
local function send(request)
  local value = request.body == "" or Gateway.checked(weir.json.decode, request.body)
  local unique = request.query.unique or request.idempotency_key
  return 200, { sent = ask(request, "send", find(request), request.event, value, unique) }
end

---Each has its pattern, and for each method the action and the names of its parameters.
---@type table[]
local ROUTES = {
  { "^/v1/queues/([^/]+)/jobs$", POST = { push, "wait" } },
  {
    "^/v1/queues/([^/]+)/jobs/(%d+)$",
    GET = { get, "wait", "job_token" },
    DELETE = { cancel, "wait", "job_token" },
  },
  { "^/v1/queues/([^/]+)/jobs/(%d+)/events/([^/]+)$", POST = { send, "unique", "job_token" } },
}

---@param text string
---@param names string[]
---@return table<string, string>? query
---@return string? problem
local function read_query(text, names)
  local query, listed = {}, table.concat(names, " and ")
  for pair in text:gsub("+", " "):gmatch "[^&]+" do
    local name, value = pair:match "^([^=]*)=?(.*)"
    if name ~= names[1] and name ~= names[2] then
      return nil, ("unknown parameter '%s'; this takes %s"):format(name, listed)
    end
    if query[name] then return nil, ("the parameter '%s' is given twice"):format(name) end
    query[name] = percent.decode(value)
  end
  return query
end

---Fills in the request's queue, id, event and query.
---@param request table
---@param method string
---@param target string
---@return any action a weir.ApiAction, or the status that refuses it
---@return string? problem
---@return table<string, string>? headers
return function(request, method, target)
  local path, query = target:match "^([^?]*)%??(.*)"
  for _, route in ipairs(ROUTES) do
    local queue, digits, event = path:match(route[1])
    local id = math.tointeger(tonumber(digits or "0"))
    if queue and id and id < 2 ^ 53 then
      local entry, allowed = route[method], route.POST and "POST" or "GET, DELETE"
      if not entry then return 405, "this takes " .. allowed, { Allow = allowed } end
      local problem
      request.query, problem = read_query(query, { table.unpack(entry, 2) })
      request.queue, request.id, request.event = percent.decode(queue), id, event and percent.decode(event)
      return problem and 400 or entry[1], problem
    end
  end
  return 404, "there is nothing here; jobs are at /v1/queues/QUEUE/jobs"
end
