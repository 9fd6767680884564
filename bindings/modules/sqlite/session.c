#include "session.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <uv.h>

#include "../common/object.h"
#include "../common/out_of_memory.h"
#include "cursor.h"
#include "weir.h"

#define WAIT_LABEL "SQLite"

enum { SELF = 1, ROWS };

/* The user values, which keep alive what the cursor points into. */
enum { TEXT = 1, VALUES, PARAMETERS };

typedef struct session {
  cursor cursor;
  pthread_t thread;
  bool has_thread;
  uv_sem_t wake;
  void (*work)(cursor *); /* NULL ends the thread */
  weir_op *op;
} session;

static void *serve(void *data) {
  session *self = data;
  for (uv_sem_wait(&self->wake); self->work; uv_sem_wait(&self->wake)) {
    self->work(&self->cursor);
    weir_op_finish(self->op);
  }
  return NULL;
}

static int start_thread(session *self) {
  sigset_t all;
  sigset_t former;
  sigfillset(&all);
  uv_sem_init(&self->wake, 0);
  pthread_sigmask(SIG_SETMASK, &all, &former);
  int error = pthread_create(&self->thread, NULL, serve, self);
  pthread_sigmask(SIG_SETMASK, &former, NULL);
  self->has_thread = error == 0;
  return error;
}

static session *check_open(lua_State *L) {
  session *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, self && self->has_thread && self->cursor.handle, SELF, "closed database");
  return self;
}

static void interrupt(void *data) {
  cursor *running = data;
  running->is_cancelled = true;
  sqlite3_interrupt(running->handle);
}

static int run(lua_State *L, weir_op *op, void (*work)(cursor *), lua_CFunction continuation) {
  session *self = lua_touserdata(L, SELF);
  self->op = op;
  self->work = work;
  self->cursor.is_cancelled = false;
  uv_sem_post(&self->wake);
  weir_cancel_fn *cancel = work == cursor_step ? interrupt : NULL;
  return weir_op_wait(L, op, WAIT_LABEL, cancel, &self->cursor, continuation);
}

/* For work that releases something, and so must be done even where the task cannot wait. */
static int run_cleanup(lua_State *L, void (*work)(cursor *), lua_CFunction continuation) {
  session *self = lua_touserdata(L, SELF);
  weir_op *op = self->has_thread ? weir_op_prepare_cleanup(L) : NULL;
  if (op) return run(L, op, work, continuation);
  work(&self->cursor);
  return continuation(L);
}

static int report_failure(lua_State *L, const char *problem, int code) {
  lua_pushliteral(L, "failed");
  lua_pushstring(L, problem);
  lua_pushinteger(L, code);
  return 3;
}

static int report(lua_State *L) {
  const cursor *found = lua_touserdata(L, SELF);
  if (found->status == SQLITE_NOMEM) return raise_out_of_memory(L);
  if (found->status != SQLITE_ROW && found->status != SQLITE_DONE) {
    const char *problem = found->problem ? found->problem : sqlite3_errmsg(found->handle);
    return report_failure(L, problem, found->status);
  }
  const char *ending = found->statement ? "done" : "empty";
  lua_pushstring(L, found->status == SQLITE_ROW ? "more" : ending);
  lua_pushboolean(L, !*found->rest);
  lua_pushinteger(L, found->changed);
  return 3;
}

static void set_text(lua_State *L, session *self) {
  const char *text = luaL_checkstring(L, 2);
  lua_pushvalue(L, 2);
  lua_setiuservalue(L, SELF, TEXT);
  self->cursor.rest = text;
}

/* (self, path) */
static int session_open(lua_State *L) {
  session *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, !self->has_thread, SELF, "it has been opened before");
  set_text(L, self);
  weir_op *op = weir_op_prepare(L);
  int error = start_thread(self);
  if (error) return report_failure(L, strerror(error), SQLITE_CANTOPEN);
  return run(L, op, cursor_open, report);
}

/* Of the value on top, which it may replace by the string inside it. */
static parameter read_parameter(lua_State *L) {
  parameter value = {.type = SQLITE_NULL};
  if (lua_isinteger(L, -1) || lua_isboolean(L, -1)) {
    value.type = SQLITE_INTEGER;
    value.integer = lua_isboolean(L, -1) ? lua_toboolean(L, -1) : lua_tointeger(L, -1);
  } else if (lua_type(L, -1) == LUA_TNUMBER) {
    value = (parameter){.type = SQLITE_FLOAT, .real = lua_tonumber(L, -1)};
  } else if (!lua_isnil(L, -1)) {
    value.type = lua_istable(L, -1) ? SQLITE_BLOB : SQLITE_TEXT;
    if (value.type == SQLITE_BLOB) {
      lua_rawgeti(L, -1, 1);
      lua_remove(L, -2);
    }
    value.bytes = luaL_checklstring(L, -1, &value.length);
  }
  return value;
}

