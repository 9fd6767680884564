-- The tables and functions of a job store on PostgreSQL, and how a database gets them. docs/formats.md explains them.
local support = require "weir.support"

local FORMAT = 2

-- An index takes only short values, so those that users choose are indexed by their hashes.
local TABLES = [[
  CREATE SEQUENCE weir.ids;
  CREATE TABLE weir.queues (
    id serial PRIMARY KEY, name bytea NOT NULL UNIQUE, version bigint NOT NULL DEFAULT 0, state bytea NOT NULL)
    WITH (fillfactor = 20);
  CREATE TABLE weir.clients (
    id text PRIMARY KEY, number bigint NOT NULL, at timestamptz NOT NULL, replies bytea NOT NULL)
    WITH (fillfactor = 20);
  CREATE TABLE weir.jobs (
    id bigint PRIMARY KEY, token bigint NOT NULL, queue integer NOT NULL, state text NOT NULL,
    priority integer NOT NULL, rank bigint NOT NULL, turn bigint NOT NULL, key_rank float8, fair_turn bigint,
    lane bytea, pushed float8 NOT NULL, since float8 NOT NULL, at float8, worker text, key bytea, uniq bytea,
    attempts integer NOT NULL DEFAULT 0, failures integer NOT NULL DEFAULT 0, losses integer NOT NULL DEFAULT 0,
    holds_key boolean, continues boolean, has_details boolean,
    head bytea NOT NULL, arguments bytea NOT NULL, outcome bytea)
    WITH (autovacuum_vacuum_scale_factor = 0.02);
  CREATE INDEX by_turn ON weir.jobs (queue, coalesce(sha256(lane), ''), rank, coalesce(fair_turn, turn))
    WHERE state = 'ready';
  CREATE INDEX by_key ON weir.jobs (queue, sha256(key), coalesce(key_rank, rank), turn)
    WHERE key IS NOT NULL AND state IN ('ready', 'parked');
  CREATE INDEX by_since ON weir.jobs (queue, since) WHERE state IN ('ready', 'parked');
  CREATE INDEX waiting ON weir.jobs (queue, id) WHERE state IN ('ready', 'parked', 'delayed', 'blocked', 'suspended');
  CREATE INDEX running ON weir.jobs (queue, id) WHERE worker IS NOT NULL;
  CREATE INDEX by_held_key ON weir.jobs (queue, sha256(key)) WHERE holds_key;
  CREATE INDEX by_time ON weir.jobs (queue, state, at, id) WHERE at IS NOT NULL;
  CREATE INDEX by_uniq ON weir.jobs (queue, sha256(uniq)) WHERE uniq IS NOT NULL;
  CREATE TABLE weir.timers (queue integer NOT NULL, kind text NOT NULL, name bytea NOT NULL, at float8 NOT NULL);
  CREATE UNIQUE INDEX timer_by_name ON weir.timers (queue, kind, sha256(name));
  CREATE INDEX by_due ON weir.timers (queue, kind, at);
  CREATE TABLE weir.entries (queue integer NOT NULL, kind text NOT NULL, name bytea NOT NULL, value bytea NOT NULL);
  CREATE UNIQUE INDEX entry_by_name ON weir.entries (queue, kind, sha256(name));
  CREATE TABLE weir.inbox (
    queue bytea NOT NULL, id bigint NOT NULL DEFAULT nextval('weir.ids'),
    made timestamptz NOT NULL DEFAULT clock_timestamp(),
    name text NOT NULL, value text NOT NULL, uniq text, key text, priority integer, delay interval,
    is_event boolean NOT NULL, job bigint, job_uniq text, PRIMARY KEY (queue, id));
  CREATE INDEX inbox_by_uniq ON weir.inbox (queue, md5(uniq)) WHERE uniq IS NOT NULL;
]]

