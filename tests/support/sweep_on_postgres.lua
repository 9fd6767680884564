-- Runs the sweep of weir.sql against a PostgreSQL of its own.
local command = require "support.command"
local weir = require "weir"

local server = require "support.postgres"()
weir.run({ command.build .. "/sweep", "tests/sweep/sql.lua" }, { env = { SWEEP_DATABASE = server.url } })
