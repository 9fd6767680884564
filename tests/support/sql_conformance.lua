-- What weir.sql does alike on each database. `new_address()` gives an empty one.
local lu = require "luaunit"
local suite = require "support.suite"
local weir = require "weir"

local equals, json, raises, refuses = lu.assertEquals, weir.json, suite.raises, suite.refuses

local ENDLESS = "with recursive r (n) as (select 1 union all select n + 1 from r) select n from r"
local SLOW = ("select count(*) as n from (%s) as s where n < 0"):format(ENDLESS)
local MANY = 20000 -- more than a batch

local function numbers(count) return ("%s limit %d"):format(ENDLESS, count) end

return function(new_address, blob_type)
  local tests = {}

  local function open(options)
    local db = weir.sql.open(new_address(), options)
    weir.defer(function() db:close() end)
    db:query "create table t (id bigint primary key)"
    return db
  end

  local function add(db, id) return db:query("insert into t values ($1)", id) end

  local function ids(db)
    local list = {}
    for position, row in ipairs(db:query "select id from t order by id") do
      list[position] = row.id
    end
    return list
  end

  function tests.test_values_come_back_as_they_went()
    local db = open()
    db:query(("create table v (i bigint, f double precision, b boolean, s text, y %s, j json)"):format(blob_type))
    for _, row in ipairs {
      {
        i = math.maxinteger,
        f = 0.1 + 0.2,
        b = true,
        s = "'); drop table v; -- $1 \\x41 é",
        y = "\0\255",
        j = { a = { 1 } },
      },
      { i = math.mininteger, f = -math.huge, b = false, s = "", y = "\\x41", j = json.array() },
      { f = 3.0, y = "" },
      { f = 5e-324, s = "NULL" },
      {},
    } do
      db:query("insert into v values ($1, $2, $3, $4, $5, $6)", row.i, row.f, row.b, row.s, row.y, row.j)
      equals(db:rows "select * from v"(), row)
      local found = db:query("delete from v returning *")[1]
      equals(
        { found, math.type(found.f or 0), math.type(found.i or 0.0) },
        { row, math.type(row.f or 0), math.type(row.i or 0.0) }
      )
    end
    db:query("insert into v (y, s, i) values ($1, $2, $3)", weir.sql.blob "abc", json.null, 7.0)
    equals(db:query("select y, s, i from v where y = $1", weir.sql.blob "abc"), { { y = "abc", i = 7 } })
    equals(json.encode((db:query "select * from t")), "[]")
  end

  function tests.test_parameters_go_by_their_numbers()
    local sql = "select cast($2 as text) as a, cast($1 as text) as b, cast($2 as text) as c, '$3' as d -- $4"
    equals(open():query(sql, "one", "two"), { { a = "two", b = "one", c = "two", d = "$3" } })
  end

  function tests.test_misuse_is_refused_at_the_callers_line()
    local db = open()
    refuses("has parameters up to $2, and got 1 value", db.query, db, "select $1, $2", 1)
    refuses("has no $1, and got 1 value", db.rows, db, "select ?", 1)
    refuses("bad $1", db.query, db, "select $1", print)
    refuses("must be one statement", db.query, db, "select $1; select 2", 1)
    refuses("rows takes one statement", db.rows, db, "select 1; select 2")
    refuses("no zero byte", db.query, db, "select 1\0; drop table t")
    refuses("bad isolation", db.transaction, db, print, { isolation = "serializable; drop table t" })
    refuses("left a transaction open", db.query, db, "begin; insert into t values (1)")
    equals(ids(db), {})
  end

  function tests.test_changed_rows_are_counted()
    local db = open()
    equals({ db:query "insert into t values (1), (2), (3)" }, { {}, 3 })
    equals(select(2, db:query "select * from t"), 0)
    equals(select(2, db:query "create table u (id integer)"), 0)
    equals({ db:query("update t set id = 9 where id = $1 returning id", 3) }, { { { id = 9 } }, 1 })
    equals(select(2, db:query "delete from t where id > 100"), 0)
  end

  function tests.test_several_statements_are_all_or_nothing()
    local db = open()
    equals(db:query "insert into t values (1); select 0 as x; select id from t; -- done", { { id = 1 } })
    local err = raises("io", db.query, db, "insert into t values (2); insert into t values (1)")
    equals({ err.code, err.retryable, ids(db) }, { "23505", false, { 1 } })
    db:query "begin; insert into t values (3); commit"
    raises("io", db.query, db, "begin; insert into t values (4); insert into t values (1); commit")
    equals({ ids(db), db:query " -- nothing" }, { { 1, 3 }, {}, 0 })
  end

  function tests.test_a_transaction_commits_or_leaves_nothing()
    local db, problem, kept = open { pool = 1 }, {}, nil
    local results = table.pack(db:transaction(function(tx)
      kept = tx
      add(tx, 1)
      return nil, "two", nil
    end))
    equals(results, { [2] = "two", n = 3 })
    raises("closed", add, kept, 2)
    local _, err = pcall(db.transaction, db, function(tx)
      add(tx, 3)
      add(db, 4)
      error(problem)
    end)
    lu.assertIs(err, problem)
    local added = weir.channel(1)
    local task = weir.spawn(db.transaction, db, function(tx)
      added:send(add(tx, 5) and true)
      weir.sleep "1h"
    end)
    added:receive()
    task:cancel()
    refuses("it has ended the transaction", db.transaction, db, function(tx) tx:query "rollback" end)
    equals(ids(db), { 1 })
  end

  function tests.test_a_commit_that_fails_is_raised()
    local db = open { pool = 1 }
    db:query "create table u (id bigint references t deferrable initially deferred)"
    equals(raises("io", db.transaction, db, function(tx) tx:query "insert into u values (1)" end).code, "23503")
    equals(raises("io", db.query, db, "insert into u values ($1)", 1).code, "23503")
    equals(db:query "select * from u", {})
  end

  function tests.test_an_inner_transaction_rolls_back_alone()
    local db = open { pool = 1 }
    db:transaction(function(tx)
      add(tx, 1)
      raises("io", tx.transaction, tx, function(inner)
        add(inner, 2)
        add(tx, 3)
        add(db, 1)
      end)
      db:transaction(function() add(db, 4) end)
    end)
    equals(ids(db), { 1, 4 })
  end

  function tests.test_tasks_started_inside_belong_to_the_transaction()
    local db = open { pool = 1 }
    local function fill(tx)
      weir.map({ 1, 2, 3, 4, 5, 6 }, function(id)
        pcall(tx.transaction, tx, function()
          add(db, id)
          assert(id % 2 == 1)
        end)
      end)
      weir.spawn({ add, delay = 0.001 }, db, 7)
    end
    pcall(db.transaction, db, function(tx) error(fill(tx)) end)
    equals(ids(db), {})
    db:transaction(fill)
    equals(ids(db), { 1, 3, 5, 7 })
  end

  function tests.test_a_task_from_outside_may_be_given_the_transaction()
    local db, given = open(), weir.channel(1)
    local helper = weir.spawn(function() return add(given:receive(), 1) end)
    db:transaction(function(tx)
      given:send(tx)
      helper:await()
    end)
    equals(ids(db), { 1 })
  end

  function tests.test_others_read_while_a_transaction_is_open_and_do_not_see_it()
    local db, added, seen = open(), weir.channel(1), weir.channel(1)
    local reader = weir.spawn(function() seen:send(added:receive() and ids(db)) end)
    db:transaction(function(tx)
      added:send(add(tx, 1))
      equals(seen:receive(), {})
    end)
    reader:await()
    equals(raises("io", db.transaction, db, function(tx) add(tx, 2) end, { read_only = true }).code, "25006")
  end

  function tests.test_many_tasks_share_a_small_pool()
    local db, q = open { pool = 2 }, weir.queue { limit = 20 }
    add(db, 0)
    for _ = 1, 100 do
      q:push(db.transaction, db, function() db:query "update t set id = id + 1" end)
      q:push(ids, db)
    end
    q:wait()
    equals(ids(db), { 100 })
  end

  function tests.test_a_timeout_stops_the_statement_and_frees_its_connection()
    local db = open { pool = 1 }
    raises("timeout", weir.timeout, 0.05, db.query, db, SLOW)
    raises("timeout", weir.timeout, 0.05, db.rows, db, SLOW)
    raises("timeout", weir.timeout, 0.05, db.query, db, "insert into t " .. ENDLESS)
    raises("timeout", weir.timeout, 0.05, db.transaction, db, function(tx) tx:query(add(tx, 1) and SLOW) end)
    add(db, 1)
    equals(ids(db), { 1 })
  end

  function tests.test_a_transaction_whose_write_was_cut_short_does_not_commit()
    local db = open()
    local err = raises("io", db.transaction, db, function(tx)
      add(tx, -1)
      raises("timeout", weir.timeout, 0.3, tx.query, tx, "insert into t " .. ENDLESS)
      raises("io", add, tx, -2)
    end)
    equals({ err.cause.kind, ids(db) }, { "timeout", {} })
  end

  function tests.test_cancelling_at_any_wait_leaves_all_or_nothing()
    local db = open { pool = 1 }
    for turns = 0, 400, 3 do
      local task = weir.spawn(db.transaction, db, function(tx)
        add(tx, turns)
        tx:transaction(function() return db:rows "select * from t"(), add(db, -turns - 1) end)
      end)
      for _ = 1, turns do
        weir.fs.stat "/"
      end
      task:cancel()
      local is_done = task:result()
      local count = select(2, db:query("delete from t where id in ($1, $2)", turns, -turns - 1))
      lu.assertTrue(count == 2 or count == 0 and task.state == "cancelled", task.state)
      if is_done then break end
    end
  end

  function tests.test_rows_takes_flat_memory()
    local count, most = 0, 0
    for row in open():rows(numbers(200000)) do
      count = count + 1
      assert(row.n == count)
      if count % 20000 == 0 then most = math.max(most, collectgarbage() and collectgarbage "count") end
    end
    equals(count, 200000)
    lu.assertTrue(most < 5000, most)
  end

  function tests.test_rows_that_are_left_early_give_their_connection_back()
    local db = open { pool = 1 }
    local function leave_early()
      for _ = 1, 3 do
        for row in db:rows(ENDLESS) do
          if row.n == 2 then break end
        end
      end
      local rows <close> = db:rows(ENDLESS)
      return rows
    end
    raises("closed", leave_early())
    weir.spawn(function() return db:rows(ENDLESS) end):await()
    db:transaction(function() add(db, leave_early() and 1) end)
    equals(ids(db), { 1 })
  end

  function tests.test_a_loop_over_rows_may_use_the_database()
    local db = open { pool = 1 }
    local function loop()
      local count = 0
      for row in db:rows(("select n, 'a\n\"' as s, 0.5 * cast(n as float) as f from (%s) as s"):format(numbers(MANY))) do
        count = count + 1
        equals(row, { n = count, s = 'a\n"', f = count / 2 })
        if count % 5000 == 1 then weir.spawn(db.query, db, "insert into t select count(*) from t"):await() end
      end
      equals(count, MANY)
    end
    loop()
    db:transaction(loop)
    equals(#ids(db), 8)
  end

  function tests.test_an_open_iterator_does_not_block_a_change_of_its_table()
    local db, count = open(), 1
    db:query("insert into t " .. numbers(MANY))
    local rows = db:rows("select id, $1 || id as padding from t", ("x"):rep(1000))
    rows()
    db:query "drop table t"
    for _ in rows do
      count = count + 1
    end
    equals(count, MANY)
  end

  function tests.test_a_write_through_rows_is_done_in_full()
    local db = open()
    do
      local _ <close> = db:rows(("insert into t %s returning id"):format(numbers(MANY)))
    end
    equals(#ids(db), MANY)
  end

  function tests.test_an_error_in_the_middle_of_rows_is_not_taken_for_their_end()
    local sql = ("select abs(case when n < %d then n else $1 + 0 * cast(n as bigint) end) from (%s) as s"):format(
      MANY,
      ENDLESS
    )
    local rows = open():rows(sql, math.mininteger)
    raises("io", function()
      repeat
      until not rows()
    end)
    raises("closed", rows)
  end

  function tests.test_closing_refuses_more_and_lets_a_transaction_end()
    local address = new_address()
    local db = weir.sql.open(address)
    db:query "create table t (id bigint)"
    local rows = db:rows(ENDLESS)
    db:transaction(function(tx)
      db:close()
      add(tx, 1)
    end)
    raises("closed", ids, db)
    raises("closed", function()
      repeat
      until not rows()
    end)
    local again <close> = weir.sql.open(address)
    equals(ids(again), { 1 })
  end

  function tests.test_only_writes_are_effects()
    local db, hooks, effects = open(), suite.private "weir.flow.workflow_hooks", {}
    local former = hooks.note_effect
    weir.defer(function() hooks.note_effect = former end)
    function hooks.note_effect(what) table.insert(effects, what) end
    db:transaction(function(tx) tx:rows "with s as (select count(*) as n from t) select 'insert into', n from s"() end)
    db:query "explain delete from t"
    equals(effects, {})
    db:query "/* a */ with s as (select 1) insert into t select * from s"
    equals(effects, { "SQL that writes" })
  end

  function tests.test_a_workflow_must_have_its_transaction_in_a_step()
    local db = open()
    local store <close> = weir.jobs.open(weir.fs.tempdir() .. "/jobs.db")
    local q = store:queue "q"
    local function handle(id)
      local function write()
        db:transaction(function(tx) add(tx, id) end)
      end
      if id == 1 then
        weir.step("write", write)
      else
        write()
      end
      return select(2, pcall(function() weir.jobs.current():sleep(0.001) end))
    end
    local inside, outside = q:push("handle", 1), q:push("handle", 2)
    pcall(q.work, q, { handle = handle }, { until_empty = true })
    equals({ inside:result(), ids(db) }, { true, { 1, 2 } })
    lu.assertStrContains(tostring(select(2, outside:result())), "SQL that writes")
  end

  function tests.test_a_step_that_was_rolled_back_is_not_taken_for_done()
    local source = ([[
      local db <close> = weir.sql.open %q
      db:query "create table if not exists t (id integer)"
      db:transaction(function(tx)
        weir.step("add", function() tx:query "insert into t values (1)" end)
        assert(os.getenv "PASS")
      end)
      print(#db:query "select * from t")]]):format(new_address())
    local command, words = require "support.command", { "--resume", weir.fs.tempdir() .. "/resume.db", "-" }
    local options = { stdin = 'local weir = require "weir" ' .. source }
    command.expect(command.run(words, options), 1)
    options.env = { PASS = "1" }
    command.expect(command.run(words, options), 0, "1\n")
  end

  return tests
end
