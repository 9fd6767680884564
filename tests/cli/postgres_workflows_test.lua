-- Workflows on PostgreSQL. The suite starts itself again, on virtual time.
local on_postgres = require "support.on_postgres"
local suite = require "support.suite"

TestWorkflows = on_postgres(require "support.workflow_conformance")

suite.run()
