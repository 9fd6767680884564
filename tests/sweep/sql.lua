-- Whatever fails, a transaction is whole or absent, and the one connection can still be used.
local weir = require "weir"

local db <close> = weir.sql.open(os.getenv "SWEEP_DATABASE" or ":memory:", { pool = 1 })
db:query "drop table if exists t; create table t (id integer, body json)"
db:transaction(function() db:rows("select * from t where cast($1 as text) = ''", "")() end)
require "support.sweep"(function()
  db:transaction(function(tx)
    tx:query("insert into t values ($1, $2)", 1, { "a" })
    tx:transaction(function() db:query "insert into t values (2, null)" end)
  end)
  for row in db:rows "select * from t where id = 1" do
    assert(row.body[1] == "a")
  end
end)
local _, count = db:query "delete from t"
if count == 1 then os.exit(3) end
