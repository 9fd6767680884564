-- Workflows on Redis. The suite starts itself again, on virtual time.
local command = require "support.command"
local suite = require "support.suite"

local url, databases = os.getenv "CONFORMANCE_URL", 0

if url then
  TestWorkflows = require "support.workflow_conformance"(function()
    databases = databases + 1
    return ("%s/%d"):format(url, databases)
  end)
else
  TestWorkflows = {
    test_on_virtual_time = function()
      local env = { CONFORMANCE_URL = require "support.redis"().url }
      command.expect(command.run({ "--virtual-time", arg[0] }, { env = env }), 0)
    end,
  }
end

suite.run()
