-- The conformance suite on Redis: on the server's clock and with news, and then on virtual time.
local command = require "support.command"
local suite = require "support.suite"

local url = os.getenv "CONFORMANCE_URL"
local server = not url and require "support.redis"()
local databases = url and 100 or 0

TestRedisStore = require "support.store_conformance"(function()
  databases = databases + 1
  return ("%s/%d"):format(url or server.url, databases)
end)

if server then
  function TestRedisStore.test_zz_all_that_on_virtual_time()
    command.expect(command.run({ "--virtual-time", arg[0] }, { env = { CONFORMANCE_URL = server.url } }), 0)
  end
end

suite.run()
