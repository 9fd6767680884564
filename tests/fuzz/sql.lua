-- Any text can be read as SQL, and quoting it hides its words and parameters. An array is refused or read, and a list of
-- the input's pieces comes back from the text that PostgreSQL would write for it.
local support = require "fuzz.support"

local read_array = require "weir.sql.postgres.array"
local read_statement = require "weir.sql.statement"

local FORMAT = { delimiter = ",", element = tostring, list = function() return {} end, null = {} }

local function check_statement(input, dialect)
  local statement = read_statement(input, dialect)
  assert(not (statement.is_query and statement.writes), "a query writes")
  local quoted = { "'" .. input:gsub("'", "''") .. "'", '"' .. input:gsub('"', '""') .. '"' }
  if dialect == "postgres" then quoted[3] = "e'" .. input:gsub("['\\]", "\\%0") .. "'" end
  for _, text in ipairs(quoted) do
    statement = read_statement("select " .. text .. ", $1", dialect)
    assert(statement.is_query and statement.parameters == 1, "what is quoted has been taken for SQL")
  end
end

local function check_array(input)
  support.attempt("not well formed$", read_array, input, FORMAT)
  local pieces, quoted = {}, {}
  for piece in input:gmatch "[^ ]*" do
    pieces[#pieces + 1], quoted[#quoted + 1] = piece, '"' .. piece:gsub('["\\]', "\\%0") .. '"'
  end
  local list = read_array("{{" .. table.concat(quoted, ",") .. "}}", FORMAT)[1]
  assert(#list == #pieces and table.concat(list, " ") == table.concat(pieces, " "), "the array has changed")
end

local function check(input)
  check_statement(input, "postgres")
  check_statement(input, "sqlite")
  check_array(input)
end

local function seeds()
  return {
    "with a as (delete from t returning *) select $1, e'\\'', $x$;$x$ /* /* */ */ for update; -- end",
    "pragma user_version = 1; explain analyze insert into [a b] values (`c`, $2)",
    '[0:1][1:2]={{a,NULL},{"b\\"",""}}',
  }
end

return { check = check, seeds = seeds, max_lines = 2000000 }
