-- Whatever fails, a transaction is whole or absent. The one connection comes back, unless no memory ever does.
local weir = require "weir"

local db <close> = weir.sql.open(os.getenv "SWEEP_DATABASE" or weir.fs.tempdir() .. "/app.db", { pool = 1 })
db:query "drop table if exists t; create table t (id integer, body json)"
db:transaction(function() db:rows("select * from t where cast($1 as text) = ''", "")() end)

local function work()
  db:transaction(function(tx)
    tx:query("insert into t values ($1, $2)", 1, { "a" })
    tx:transaction(function() db:query "insert into t values (2, null)" end)
  end)
  for row in db:rows "select * from t where id = 1" do
    assert(row.body[1] == "a")
  end
end

local has_memory = false

local function note_memory() has_memory = { {}, {} } end

require "support.sweep"(function(q)
  local _ <close> = setmetatable({}, { __close = note_memory })
  q:push(work):await()
end)
if has_memory and select(2, db:query "delete from t") == 1 then os.exit(3) end
