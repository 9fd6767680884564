-- A store with `weir jobs STORE serve` on it, and a worker in the test's own process.
local command = require "support.command"
local lu = require "luaunit"
local weir = require "weir"

local TOKEN = "the-token"

local Api = { TOKEN = TOKEN }
Api.__index = Api

---The queue "q" has these.
Api.HANDLERS = {
  echo = function(...) return ... end,
  add = function(a, b) return a + b end,
  fail = function(message) error { kind = "odd", message = message } end,
  bytes = function() return "\xff\0" end,
  holes = function() return nil, 1, nil end,
  listen = function(name) return weir.jobs.current():receive(name) end,
  hang = function() weir.sleep "1h" end,
}

---Starts the server, on the port that it had before if any.
function Api:start()
  local shell = 'ulimit -n "$0"; exec "$@" 2>&1'
  local words = { "env", "WEIR_TOKEN=" .. TOKEN, command.weir, "jobs", self.address, "serve", "--listen", self.port }
  self.process = command.launch { "/bin/sh", "-c", shell, self.descriptors, table.unpack(words) }
  self.process:next_line()
  self.url, self.port = self.process:next_line():match "^weir: JSON API at (http://127%.0%.0%.1:(%d+))/v1$"
end

---Returns the status, the decoded answer and the response. A body that is no string is sent as JSON.
function Api:call(method, target, body, headers)
  headers = headers or {}
  headers.authorization = headers.authorization or "Bearer " .. TOKEN
  body = type(body) == "table" and weir.json.encode(body) or body
  target = target:find "^/" and target or "/v1/queues/" .. target
  local response =
    weir.http.request { method = method, url = self.url .. target, body = body, headers = headers, check = false }
  lu.assertEquals(response.headers["content-type"], "application/json")
  local exchange = { method = method, target = target, status = response.status, answer = response.body }
  exchange.headers, exchange.body = response.headers, response.status < 300 and body or nil
  table.insert(self.exchanges, exchange)
  return response.status, response:json(), response
end

---Checks the status, and returns the decoded answer and the response.
function Api:expect(status, ...)
  local got, answer, response = self:call(...)
  lu.assertEquals(got, status, response.body)
  return answer, response
end

---Starts a worker that ends with its store.
function Api.work_on(q, handlers)
  return weir.spawn(function()
    local ok, err = pcall(q.work, q, handlers or Api.HANDLERS, { limit = 8 })
    assert(ok or err.kind == "closed", err)
  end)
end

function Api:work(handlers) Api.work_on(self.q, handlers) end

function Api:__close()
  self.process:kill()
  self.store:close()
end

---@param options? { address: string?, descriptors: integer? }
function Api.new(options)
  local self = setmetatable({ port = 0, exchanges = {}, descriptors = options and options.descriptors or 1024 }, Api)
  self.address = options and options.address or weir.fs.tempdir() .. "/jobs.db"
  self.store = weir.jobs.open(self.address)
  self.q = self.store:queue "q"
  self:start()
  return self
end

return Api
