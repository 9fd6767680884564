#include "connection.h"

#include <openssl/ssl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "../common/object.h"
#include "login.h"
#include "values.h"

enum { SELF = 1 };

static connection *check_open(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, self && self->handle, SELF, "closed connection");
  return self;
}

static void drop_leftovers(connection *self) {
  PQclear(self->result);
  PQfreemem(self->block);
  self->result = NULL;
  self->block = NULL;
}

static int connection_close(lua_State *L) {
  connection *self = lua_touserdata(L, SELF);
  drop_leftovers(self);
  login_drop(self);
  if (self->handle) login_end(self->handle);
  self->handle = NULL;
  return 0;
}

static void set_text(lua_State *L, const char *name, const char *text) {
  lua_pushstring(L, text);
  lua_setfield(L, -2, name);
}

/* Pushes "failed" and a failure after which the connection is of no more use. */
static int report_loss(lua_State *L, const char *message) {
  lua_pushliteral(L, "failed");
  lua_createtable(L, 0, 2);
  set_text(L, "message", message);
  lua_pushboolean(L, true);
  lua_setfield(L, -2, "is_lost");
  return 2;
}

static int report_error(lua_State *L, const PGresult *result) {
  const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
  if (!code) return report_loss(L, PQresultErrorMessage(result));
  const char *severity = PQresultErrorField(result, PG_DIAG_SEVERITY_NONLOCALIZED);
  report_loss(L, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY));
  lua_pushboolean(L, severity && strcmp(severity, "ERROR") != 0);
  lua_setfield(L, -2, "is_lost");
  set_text(L, "code", code);
  set_text(L, "detail", PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL));
  set_text(L, "hint", PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
  set_text(L, "position", PQresultErrorField(result, PG_DIAG_STATEMENT_POSITION));
  return 2;
}

static int report_queued(lua_State *L, const connection *self, bool is_queued) {
  return is_queued ? 0 : report_loss(L, PQerrorMessage(self->handle));
}

/* (self, name, sql) */
static int connection_prepare(lua_State *L) {
  const connection *self = check_open(L);
  const char *name = luaL_checkstring(L, 2);
  return report_queued(L, self, PQsendPrepare(self->handle, name, luaL_checkstring(L, 3), 0, NULL));
}

/* (self, name) */
static int connection_describe(lua_State *L) {
  const connection *self = check_open(L);
  return report_queued(L, self, PQsendDescribePrepared(self->handle, luaL_checkstring(L, 2)));
}

/* (self, name, ...) */
static int connection_execute(lua_State *L) {
  const connection *self = check_open(L);
  const char *name = luaL_checkstring(L, 2);
  parameters all = values_read_parameters(L, 3);
  return report_queued(
      L, self,
      PQsendQueryPrepared(self->handle, name, all.count, all.values, all.lengths, all.formats, 0));
}

/* (self, sql, ...) */
static int connection_send(lua_State *L) {
  const connection *self = check_open(L);
  const char *sql = luaL_checkstring(L, 2);
  parameters all = values_read_parameters(L, 3);
  return report_queued(L, self,
                       PQsendQueryParams(self->handle, sql, all.count, NULL, all.values,
                                         all.lengths, all.formats, 0));
}

static int connection_sync(lua_State *L) {
  const connection *self = check_open(L);
  return report_queued(L, self, PQpipelineSync(self->handle));
}

/* (self, sql) */
static int connection_script(lua_State *L) {
  const connection *self = check_open(L);
  const char *sql = luaL_checkstring(L, 2);
  return report_queued(L, self, PQexitPipelineMode(self->handle) && PQsendQuery(self->handle, sql));
}

/* libpq may leave part of a TLS record with OpenSSL, where no poll sees it. */
static bool read_input(PGconn *handle) {
  bool is_alive = PQconsumeInput(handle);
  for (const SSL *tls; is_alive && (tls = PQsslStruct(handle, "OpenSSL")) && SSL_pending(tls);) {
    is_alive = PQconsumeInput(handle);
  }
  return is_alive;
}

static int await_server(lua_State *L, PGconn *handle, lua_CFunction continuation) {
  int unsent = PQflush(handle);
  if (unsent < 0 || PQsocket(handle) < 0) return report_loss(L, PQerrorMessage(handle));
  int events = WEIR_READABLE | (unsent ? WEIR_WRITABLE : 0);
  return weir_wait_fd(L, WAIT_LABEL, PQsocket(handle), events, continuation);
}

/* The stack of `receive`. */
enum { ROWS = 2, IS_STREAM, IS_SMALL };

static void append_rows(lua_State *L, connection *self) {
  lua_Integer count = (lua_Integer)lua_rawlen(L, ROWS);
  for (int row = 0; row < PQntuples(self->result); row++) {
    if (count == 0) {
      values_push_other_types(L, self->result);
      lua_setfield(L, ROWS, "types");
    }
    values_push_row(L, self, row);
    lua_rawseti(L, ROWS, ++count);
  }
}

static int report_done(lua_State *L, PGresult *result) {
  lua_pushliteral(L, "done");
  lua_pushstring(L, PQcmdStatus(result));
  lua_pushinteger(L, strtoll(PQcmdTuples(result), NULL, 10));
  if (PQresultStatus(result) == PGRES_COMMAND_OK && PQnfields(result) > 0) {
    values_push_other_types(L, result);
    lua_setfield(L, ROWS, "types");
  }
  for (int at = 0; at < PQnparams(result); at++) {
    lua_pushinteger(L, PQparamtype(result, at));
    lua_rawseti(L, ROWS, at + 1);
  }
  return 3;
}

