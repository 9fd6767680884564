-- Stored jobs and workflows on PostgreSQL. The suite starts itself again, on the real clock and on virtual time.
local command = require "support.command"
local new_database = require "support.new_database"
local suite = require "support.suite"
local weir = require "weir"

local function run_again(...)
  local env = { POSTGRES_URL = require "support.postgres"().url }
  command.expect(command.run({ ... }, { env = env }), 0)
end

if os.getenv "POSTGRES_URL" then
  TestPostgresStore = require "support.store_conformance"(new_database)
  TestWorkflows = weir.support.virtual_time and require "support.workflow_conformance"(new_database) or nil
else
  TestPostgres = {
    test_on_the_real_clock = function() run_again(arg[0]) end,
    test_on_virtual_time = function() run_again("--virtual-time", arg[0]) end,
  }
end

suite.run()