-- These only check what they are given, and add a row to the inbox. So they hold no lock that a worker needs until
-- their caller commits, and the rules of jobs are not written a second time.
local FUNCTIONS = [[
  CREATE FUNCTION weir.check_request(queue text, name text, value jsonb) RETURNS bytea LANGUAGE plpgsql AS $$
  BEGIN
    IF (queue !~ '[\x01-\x1f\x7f]' AND octet_length(queue) BETWEEN 1 AND 200) IS NOT TRUE THEN
      RAISE invalid_parameter_value USING
        MESSAGE = 'bad queue name: expected 1 to 200 bytes, with no control character';
    ELSIF (name !~ '[\x01-\x1f\x7f]' AND octet_length(name) BETWEEN 1 AND 200) IS NOT TRUE THEN
      RAISE invalid_parameter_value USING MESSAGE = 'bad name: expected 1 to 200 bytes, with no control character';
    ELSIF octet_length(value::text) > 1048576 THEN
      RAISE program_limit_exceeded USING MESSAGE = 'the JSON is over 1 MiB; store it in a table, and pass its key';
    END IF;
    RETURN convert_to(queue, 'UTF8');
  END $$;

  CREATE FUNCTION weir.push(
    queue text, handler text, arguments jsonb DEFAULT '[]', "unique" text DEFAULT NULL, key text DEFAULT NULL,
    priority integer DEFAULT NULL, delay interval DEFAULT NULL)
  RETURNS bigint LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    target bytea := weir.check_request(push.queue, handler, push.arguments);
    result bigint;
  BEGIN
    IF jsonb_typeof(push.arguments) IS DISTINCT FROM 'array' THEN
      RAISE invalid_parameter_value USING MESSAGE = 'bad arguments: expected a JSON array, such as [{"to": "Ada"}]';
    END IF;
    IF "unique" IS NOT NULL THEN
      SELECT id INTO result FROM (
        SELECT j.id FROM weir.jobs j JOIN weir.queues q ON q.id = j.queue
          WHERE q.name = target AND j.uniq IS NOT NULL AND sha256(j.uniq) = sha256(convert_to("unique", 'UTF8'))
            AND j.state NOT IN ('cancelled', 'cancelling')
        UNION ALL
        SELECT i.id FROM weir.inbox i
          WHERE i.queue = target AND i.uniq IS NOT NULL AND md5(i.uniq) = md5("unique") AND NOT i.is_event) known;
      IF FOUND THEN RETURN result; END IF;
    END IF;
    INSERT INTO weir.inbox (queue, name, value, uniq, key, priority, delay, is_event)
      VALUES (target, handler, push.arguments::text, "unique", push.key, push.priority, push.delay, false)
      RETURNING id INTO result;
    PERFORM pg_notify('weir_work_' || md5(target), '{"work":true}');
    RETURN result;
  END $$;

  CREATE FUNCTION weir.add_event(queue text, job bigint, job_unique text, name text, value jsonb, "unique" text)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
  DECLARE
    target bytea := weir.check_request(add_event.queue, add_event.name, add_event.value);
  BEGIN
    IF add_event.value IS NULL OR add_event.value = 'null' OR add_event.job IS NULL AND job_unique IS NULL THEN
      RAISE null_value_not_allowed USING MESSAGE = 'an event needs a job, and a value other than null';
    END IF;
    INSERT INTO weir.inbox (queue, name, value, uniq, is_event, job, job_uniq)
      VALUES (target, add_event.name, add_event.value::text, "unique", true, add_event.job, job_unique);
    PERFORM pg_notify('weir_work_' || md5(target), '{"stop":true}');
  END $$;

  CREATE FUNCTION weir.send(queue text, job bigint, name text, value jsonb DEFAULT 'true', "unique" text DEFAULT NULL)
  RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS
    'SELECT weir.add_event($1, $2, NULL, $3, $4, $5)';

  CREATE FUNCTION weir.send(queue text, job text, name text, value jsonb DEFAULT 'true', "unique" text DEFAULT NULL)
  RETURNS void LANGUAGE sql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS
    'SELECT weir.add_event($1, NULL, $2, $3, $4, $5)';
]]

-- The first key of each of weir's advisory locks: "weiS", "weiC" and "weiQ".
local schema = { SCHEMA_LOCK = 0x77656953, CLIENT_LOCK = 0x77656943, QUEUE_LOCK = 0x77656951 }

local LOOK = [[SELECT to_regnamespace('weir') IS NOT NULL AS has_schema,
  EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('weir') AND relname = 'format') AS has_format,
  EXISTS (SELECT FROM pg_class WHERE relnamespace = to_regnamespace('weir')) AS has_tables]]

---@async
---@param session weir.PostgresSession
local function create(session)
  local lock = ("BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(%d, 0)"):format(schema.SCHEMA_LOCK)
  session:script(lock)
  local found = session:script(LOOK)[1][1]
  if not found.has_schema then session:script "CREATE SCHEMA weir" end
  if not found.has_tables then
    session:script(TABLES .. FUNCTIONS .. ("CREATE TABLE weir.format AS SELECT %d AS version"):format(FORMAT))
  end
  session:script "COMMIT"
end

---Raises unless the database has a store that this weir can use.
---@async
---@param session weir.PostgresSession
---@param may_create boolean
function schema.open(session, may_create)
  local found = session:script(LOOK)[1][1]
  if may_create and not found.has_tables then
    create(session)
    found = session:script(LOOK)[1][1]
  end
  local row = found.has_format and session:script("SELECT * FROM weir.format")[1][1]
  local version = row and math.tointeger(row.version)
  if version == FORMAT then return end
  local problem = "it is not a job store of weir's"
  if version and version > FORMAT then
    problem = ("it is from a newer weir: its format is %d, and this one reads %d"):format(version, FORMAT)
  end
  support.raise("parse", ("cannot open '%s': %s"):format(session.shown, problem))
end

return schema