/* (self, text, values, count) */
static int session_start(lua_State *L) {
  session *self = check_open(L);
  cursor_reset(&self->cursor);
  self->cursor.parameter_count = 0;
  set_text(L, self);
  int count = (int)luaL_checkinteger(L, 4);
  parameter *parameters = lua_newuserdatauv(L, (size_t)count * sizeof *parameters, 0);
  lua_setiuservalue(L, SELF, PARAMETERS);
  lua_createtable(L, count, 0);
  for (int at = 0; at < count; at++) {
    lua_rawgeti(L, 3, at + 1);
    parameters[at] = read_parameter(L);
    lua_rawseti(L, -2, at + 1);
  }
  lua_setiuservalue(L, SELF, VALUES);
  self->cursor.parameters = parameters;
  self->cursor.parameter_count = count;
  return 0;
}

static void push_cell(lua_State *L, sqlite3_value *cell) {
  int type = sqlite3_value_type(cell);
  switch (type) {
    case SQLITE_NULL: lua_pushnil(L); break;
    case SQLITE_INTEGER: lua_pushinteger(L, sqlite3_value_int64(cell)); break;
    case SQLITE_FLOAT: lua_pushnumber(L, sqlite3_value_double(cell)); break;
    default: {
      const void *bytes = type == SQLITE_TEXT ? sqlite3_value_text(cell) : sqlite3_value_blob(cell);
      if (!bytes && type == SQLITE_TEXT) raise_out_of_memory(L);
      lua_pushlstring(L, bytes, (size_t)sqlite3_value_bytes(cell));
    }
  }
}

/* Pushes the name of each column, and sets the list's `types`. */
static void push_names(lua_State *L, sqlite3_stmt *statement, int columns) {
  if (!lua_checkstack(L, columns + LUA_MINSTACK)) raise_out_of_memory(L);
  lua_newtable(L);
  int types = lua_gettop(L);
  for (int column = 0; column < columns; column++) {
    if (!lua_pushstring(L, sqlite3_column_name(statement, column))) raise_out_of_memory(L);
    lua_pushvalue(L, -1);
    lua_pushstring(L, sqlite3_column_decltype(statement, column));
    lua_rawset(L, types);
  }
  lua_pushvalue(L, types);
  lua_setfield(L, ROWS, "types");
}

static int stepped(lua_State *L) {
  cursor *found = lua_touserdata(L, SELF);
  int columns = sqlite3_column_count(found->statement);
  if (found->cell_count == 0 || found->status == SQLITE_NOMEM) return report(L);
  push_names(L, found->statement, columns);
  int names = lua_gettop(L) - columns + 1;
  lua_Integer count = (lua_Integer)lua_rawlen(L, ROWS);
  for (int at = 0; at < found->cell_count;) {
    lua_createtable(L, 0, columns);
    for (int column = 0; column < columns; column++) {
      lua_pushvalue(L, names + column);
      push_cell(L, found->cells[at++]);
      lua_rawset(L, -3);
    }
    lua_rawseti(L, ROWS, ++count);
  }
  cursor_drop_cells(found);
  return report(L);
}

/* (self, rows) */
static int session_step(lua_State *L) {
  check_open(L);
  luaL_checktype(L, ROWS, LUA_TTABLE);
  return run(L, weir_op_prepare(L), cursor_step, stepped);
}

static int return_nothing(lua_State *L) {
  (void)L;
  return 0;
}

static int session_reset(lua_State *L) {
  check_open(L);
  return run_cleanup(L, cursor_reset, return_nothing);
}

static int session_in_transaction(lua_State *L) {
  lua_pushboolean(L, !sqlite3_get_autocommit(check_open(L)->cursor.handle));
  return 1;
}

static int session_lock(lua_State *L) {
  side_lock *lock = &check_open(L)->cursor.lock;
  int error = lock->database_path[0] ? lock_take(lock, 0) : 0;
  if (error == EBUSY) return report_failure(L, "database is locked", SQLITE_BUSY);
  if (!error) return 0;
  const char *problem = lua_pushfstring(L, "cannot open '%s': %s", lock->path, strerror(error));
  return report_failure(L, problem, SQLITE_CANTOPEN);
}

static int session_unlock(lua_State *L) {
  lock_release(&((session *)lua_touserdata(L, SELF))->cursor.lock);
  return 0;
}

static int session_collect(lua_State *L) {
  session *self = lua_touserdata(L, SELF);
  if (self->has_thread) {
    self->work = NULL;
    uv_sem_post(&self->wake);
    pthread_join(self->thread, NULL);
    uv_sem_destroy(&self->wake);
  }
  self->has_thread = false;
  cursor_close(&self->cursor);
  return 0;
}

static int session_close(lua_State *L) { return run_cleanup(L, cursor_close, session_collect); }

int session_new(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"open", session_open},    {"start", session_start},
      {"step", session_step},    {"reset", session_reset},
      {"lock", session_lock},    {"unlock", session_unlock},
      {"close", session_close},  {"in_transaction", session_in_transaction},
      {"__gc", session_collect}, {NULL, NULL},
  };
  session *self = memset(lua_newuserdatauv(L, sizeof *self, PARAMETERS), 0, sizeof *self);
  self->cursor.lock.descriptor = -1;
  self->cursor.guard = GUARD_NONE;
  set_methods(L, methods);
  return 1;
}