static int report(lua_State *L, const char *outcome) {
  lua_pushstring(L, outcome);
  return 1;
}

/* Returns how many results it has pushed, or 0 if the statement goes on. */
static int take_result(lua_State *L, connection *self) {
  switch (PQresultStatus(self->result)) {
    case PGRES_SINGLE_TUPLE: append_rows(L, self); return 0;
    case PGRES_TUPLES_OK: append_rows(L, self); return report_done(L, self->result);
    case PGRES_COMMAND_OK:
    case PGRES_EMPTY_QUERY: return report_done(L, self->result);
    case PGRES_PIPELINE_SYNC: return report(L, "synced");
    case PGRES_PIPELINE_ABORTED: return report(L, "skipped");
    case PGRES_COPY_IN:
    case PGRES_COPY_OUT:
    case PGRES_COPY_BOTH:
      report_loss(L, "COPY from STDIN or to STDOUT is not supported");
      set_text(L, "code", "0A000");
      return 2;
    default: return report_error(L, self->result);
  }
}

static int receive_more(lua_State *L);

static int connection_receive(lua_State *L) {
  connection *self = check_open(L);
  PGconn *handle = self->handle;
  luaL_checktype(L, ROWS, LUA_TTABLE);
  /* In a pipeline, one null result ends each statement, and a second means that none is queued. */
  for (int nulls = 0; nulls < 2;) {
    drop_leftovers(self);
    /* Row by row takes longer, but the rows then pile up only in Lua, under the memory cap. */
    if (!lua_toboolean(L, IS_SMALL)) PQsetSingleRowMode(handle);
    if (PQisBusy(handle)) {
      if (lua_toboolean(L, IS_STREAM) && lua_rawlen(L, ROWS) > 0) return report(L, "more");
      return await_server(L, handle, receive_more);
    }
    self->result = PQgetResult(handle);
    if (self->result) {
      int count = take_result(L, self);
      drop_leftovers(self);
      if (count > 0) return count;
    } else if (PQpipelineStatus(handle) == PQ_PIPELINE_OFF && PQenterPipelineMode(handle)) {
      return report(L, "synced");
    } else {
      nulls++;
    }
  }
  return report_loss(L, PQerrorMessage(handle));
}

/* After a loss, the server's last words may still be in libpq's buffer, and `receive` finds either
 * those or the loss. */
static int receive_more(lua_State *L) {
  PGconn *handle = check_open(L)->handle;
  if (read_input(handle) || PQstatus(handle) == CONNECTION_BAD) return connection_receive(L);
  return report_loss(L, PQerrorMessage(handle));
}

static int notification_more(lua_State *L);

/* (self, waits) */
static int connection_notification(lua_State *L) {
  connection *self = check_open(L);
  drop_leftovers(self);
  const PGnotify *found = self->block = PQnotifies(self->handle);
  if (!found) return lua_toboolean(L, 2) ? await_server(L, self->handle, notification_more) : 0;
  lua_pushliteral(L, "notified");
  lua_pushstring(L, found->relname);
  lua_pushstring(L, found->extra);
  drop_leftovers(self);
  return 3;
}

static int notification_more(lua_State *L) {
  PGconn *handle = check_open(L)->handle;
  return read_input(handle) ? connection_notification(L) : report_loss(L, PQerrorMessage(handle));
}

static int connection_state(lua_State *L) {
  const connection *self = lua_touserdata(L, SELF);
  switch (PQtransactionStatus(self->handle)) {
    case PQTRANS_IDLE: return report(L, "idle");
    case PQTRANS_ACTIVE: return report(L, "busy");
    case PQTRANS_INTRANS: return report(L, "transaction");
    case PQTRANS_INERROR: return report(L, "failed");
    default: return report(L, "closed");
  }
}

static int connection_is_alive(lua_State *L) {
  const connection *self = lua_touserdata(L, SELF);
  struct pollfd watched = {.fd = PQsocket(self->handle), .events = POLLRDHUP};
  lua_pushboolean(L, PQstatus(self->handle) == CONNECTION_OK && poll(&watched, 1, 0) <= 0);
  return 1;
}

static int connection_server_pid(lua_State *L) {
  lua_pushinteger(L, PQbackendPID(((const connection *)lua_touserdata(L, SELF))->handle));
  return 1;
}

int connection_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"connect", login_start},
      {"prepare", connection_prepare},
      {"describe", connection_describe},
      {"execute", connection_execute},
      {"send", connection_send},
      {"sync", connection_sync},
      {"script", connection_script},
      {"receive", connection_receive},
      {"value", values_value},
      {"notification", connection_notification},
      {"state", connection_state},
      {"is_alive", connection_is_alive},
      {"server_pid", connection_server_pid},
      {"close", connection_close},
      {"__close", connection_close},
      {"__gc", connection_close},
      {NULL, NULL},
  };
  *(connection *)lua_newuserdatauv(L, sizeof(connection), 0) = (connection){0};
  set_methods(L, methods);
  return 1;
}
