local suite = require "support.suite"
local weir = require "weir"

TestSqliteStore = require "support.store_conformance"(function() return weir.fs.tempdir() .. "/jobs.db" end)

suite.run()
