-- --listen: routes requests, and keeps out those that may not be made.
local answer = require "weir.dashboard.answer"
local api = require "weir.dashboard.api"
local core = require "weir.core"
local ending = require "weir.dashboard.ending"
local failures = require "weir.dashboard.failures"
local history = require "weir.dashboard.history"
local httpd = require "weir.driver.httpd"
local hub = require "weir.observe.hub"
local later = require "weir.dashboard.later"
local metrics = require "weir.dashboard.metrics"
local percent = require "weir.common.percent"
local state = require "weir.dashboard.state"
local stores = require "weir.dashboard.stores"
local weir = require "weir"

local server = { title = _G.arg and _G.arg[0] or "weir", store_only = false, is_started = false }

-- The share of the loop's time that requests get, however many come; and the seconds of it that may be saved up.
local SHARE, MAX_SAVED = 0.1, 0.25

local CONNECTIONS = 48

local POLICY = "default-src 'none'; script-src 'nonce-%s'; style-src 'nonce-%s'; connect-src 'self'; img-src data:; "
  .. "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

local token, viewed_until = "", 0

---Compares two texts in a time that does not tell where they differ.
---@param given? string
---@return boolean
local function is_token(given)
  if not given or #given ~= #token then return false end
  local difference = 0
  for i = 1, #token do
    difference = difference | given:byte(i) ~ token:byte(i)
  end
  return difference == 0
end

---@param header weir.HttpLookUp
---@param query weir.HttpLookUp
---@return string?
local function given_token(header, query)
  local own = header "X-Weir-Token"
  return own and percent.decode(own) or (header "Authorization" or ""):match "^Bearer (.*)" or query "token"
end

---A browser sends the page's own header only from the page's origin, which behind a proxy is not the `Host`.
---@param header weir.HttpLookUp
---@return boolean
local function is_foreign(header)
  if header "X-Weir-Token" then return false end
  local origin = header "Origin"
  return origin ~= nil and (origin:match "^https?://(.*)" or false) ~= header "Host"
end

---@type table<string, fun(query: weir.HttpLookUp, listener: weir.HttpServer): ...>
local PAGES = {}

PAGES["/healthz"] = function() return answer(200, "ok") end

PAGES["/metrics"] = function()
  return answer(200, metrics(weir.snapshot { tasks = 0 }, stores.view()), "text/plain; version=0.0.4; charset=utf-8")
end

PAGES["/api/state"] = function(query)
  viewed_until = core.real_clock() + 5
  return answer(200, state.describe(server, query))
end

PAGES["/api/end"] = function(_, listener) return ending.hold(listener) end

PAGES["/"] = function()
  local nonce = httpd.random_hex()
  local status, body, headers = answer(200, require "weir.dashboard.assemble"(nonce), "text/html; charset=utf-8")
  headers["Content-Security-Policy"] = POLICY:format(nonce, nonce)
  return status, body, headers
end

---Returns what a weir.HttpHandler does.
---@param listener weir.HttpServer
---@param request { method: string, path: string, header: weir.HttpLookUp, query: weir.HttpLookUp, has_body: boolean }
---@return any ...
local function route(listener, request)
  local method, path, header, query = request.method, request.path, request.header, request.query
  if request.has_body and not path:find "^/api/stores/%d+/send$" then
    return answer(413, "a request has no body here")
  end
  local is_open = path == "/healthz" or path == "/metrics"
  if not is_open and not is_token(given_token(header, query)) then
    return answer(403, "this needs the token in the URL that weir printed at its start")
  end
  local perform, allowed = api.route_at(path)
  if not perform and not PAGES[path] then return answer(404, "there is nothing here") end
  allowed = allowed or "GET"
  if method ~= allowed and (perform or method ~= "HEAD") then
    local status, body, headers = answer(405, "this takes " .. allowed)
    headers.Allow = allowed
    return status, body, headers
  end
  if not perform then return PAGES[path](query, listener) end
  if method == "POST" and is_foreign(header) then return answer(403, "another site may not make changes") end
  if api.is_for_another_run(query) then return answer(409, "the run has restarted, so nothing was changed") end
  local status, body = perform(query)
  if type(status) == "function" then return later(listener, status) end
  return answer(status, body)
end

---@param listener weir.HttpServer
---@param descriptor integer
---@param jobs_api? weir.JobsApi serving it is what the run is for, so requests then get all the time that they need
---@return weir.Watcher
local function watcher_of(listener, descriptor, jobs_api)
  local saved, last_tick, began = MAX_SAVED, core.real_clock(), 0
  local function handle(method, path, header, query, target, has_body)
    if jobs_api and path:find "^/v1/" then
      local is_allowed = is_token((header "Authorization" or ""):match "^[Bb]earer (.*)")
      return jobs_api:open(listener, method, target, header, is_allowed)
    end
    if core.real_clock() - began > saved + MAX_SAVED then return answer(503, "too many requests") end
    local request = { method = method, path = path, header = header, query = query, has_body = has_body }
    local ok, status, body, headers = pcall(route, listener, request)
    if ok then return status, body, headers end
    return answer(500, core.error_text(status))
  end
  local function serve()
    began = core.real_clock()
    if saved > 0 then listener:run(handle) end
    if not jobs_api then saved = saved - (core.real_clock() - began) end
    core.poll(descriptor, saved > 0)
  end
  return {
    what = "the dashboard",
    serve = serve,
    tick = function(real_time)
      saved, last_tick = math.min(saved + (real_time - last_tick) * SHARE, MAX_SAVED), real_time
      stores.tick(real_time, real_time < viewed_until)
      ending.tick(real_time)
      serve()
    end,
    exit = function(status)
      core.poll(descriptor, false)
      local function last_state()
        local last = state.describe(server, function() return nil end)
        last.exit_status = status
        return last
      end
      pcall(ending.announce, last_state, function()
        began, saved = core.real_clock(), 0
        listener:run(handle)
      end)
      listener:close()
    end,
  }
end

---@param address string [HOST:]PORT
---@param jobs_api? weir.JobsApi
function server.start(address, jobs_api)
  local host, port = address:match "^%[?(.-)%]?:?(%d+)$"
  if not host or tonumber(port) > 65535 then
    error(("cannot listen on '%s': expected [HOST:]PORT"):format(address), 0)
  end
  host = host == "" and "127.0.0.1" or host
  local shown = host:find ":" and "[" .. host .. "]" or host
  local listener, bound, descriptor = httpd.listen(host, port, jobs_api and jobs_api.connections or CONNECTIONS)
  if not listener then error(("cannot listen on %s:%s: %s"):format(shown, port, bound), 0) end
  local chosen = os.getenv "WEIR_TOKEN" or ""
  token, server.is_started = chosen ~= "" and chosen or httpd.random_hex(), true
  hub.add(history.watcher)
  hub.add(failures.watcher)
  hub.add(watcher_of(listener, descriptor, jobs_api))
  io.stderr:write(("weir: dashboard at http://%s:%d/?token=%s\n"):format(shown, bound, percent.encode(token)))
  if jobs_api then io.stderr:write(("weir: JSON API at http://%s:%d/v1\n"):format(shown, bound)) end
end

return server
