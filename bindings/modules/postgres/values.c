#include "values.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "../common/out_of_memory.h"
#include "../common/writer.h"

/* The object ids of built-in types, which never change. */
enum { BOOL = 16, BYTEA = 17, NAME = 19, INT8 = 20, INT2 = 21, INT4 = 23, TEXT = 25, OID = 26 };
enum { FLOAT4 = 700, FLOAT8 = 701, VARCHAR = 1043, NUMERIC = 1700 };

enum { SCALAR_SIZE = 32, MAX_DIMENSIONS = 6, MAX_PARAMETERS = 65535 };

/* A script may have set a locale with a decimal comma. */
static locale_t enter_c_locale(void) { return uselocale(newlocale(LC_ALL_MASK, "C", NULL)); }

static void leave_c_locale(locale_t former) { freelocale(uselocale(former)); }

/* With few digits, so that 0.1 is 0.1 as a numeric too; and whole numbers suit integer columns. */
static void format_float(double value, char text[SCALAR_SIZE]) {
  locale_t former = enter_c_locale();
  for (int digits = fabs(value) >= 1e15 && fabs(value) < 1e19 ? 19 : 15;; digits++) {
    snprintf(text, SCALAR_SIZE, "%.*g", digits, value);
    if (digits >= 17 || strtod(text, NULL) == value) break;
  }
  leave_c_locale(former);
}

