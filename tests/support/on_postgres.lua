local command = require "support.command"

---Gives the tests of a conformance suite; or, at first, one test that starts a server and runs the script again on it.
return function(new_tests)
  if os.getenv "POSTGRES_URL" then return new_tests(require "support.new_database") end
  return {
    test_on_virtual_time = function()
      local env = { POSTGRES_URL = require "support.postgres"().url }
      command.expect(command.run({ "--virtual-time", arg[0] }, { env = env }), 0)
    end,
  }
end
