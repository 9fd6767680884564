-- The commands of `weir jobs` that serve a store over HTTP until they are stopped.
local core = require "weir.core"
local server = require "weir.dashboard.server"
local weir = require "weir"

---@type table<string, async fun(call: weir.JobsCall)>
local run = {}

---@async
---@param call weir.JobsCall
---@param api? weir.JobsApi
local function serve(call, api)
  server.title, server.store_only = call.client.address, true
  if not server.is_started then server.start(call.options.listen or "0", api) end
  pcall(core.until_stop, weir.sleep, math.huge)
end

---@async
function run.dashboard(call) serve(call) end

---@async
function run.serve(call)
  if server.is_started then call.refuse "--listen goes after serve" end
  local api = require("weir.api.server").new(call.client)
  serve(call, api)
  api:finish()
end

return run
