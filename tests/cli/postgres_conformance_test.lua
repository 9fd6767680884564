-- Stored jobs on PostgreSQL. The suite starts itself again, on virtual time.
local on_postgres = require "support.on_postgres"
local suite = require "support.suite"

TestPostgresStore = on_postgres(require "support.store_conformance")

suite.run()