/* The text of a boolean or a number, which may lie in `room`; NULL for another value. */
static const char *scalar_text(lua_State *L, int index, char room[SCALAR_SIZE]) {
  if (lua_isboolean(L, index)) return lua_toboolean(L, index) ? "true" : "false";
  if (lua_type(L, index) != LUA_TNUMBER) return NULL;
  double value = lua_tonumber(L, index);
  if (isnan(value)) return "NaN";
  if (isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  if (lua_isinteger(L, index)) {
    snprintf(room, SCALAR_SIZE, LUA_INTEGER_FMT, lua_tointeger(L, index));
  } else {
    format_float(value, room);
  }
  return room;
}

static void read_parameter(lua_State *L, int index, const parameters *all, int at, char *room) {
  size_t length = 0;
  bool is_bytes = lua_istable(L, index);
  if (is_bytes) {
    lua_rawgeti(L, index, 1);
    lua_replace(L, index);
  }
  bool is_string = lua_type(L, index) == LUA_TSTRING;
  const char *text = is_string ? lua_tolstring(L, index, &length) : scalar_text(L, index, room);
  if (!text && !lua_isnil(L, index)) {
    weir_bad_value(L, index, lua_pushfstring(L, "$%d", at + 1), "a value for SQL");
  }
  if (length > INT_MAX / 2) weir_misuse(L, "bad $%d: it is longer than 1 GiB", at + 1);
  if (text && !is_bytes && memchr(text, 0, length)) {
    weir_misuse(L, "bad $%d: only a bytea can hold a zero byte", at + 1);
  }
  all->values[at] = text;
  all->lengths[at] = (int)length;
  all->formats[at] = is_bytes && is_string;
}

parameters values_read_parameters(lua_State *L, int first) {
  parameters all = {.count = lua_gettop(L) - first + 1};
  if (all.count > MAX_PARAMETERS) weir_misuse(L, "a statement takes at most 65535 values");
  size_t count = (size_t)all.count;
  all.values = lua_newuserdatauv(L, count * (sizeof(char *) + 2 * sizeof(int) + SCALAR_SIZE), 0);
  all.lengths = (int *)(all.values + count);
  all.formats = all.lengths + count;
  char *room = (char *)(all.formats + count);
  for (int at = 0; at < all.count; at++, room += SCALAR_SIZE) {
    read_parameter(L, first + at, &all, at, room);
  }
  return all;
}

static void put_element(writer *out, const char *text, size_t length, bool is_bytes) {
  static const char digits[] = "0123456789abcdef";
  put(out, "\"\\\\x", is_bytes ? 4 : 1);
  for (const unsigned char *at = (const unsigned char *)text; length-- > 0; at++) {
    if (is_bytes) {
      put(out, (char[]){digits[*at >> 4], digits[*at & 15]}, 2);
      continue;
    }
    if (*at == '"' || *at == '\\') put(out, "\\", 1);
    put(out, at, 1);
  }
  put(out, "\"", 1);
}

enum { LIST = 1, IS_BYTES, NULL_VALUE, DELIMITER };

/* Of the list on top. */
static void put_array(lua_State *L, writer *out, int dimension) {
  if (dimension > MAX_DIMENSIONS) weir_misuse(L, "bad array: it has more than 6 dimensions");
  lua_Unsigned count = lua_rawlen(L, -1);
  char room[SCALAR_SIZE];
  double in_room = NAN; /* a float takes long to write, and a column often repeats one */
  put(out, "{", 1);
  for (lua_Unsigned position = 1; position <= count; position++, lua_pop(L, 1)) {
    if (position > 1) put(out, luaL_optstring(L, DELIMITER, ","), 1);
    int type = lua_rawgeti(L, -1, (lua_Integer)position);
    if (type == LUA_TNIL || lua_rawequal(L, -1, NULL_VALUE)) {
      put(out, "NULL", 4);
    } else if (type == LUA_TTABLE) {
      put_array(L, out, dimension + 1);
    } else if (type == LUA_TSTRING) {
      put_element(out, lua_tostring(L, -1), lua_rawlen(L, -1), lua_toboolean(L, IS_BYTES));
    } else {
      double number = type == LUA_TNUMBER && !lua_isinteger(L, -1) ? lua_tonumber(L, -1) : NAN;
      const char *text = number == in_room && number != 0 ? room : scalar_text(L, -1, room);
      if (text == room) in_room = number;
      if (!text) weir_bad_value(L, lua_gettop(L), "entry of an array", "a value for SQL");
      if (text) put(out, text, strlen(text));
    }
  }
  put(out, "}", 1);
}

int values_array(lua_State *L) {
  luaL_checktype(L, LIST, LUA_TTABLE);
  lua_settop(L, DELIMITER);
  writer out;
  writer_open(&out, L);
  lua_pushvalue(L, LIST);
  put_array(L, &out, 1);
  lua_pushlstring(L, out.text, out.length);
  return 1;
}

static void push_bytes(lua_State *L, connection *self, const char *text) {
  size_t length = 0;
  PQfreemem(self->block);
  self->block = PQunescapeBytea((const unsigned char *)text, &length);
  if (!self->block) raise_out_of_memory(L);
  lua_pushlstring(L, self->block, length);
  PQfreemem(self->block);
  self->block = NULL;
}

/* A numeric that is not an integer of 64 bits stays text, since a float would round it. */
static bool push_integer(lua_State *L, const char *text) {
  if (!lua_stringtonumber(L, text)) return false;
  if (lua_isinteger(L, -1)) return true;
  lua_pop(L, 1);
  return false;
}

static void push_value(lua_State *L, connection *self, const char *text, size_t length, Oid type) {
  if (type == BOOL) {
    lua_pushboolean(L, text[0] == 't');
  } else if (type == BYTEA) {
    push_bytes(L, self, text);
  } else if (type == FLOAT4 || type == FLOAT8) {
    locale_t former = enter_c_locale();
    lua_pushnumber(L, strtod(text, NULL));
    leave_c_locale(former);
  } else {
    bool is_number = type == INT2 || type == INT4 || type == INT8 || type == OID || type == NUMERIC;
    if (!is_number || !push_integer(L, text)) lua_pushlstring(L, text, length);
  }
}

int values_value(lua_State *L) {
  size_t length = 0;
  const char *text = luaL_checklstring(L, 2, &length);
  push_value(L, lua_touserdata(L, 1), text, length, (Oid)luaL_checkinteger(L, 3));
  return 1;
}

void values_push_row(lua_State *L, connection *self, int row) {
  const PGresult *result = self->result;
  int count = PQnfields(result);
  lua_createtable(L, 0, count);
  for (int column = 0; column < count; column++) {
    if (PQgetisnull(result, row, column)) {
      lua_pushnil(L); /* of two columns with one name, the last counts */
    } else {
      push_value(L, self, PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column),
                 PQftype(result, column));
    }
    lua_setfield(L, -2, PQfname(result, column));
  }
}

static bool is_plain(Oid type) {
  static const Oid plain[] = {BOOL, BYTEA, NAME,   INT8,   INT2,    INT4,
                              TEXT, OID,   FLOAT4, FLOAT8, VARCHAR, NUMERIC};
  for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) {
    if (plain[i] == type) return true;
  }
  return false;
}

void values_push_other_types(lua_State *L, const PGresult *result) {
  lua_pushnil(L);
  for (int column = 0; column < PQnfields(result); column++) {
    Oid type = PQftype(result, column);
    if (lua_isnil(L, -1)) {
      if (is_plain(type)) continue;
      lua_newtable(L);
      lua_replace(L, -2);
    }
    is_plain(type) ? lua_pushnil(L) : lua_pushinteger(L, type);
    lua_setfield(L, -2, PQfname(result, column));
  }
}
