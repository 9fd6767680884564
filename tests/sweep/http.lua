-- luacheck: read globals server_port
local weir = require "weir"

local http, url = weir.http, "http://127.0.0.1:" .. server_port()

require "support.sweep"(function()
  local response = http.post(url, { body = "text", headers = { key = "value" } })
  assert(response.body == "[1]" and response.headers.x == "a, b")
  local streamed = ""
  http.get(url, { on_data = function(chunk) streamed = streamed .. chunk end })
  assert(streamed == "[1]")
  local api = http.client { base = url, cookies = true, auth = function() return "Bearer token" end }
  assert(api:post("", { multipart = { a = "b" } }).body == "[1]")
end, { only_memory = true })
