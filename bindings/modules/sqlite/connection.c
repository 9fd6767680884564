#include "connection.h"

#include <errno.h>

#include "../common/object.h"
#include "database.h"

enum { SETTINGS = 1, STATEMENTS };

/* The stack of a query. */
enum { SELF = 1, SQL, PARAMETERS };

static database *check_open(lua_State *L) {
  database *self = lua_touserdata(L, SELF);
  luaL_argcheck(L, self->handle, SELF, "closed database");
  return self;
}

static int raise_problem(lua_State *L, const database *self) {
  return database_raise(L, self, &self->problem, self->problem.error ? "write" : "use");
}

static int raise_sqlite(lua_State *L, database *self) {
  database_blame_sqlite(self);
  return raise_problem(L, self);
}

/* Prepared once for each text. The connection owns them. */
static sqlite3_stmt *prepare(lua_State *L, database *self) {
  lua_getiuservalue(L, SELF, STATEMENTS);
  lua_pushvalue(L, SQL);
  lua_rawget(L, -2);
  sqlite3_stmt *statement = lua_touserdata(L, -1);
  if (!statement) {
    sqlite3_prepare_v2(self->handle, luaL_checkstring(L, SQL), -1, &statement, NULL);
    if (!statement) raise_sqlite(L, self);
    lua_pushvalue(L, SQL);
    lua_pushlightuserdata(L, statement);
    lua_rawset(L, -4);
  }
  lua_pop(L, 2);
  return statement;
}

static void bind(lua_State *L, sqlite3_stmt *statement, int position) {
  int index = PARAMETERS + position - 1;
  int type = lua_type(L, index);
  if (type == LUA_TSTRING) {
    sqlite3_bind_text64(statement, position, lua_tostring(L, index), lua_rawlen(L, index),
                        SQLITE_STATIC, SQLITE_UTF8);
  } else if (lua_isinteger(L, index)) {
    sqlite3_bind_int64(statement, position, lua_tointeger(L, index));
  } else if (type == LUA_TNUMBER) {
    sqlite3_bind_double(statement, position, lua_tonumber(L, index));
  } else {
    sqlite3_bind_null(statement, position);
  }
}

static sqlite3_stmt *start(lua_State *L, database *self) {
  sqlite3_stmt *statement = prepare(L, self);
  sqlite3_reset(statement); /* an error in Lua may have left it halfway */
  int count = sqlite3_bind_parameter_count(statement);
  for (int position = 1; position <= count; position++) bind(L, statement, position);
  return statement;
}

static bool next_row(lua_State *L, database *self, sqlite3_stmt *statement) {
  errno = 0;
  int status = sqlite3_step(statement);
  if (status == SQLITE_ROW) return true;
  if (status != SQLITE_DONE) database_blame_sqlite(self);
  sqlite3_reset(statement);
  if (status != SQLITE_DONE) raise_problem(L, self);
  return false;
}

static void push_column(lua_State *L, sqlite3_stmt *statement, int column) {
  switch (sqlite3_column_type(statement, column)) {
    case SQLITE_NULL: lua_pushnil(L); break;
    case SQLITE_INTEGER: lua_pushinteger(L, sqlite3_column_int64(statement, column)); break;
    case SQLITE_FLOAT: lua_pushnumber(L, sqlite3_column_double(statement, column)); break;
    default: {
      const char *bytes = sqlite3_column_blob(statement, column);
      lua_pushlstring(L, bytes, (size_t)sqlite3_column_bytes(statement, column));
    }
  }
}

static int connection_change(lua_State *L) {
  database *self = check_open(L);
  next_row(L, self, start(L, self));
  lua_pushinteger(L, sqlite3_changes(self->handle));
  lua_pushinteger(L, sqlite3_last_insert_rowid(self->handle));
  return 2;
}

static int connection_first(lua_State *L) {
  database *self = check_open(L);
  sqlite3_stmt *statement = start(L, self);
  int count = next_row(L, self, statement) ? sqlite3_column_count(statement) : 0;
  luaL_argcheck(L, count < LUA_MINSTACK, SQL, "too many columns");
  for (int column = 0; column < count; column++) push_column(L, statement, column);
  sqlite3_reset(statement);
  return count;
}

static int connection_rows(lua_State *L) {
  database *self = check_open(L);
  sqlite3_stmt *statement = start(L, self);
  lua_newtable(L);
  for (lua_Integer position = 1; next_row(L, self, statement); position++) {
    int count = sqlite3_column_count(statement);
    lua_createtable(L, 0, count);
    for (int column = 0; column < count; column++) {
      if (sqlite3_column_type(statement, column) == SQLITE_NULL) continue;
      push_column(L, statement, column);
      lua_setfield(L, -2, sqlite3_column_name(statement, column));
    }
    lua_rawseti(L, -2, position);
  }
  return 1;
}

static int connection_begin(lua_State *L) {
  database *self = check_open(L);
  bool begun = database_begin(self);
  if (!begun && self->problem.error != EBUSY) return raise_problem(L, self);
  lua_pushboolean(L, begun);
  lua_pushstring(L, begun ? NULL : self->problem.text);
  return 2;
}

static int connection_commit(lua_State *L) {
  database *self = check_open(L);
  return database_commit(self) ? 0 : raise_problem(L, self);
}

static int connection_roll_back(lua_State *L) {
  database *self = check_open(L);
  for (sqlite3_stmt *each = NULL; (each = sqlite3_next_stmt(self->handle, each));) {
    sqlite3_reset(each);
  }
  database_roll_back(self);
  return 0;
}

static int connection_close(lua_State *L) {
  database_close(lua_touserdata(L, SELF));
  return 0;
}

int connection_open(lua_State *L) {
  static const luaL_Reg methods[] = {
      {"change", connection_change},
      {"first", connection_first},
      {"rows", connection_rows},
      {"begin", connection_begin},
      {"commit", connection_commit},
      {"roll_back", connection_roll_back},
      {"__close", connection_close},
      {"__gc", connection_close},
      {NULL, NULL},
  };
  database *self = lua_newuserdatauv(L, sizeof *self, STATEMENTS);
  database_init(self, L, 1);
  set_methods(L, methods);
  lua_newtable(L);
  lua_setiuservalue(L, -2, STATEMENTS);
  return database_open(self) ? 1 : database_raise(L, self, &self->problem, "open");
}

void connection_hand_over(lua_State *L, int index, database *to) {
  database *from = lua_touserdata(L, index);
  *to = *from;
  from->handle = NULL;
  database_watch_locks(to);
  lua_getiuservalue(L, index, SETTINGS);
  lua_setiuservalue(L, -2, 1);
}
