/* Reads the fields of the tables that weir.http has checked. */
#ifndef HTTP_FIELDS_H
#define HTTP_FIELDS_H

#include <lua.h>
#include <stdbool.h>

/* A string, which the table keeps alive, or NULL if the field is absent. `length` may be NULL. */
static inline const char *text_field(lua_State *L, int table, const char *name, size_t *length) {
  lua_getfield(L, table, name);
  const char *text = lua_tolstring(L, -1, length);
  lua_pop(L, 1);
  return text;
}

/* A number, cut down to `max`; 0 if the field is absent. */
static inline double number_field(lua_State *L, int table, const char *name, double max) {
  lua_getfield(L, table, name);
  double number = lua_tonumber(L, -1);
  lua_pop(L, 1);
  return number < max ? number : max;
}

/* Whether the field has a true value. */
static inline bool flag_field(lua_State *L, int table, const char *name) {
  lua_getfield(L, table, name);
  bool flag = lua_toboolean(L, -1);
  lua_pop(L, 1);
  return flag;
}

#endif
